"""GeNIe's XDSL. The child changes fastest, and the first parent slowest. Variables are named by their ids."""

import re
from xml.etree.ElementTree import Element

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.formats.networks import markup, naming
from sepset.formats.networks.draft import Draft, numbers, refuse_kind, spell
from sepset.formats.networks.markup import add, texts
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet

NAME, VARIABLES, STATES = "XDSL", naming.identifier, naming.identifier
_KINDS = {"mau": "utility", "equation": "continuous", "noisyadder": "noisy-adder"}


def read(data: bytes, encoding: str | None) -> BayesNet:
    root, draft = markup.parse(data, encoding), Draft()
    if root.tag != "smile" or (nodes := root.find("nodes")) is None:
        raise InputError("an XDSL file needs <nodes> inside <smile>")
    if root.find("dynamic") is not None:
        raise InputError("this is a dynamic network; in GeNIe, unroll it first")
    writer = "".join(each.get("app", "") for each in root.iter("genie"))
    if re.match(r"aGrUM ([0-2]\.|3\.[0-3]\.)", writer) and any(
        len((each.text or "").split()) > 1 for each in root.iter("parents")
    ):
        raise InputError(f"{writer} wrote this file, and orders the parents unlike GeNIe; save it from there as BIF")
    draft.name = root.get("id")
    for node in nodes:
        if node.tag not in ("cpt", "deterministic", "noisymax"):
            raise refuse_kind(node.get("id", ""), _KINDS.get(node.tag, node.tag))
        draft.declare(node.get("id", ""), [state.get("id", "") for state in node.findall("state")])
    for node in root.findall("extensions//node"):
        if (label := "".join(texts(node, "name"))) != node.get("id"):
            draft.labels[node.get("id", "")] = label
    for node in nodes:
        name, parents = node.get("id", ""), " ".join(texts(node, "parents")).split()
        try:
            table = _table(draft, name, parents, node)
        except InputError as error:
            raise InputError(f"in node {name!r}, {error}") from None
        draft.define(name, parents, table)
    return draft.network()


def _table(draft: Draft, name: str, parents: list[str], node: Element) -> Floats:
    shape, states = draft.shape(name, parents), draft.states[name]
    if node.tag == "cpt":
        return draft.shaped(name, parents, numbers(" ".join(texts(node, "probabilities"))))
    if node.tag == "deterministic":
        results = " ".join(texts(node, "resultingstates")).split()
        if len(results) != np.prod(shape[:-1]) or not set(results) <= set(states):
            raise InputError(f"resultingstates must name one of its states for each of {np.prod(shape[:-1])} cases")
        return np.asarray(np.array(results)[:, None] == np.array(states), np.float64).reshape(shape)
    # Noisy-MAX. Each parent has a row for each of its states, in the order that `strengths` lists them, and the leak
    # comes last. The node's own states run from the highest down.
    strengths, parameters = (numbers(" ".join(texts(node, tag))) for tag in ("strengths", "parameters"))
    cuts = np.cumsum(shape[:-1], dtype=int)
    orders = np.split(strengths, cuts)[:-1]
    if len(strengths) != sum(shape[:-1]) or any(sorted(order) != list(range(len(order))) for order in orders):
        raise InputError("strengths must list the states of each parent, by number")
    if len(parameters) != (len(strengths) + 1) * shape[-1]:
        raise InputError(f"there must be {(len(strengths) + 1) * shape[-1]} parameters")
    *effects, leak = np.split(parameters.reshape(-1, shape[-1])[:, ::-1], cuts)
    causes = {parent: rows[np.argsort(order)] for parent, rows, order in zip(parents, effects, orders, strict=True)}
    return CPT.noisy_max(name, states[::-1], causes, leak[0]).table[..., ::-1]  # type: ignore[arg-type]


def write(model: BayesNet) -> str:
    title = str(naming.identifier(model.name or "network", 0))
    root = Element("smile", version="1.0", id=title, numsamples="10000")
    nodes, genie = add(root, "nodes"), add(add(root, "extensions"), "genie", version="1.0", app="sepset", name=title)
    depths: dict[object, int] = {}
    filled: dict[int, int] = {}
    for cpt in (model.cpts[model.variables.names[v]] for v in model.dag.order):  # GeNIe wants parents first.
        node = add(nodes, "cpt", id=str(cpt.name))
        for state in cpt.states:
            add(node, "state", id=str(state))
        if cpt.parents:
            add(node, "parents", " ".join(map(str, cpt.parents)))
        add(node, "probabilities", spell(cpt.table))
        depth = depths[cpt.name] = max((depths[parent] + 1 for parent in cpt.parents), default=0)
        column = filled[depth] = filled.get(depth, -1) + 1
        add(shown := add(genie, "node", id=str(cpt.name)), "name", naming.xml_text(cpt.label or cpt.name, 0))
        add(shown, "interior", color="e5f6f7")
        add(shown, "outline", color="000080")
        add(shown, "font", color="000000", name="Arial", size="8")
        add(shown, "position", f"{20 + 130 * column} {20 + 90 * depth} {120 + 130 * column} {60 + 90 * depth}")
    return markup.render(root)
