"""The Bayesian Interchange Format, in Cozman's version 0.15 and in the dialect of the bnlearn repository.

In a `table`, the child changes slowest and the last parent fastest. A row for given parents overrides it.
"""

import json
import re
from itertools import product

from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.networks import naming
from sepset.formats.networks.draft import Draft, Rows, at, numbers, refuse_kind, spell
from sepset.models.bayesnet.model import BayesNet

NAME, VARIABLES, STATES = "BIF", naming.quotable, naming.quotable

_QUOTED = r'"[^"\n]*"'
_COMMENT = re.compile(rf'{_QUOTED}|\bproperty\b[^;\n"]*|(//[^\n]*|/\*(?:.*?\*/|.*))', re.DOTALL)
_BLOCK = re.compile(
    rf'\s*(?:(network|variable)\b\s*({_QUOTED}|[^{{}};"]*)|probability\s*\(((?:{_QUOTED}|[^()"])*+)\))\s*\{{', re.I
)
_PROPERTY = re.compile(r'\s*property\b((?:"(?:[^"\\]|\\.)*+"|[^;"])*+);', re.I)
_TYPE = re.compile(rf'\s*type\s+(\w+)\s*(?:\[\s*(\d+)\s*\]\s*)?(?:\{{((?:{_QUOTED}|[^{{}}"])*+)\}})?\s*;?', re.I)
_ENTRY = re.compile(rf'\s*(?:\(((?:{_QUOTED}|[^()"]++)*+)\)|(table|default)\b)([^;{{}}()]*+);', re.I)
_CLOSE, _END = re.compile(r"\s*\}\s*;?"), re.compile(r"\s*\Z")
_WORD = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.\-]*")


def _names(text: str) -> list[str]:
    """Between commas or, where there are none, spaces. Quotes keep either."""
    if '"' in text:
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,|"]+)', text)]
    return [name for part in text.split(",") if (name := part.strip())] if "," in text else text.split()


def _unexpected(text: str, position: int, wanted: str) -> InputError:
    rest = text[position:].lstrip()
    line = text.count("\n", 0, len(text) - len(rest)) + 1
    found = repr(rest[:40].partition("\n")[0]) if rest else "the end of the file"
    return InputError(f"line {line}: expected {wanted}, but found {found}")


def read(data: bytes, encoding: str | None) -> BayesNet:
    text = files.decode_text(data, encoding)
    if "//" in text or "/*" in text:
        text = _COMMENT.sub(lambda match: "\n" * match[1].count("\n") + " " if match[1] else match[0], text)
    draft, position, tables = Draft(), 0, []
    while not _END.match(text, position):
        if not (block := _BLOCK.match(text, position)):
            raise _unexpected(text, position, "a network, variable or probability block")
        kind, name, position, parts = (
            (block[1] or "probability").lower(),
            (block[2] or "").strip().strip('"'),
            block.end(),
            [],
        )
        own = {"variable": _TYPE, "probability": _ENTRY}.get(kind, _PROPERTY)
        while part := own.match(text, position) or _PROPERTY.match(text, position):
            parts.append(part)
            position = part.end()
        if not (close := _CLOSE.match(text, position)):
            raise _unexpected(
                text,
                position,
                {"variable": "a type", "probability": "a row that ends in ';'"}.get(kind, "a property") + " or '}'",
            )
        position = close.end()
        if kind == "probability":
            tables.append((block, [part for part in parts if part.re is _ENTRY]))
        elif kind == "variable":
            with at(text, block.end()):
                _declare(draft, name, parts)
        elif name != "unknown":
            draft.name = name or None
    for block, entries in tables:
        _define(draft, text, block, entries)
    return draft.network()


def _declare(draft: Draft, name: str, parts: list[re.Match[str]]) -> None:
    for part in parts:
        if part.re is _PROPERTY:
            if label := re.fullmatch(r'\s*label\s*=\s*("(?:[^"\\\x00-\x1f]|\\["\\nt])*")\s*', part[1]):
                draft.labels[name] = json.loads(label[1])
        elif part[1].lower() != "discrete":
            raise refuse_kind(name, part[1].lower())
        else:
            states = _names(part[3] or "")
            if part[2] and part[2].lstrip("0") != str(len(states)):
                raise InputError(f"{name!r} is declared with {part[2][:20]} states, and lists {len(states)}")
            draft.declare(name, states)
    if name not in draft.states:
        raise InputError(f"{name!r} has no type")


def _define(draft: Draft, text: str, block: re.Match[str], entries: list[re.Match[str]]) -> None:
    left, bar, right = block[3].partition("|")
    with at(text, block.end()):
        given = (
            [left.strip(), *([right.strip()] if right.strip() in draft.states else _names(right))]
            if bar and '"' not in block[3]
            else _names(block[3])
        )
        child, *parents = [block[3].strip()] if block[3].strip() in draft.states else given or [""]
        rows = Rows(draft, child, parents)
    for entry in entries:
        try:
            values = numbers(entry[3])
            if entry[2] is None:
                rows.add([entry[1].strip()] if len(parents) == 1 and '"' not in entry[1] else _names(entry[1]), values)
            elif entry[2].lower() == "default":
                rows.default = rows.checked(values)
            else:
                rows.whole = draft.shaped(child, parents, values, child_first=True)
        except InputError:
            with at(text, entry.start(3)):
                raise
    with at(text, block.end()):
        rows.finish()


def write(model: BayesNet) -> str:
    def word(name: object) -> str:
        keyword = str(name).lower() in ("property", "table", "default", "type", "variable", "network", "probability")
        return str(name) if _WORD.fullmatch(str(name)) and not keyword else f'"{name}"'

    lines = [f"network {word(naming.quotable(model.name or 'unknown', 0))} {{", "}"]
    for name, cpt in model.cpts.items():
        lines += [
            f"variable {word(name)} {{",
            f"  type discrete [ {len(cpt.states)} ] {{ {', '.join(map(word, cpt.states))} }};",
        ]
        lines += (
            [f"  property label = {json.dumps(naming.xml_text(cpt.label, 0), ensure_ascii=False)};"]
            if cpt.label
            else []
        )
        lines.append("}")
    for name, cpt in model.cpts.items():
        lines.append(f"probability ( {word(name)}{' | ' * bool(cpt.parents)}{', '.join(map(word, cpt.parents))} ) {{")
        keys = product(*([word(state) for state in model.cpts[parent].states] for parent in cpt.parents))
        for key, row in zip(keys, cpt.table.reshape(-1, len(cpt.states)), strict=True):
            lines.append(f"  {'(' + ', '.join(key) + ')' if key else 'table'} {spell(row, ', ')};")
        lines.append("}")
    return "\n".join(lines) + "\n"
