"""Hugin's NET language. In `data`, the child changes fastest, and the first parent slowest."""

import re
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.networks import naming
from sepset.formats.networks.draft import Draft, at, numbers, refuse_kind, spell
from sepset.models.bayesnet.model import BayesNet

NAME, VARIABLES, STATES = "NET", naming.identifier, naming.quotable

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(%[^\n]*)", re.DOTALL)
_BLOCK = re.compile(r"\s*([^{}=;]{1,10000}?)\s*\{")
_ATTRIBUTE = re.compile(rf'\s*(\w+)\s*=((?:{_STRING}|[^;"{{}}=]++|=)*+);', re.DOTALL)
_CLOSE, _END = re.compile(r"\s*\}"), re.compile(r"\s*\Z")
_NODE = re.compile(r"(?:(?:discrete|continuous)\s+)?(?:node|decision|utility|function|instance)\s+(\S+).*", re.DOTALL)
_POTENTIAL = re.compile(r"potential\s*\(\s*([^\s|()]+)\s*(?:\|([^()|]*))?\)")


def _strings(value: str) -> list[str]:
    quoted = re.findall(_STRING, value, re.DOTALL)
    unescaped = [
        re.sub(r"(?s)\\(.)", lambda match: "\n" if match[1] == "n" else match[1], each[1:-1]) for each in quoted
    ]
    return unescaped or value.replace("(", " ").replace(")", " ").split()


def read(data: bytes, encoding: str | None) -> BayesNet:
    text = _COMMENT.sub(lambda match: "" if match[1] else match[0], files.decode_text(data, encoding))
    draft, position, potentials = Draft(), 0, []
    while not _END.match(text, position):
        block, attributes = _BLOCK.match(text, position), {}
        position = block.end() if block else position
        if block and block[1].startswith("class"):
            raise InputError("this is an object-oriented network; in Hugin, save it as a plain one")
        while block and (attribute := _ATTRIBUTE.match(text, position)):
            attributes[attribute[1]], position = attribute[2], attribute.end()
        if not block or not (close := _CLOSE.match(text, position)):
            rest = text[position:].lstrip()
            with at(text, len(text) - len(rest)):
                found = repr(rest[:40].partition("\n")[0]) if rest else "the end of the file"
                raise InputError(
                    f"expected {'name = value; or }' if block else 'a net, node or potential block'}, but found {found}"
                )
        position = close.end()
        with at(text, block.end(1)):
            if node := _NODE.fullmatch(block[1]):
                _declare(draft, node[1], block[1].split(), attributes)
            elif potential := _POTENTIAL.fullmatch(block[1]):
                potentials.append(
                    (block.end(1), potential[1], (potential[2] or "").replace(",", " ").split(), attributes)
                )
            elif block[1] == "net":
                draft.name = " ".join(_strings(attributes.get("name", ""))) or None
            else:
                raise InputError(f"expected a net, node or potential block, but found {block[1][:40]!r}")
    for position, child, parents, attributes in potentials:
        with at(text, position):
            draft.define(child, parents, _table(draft, child, parents, attributes))
    return draft.network()


def _declare(draft: Draft, name: str, words: list[str], attributes: dict[str, str]) -> None:
    if kind := next((word for word in words[: words.index(name, 1)] if word not in ("discrete", "node")), None):
        raise refuse_kind(name, kind)
    states = _strings(attributes.get("states", ""))
    if states and not any(states):  # Numbered, interval and Boolean nodes may leave their labels empty.
        values, subtype = _strings(attributes.get("state_values", "")), attributes.get("subtype", "").strip()
        spans = [f"{low} - {high}" for low, high in pairwise(values)]
        by_subtype = {"boolean": ["false", "true"], "number": values, "interval": spans}.get(subtype, [])
        states = by_subtype if len(by_subtype) == len(states) else list(map(str, range(len(states))))
    draft.declare(name, states)
    draft.labels[name] = " ".join(_strings(attributes.get("label", "")))


def _table(draft: Draft, child: str, parents: list[str], attributes: dict[str, str]) -> Floats:
    if "data" in attributes:
        return draft.shaped(child, parents, numbers(attributes["data"].replace("(", " ").replace(")", " ")))
    if "model_data" in attributes:
        raise InputError(f"the table of {child!r} is given by expressions; in Hugin, generate the tables before saving")
    # Hugin takes a potential with no data as all ones, and normalises it.
    return np.full(shape := draft.shape(child, parents), 1 / shape[-1])


def write(model: BayesNet) -> str:
    def quoted(text: object) -> str:
        return '"' + str(text).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    def nested(table: Floats, indent: str) -> str:
        return (
            f"({spell(table)})"
            if table.ndim == 1
            else "(" + f"\n{indent} ".join(nested(part, indent + " ") for part in table) + ")"
        )

    lines = ["net", "{", *([f"    name = {quoted(model.name)};"] if model.name else []), "}"]
    for name, cpt in model.cpts.items():
        label = [f"    label = {quoted(cpt.label)};"] if cpt.label else []
        lines += [f"node {name}", "{", *label, f"    states = ({' '.join(map(quoted, cpt.states))});", "}"]
    for name, cpt in model.cpts.items():
        given = " | " * bool(cpt.parents) + " ".join(map(str, cpt.parents))
        lines += [f"potential ({name}{given})", "{", f"    data = {nested(cpt.table, ' ' * 11)};", "}"]
    return "\n".join(lines) + "\n"
