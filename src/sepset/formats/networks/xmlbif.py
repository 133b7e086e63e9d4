"""XMLBIF, the XML form of the Bayesian Interchange Format.

    <BIF VERSION="0.3"> <NETWORK>
      <VARIABLE> <NAME>wet</NAME> <OUTCOME>no</OUTCOME> <OUTCOME>yes</OUTCOME> </VARIABLE>
      <DEFINITION> <FOR>wet</FOR> <GIVEN>rain</GIVEN> <TABLE>0.9 0.1 0.2 0.8</TABLE> </DEFINITION>
    </NETWORK> </BIF>

In version 0.3 the child changes fastest, and the first parent slowest. Version 0.2, whose definitions are called
PROBABILITY, has the child slowest. It is read too.

A variable's TYPE may be "decision", whose definition has no table, or "utility", to which pyAgrum gives one outcome.

A PROPERTY is mostly "key = text". pyAgrum's key for a comment is `description`, and its older files give that bare.
"""

from collections.abc import Mapping
from itertools import filterfalse
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.networks import markup, memory, naming, properties
from sepset.formats.networks.diagram_draft import ModelDraft
from sepset.formats.networks.draft import TableDraft, unsupported_node
from sepset.formats.networks.markup import escaped, listed_in, prose, text_of, texts
from sepset.formats.networks.text import is_printable, parse_numbers, spell_numbers
from sepset.models.bayesnet.annotations import Annotation, Annotations, states_of
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet
from sepset.models.influence.nodes import Decision, Utility

if TYPE_CHECKING:
    from sepset.models.influence.model import InfluenceDiagram

NAME = "XMLBIF"
VARIABLES = naming.xml_text
STATES = naming.xml_text

_CHANCE_TYPES = ("nature", "discrete", "chance")
_TYPES: dict[type, str] = {Decision: "decision", Utility: "utility"}
_LABEL = "label = "  # opens the property that holds a label
_DIALECT = properties.Dialect(
    comment="description",
    is_reserved=lambda key: key == "fast",  # pyAgrum's own list of the states, which it would trust after an edit
    holds=lambda text: text == text.strip() and is_printable(text),
)


def read(data: bytes, encoding: str | None) -> "BayesNet | InfluenceDiagram":
    """The network or the influence diagram in an XMLBIF file."""
    root = markup.parse(data, encoding)
    if root.tag == "smile":
        raise InputError("this is a GeNIe file; give it the extension .xdsl")
    networks = list(root.iter("network"))
    if len(networks) != 1:
        raise InputError(f"an XMLBIF file needs one NETWORK, and this has {len(networks)}")
    network = networks[0]

    draft = ModelDraft()
    draft.name = text_of(network, "name") or None
    draft.annotations = Annotations.on_demand(lambda: _annotations(network))
    for variable in network.iter("variable"):
        _declare(draft, variable)
    for element in network:
        if element.tag in ("definition", "probability"):
            _define(draft, element)
    if not draft.is_diagram:
        return draft.network()

    diagram = draft.diagram()
    memory.note_memory(diagram, "pyAgrum")
    variables = {text_of(variable, "name"): variable for variable in network.iter("variable")}
    marks = {name: _properties(variables[name]).get(properties.REMEMBERED, "") for name in draft.decisions}
    return memory.without_marked_arcs(diagram, marks)


def _annotations(network: Element) -> Annotations:
    nodes: dict[Name, Annotation] = {}
    for variable in network.iter("variable"):
        nodes[text_of(variable, "name")] = properties.read_node(_properties(variable), _DIALECT)
    return properties.read_network(_properties(network), _DIALECT, nodes)


def _properties(element: Element) -> dict[str, str]:
    pairs = properties.keyed(texts(element, "property"), _DIALECT)
    if pairs.get(_DIALECT.comment) == text_of(element, "name"):  # pyAgrum's default
        del pairs[_DIALECT.comment]
    return pairs


def _declare(draft: ModelDraft, variable: Element) -> None:
    name = ""
    node_types = [variable.get("type", "nature")]
    states = []
    label = ""
    for part in variable:
        tag = part.tag
        text = (part.text or "").strip()
        if tag in ("outcome", "value"):
            states.append(text)
        elif tag == "name":
            name += text
        elif tag == "type":
            node_types.append(text)
        elif tag == "property" and text.startswith(_LABEL):
            label += text.removeprefix(_LABEL)

    if not name:
        raise InputError("a VARIABLE has no NAME")
    node_type = next(filterfalse(_CHANCE_TYPES.__contains__, map(str.lower, node_types)), None)
    if node_type is None:
        draft.declare(name, states)
    elif node_type == "decision":
        draft.declare_decision(name, states)
    elif node_type == "utility":
        draft.declare_utility(name)
    else:
        raise unsupported_node(name, node_type)
    draft.labels[name] = label


def _define(draft: ModelDraft, definition: Element) -> None:
    child = text_of(definition, "for")
    parents = texts(definition, "given")
    if child in draft.decisions:
        draft.inform(child, parents)
        return
    if child in draft.utilities:
        draft.define_utility(child, parents, _numbers_in(definition, child))
        return
    child_slowest = definition.tag == "probability"
    is_one_table = len(definition) == len(parents) + 2 and definition[-1].tag == "table" and child
    if is_one_table:
        numbers = _numbers_in(definition[-1], child)
        draft.define(child, parents, draft.as_table(child, parents, numbers, child_slowest=child_slowest))
        return

    table = TableDraft(draft, child, parents)
    for part in definition:
        if part.tag == "table":
            table.set_whole(_numbers_in(part, child), child_slowest=child_slowest)
        elif part.tag == "default":
            table.set_default(_numbers_in(part, child))
        elif part.tag == "entry":
            table.set_row(texts(part, "value"), _numbers_in(part, child))
    table.finish()


def _numbers_in(part: Element, child: str) -> Floats:
    """Those of a TABLE inside the element, or else of its own text."""
    inner = listed_in(part, "table") if len(part) else ""
    try:
        return parse_numbers(inner or part.text or "")
    except InputError as error:
        raise InputError(f"in the table of {child!r}, {error}") from None


def write(model: "BayesNet | InfluenceDiagram") -> str:
    """A network or an influence diagram as XMLBIF 0.3."""
    title = escaped(naming.as_xml_text(model.name or "unknown"))
    lines = ['<BIF VERSION="0.3">', "  <NETWORK>", f"    <NAME>{title}</NAME>"]
    annotations = model.annotations.fitted_to(model.nodes)
    lines += _property_lines(properties.of_network(annotations, _DIALECT))
    names = {name: escaped(name) for name in model.nodes}
    remembered = memory.remembered(model)
    for name, node in model.nodes.items():
        lines += [f'    <VARIABLE TYPE="{_TYPES.get(type(node), "nature")}">', f"      <NAME>{names[name]}</NAME>"]
        lines += [f"      <OUTCOME>{escaped(state)}</OUTCOME>" for state in states_of(node) or [0]]
        pairs = properties.of_node(annotations.of(name), _DIALECT)
        if node.label:
            pairs[properties.LABEL] = node.label
        if name in remembered:
            pairs[properties.REMEMBERED] = memory.mark(remembered[name])
        lines += [*_property_lines(pairs), "    </VARIABLE>"]
    for name, node in model.nodes.items():
        lines += ["    <DEFINITION>", f"      <FOR>{names[name]}</FOR>"]
        lines += [f"      <GIVEN>{names[parent]}</GIVEN>" for parent in (*node.parents, *remembered.get(name, ()))]
        if isinstance(node, CPT | Utility):
            lines.append(f"      <TABLE>{spell_numbers(node.table)}</TABLE>")
        lines.append("    </DEFINITION>")
    return markup.render([*lines, "  </NETWORK>", "</BIF>"])


def _property_lines(pairs: Mapping[str, str]) -> list[str]:
    return [f"      <PROPERTY>{key} = {prose(text)}</PROPERTY>" for key, text in pairs.items()]
