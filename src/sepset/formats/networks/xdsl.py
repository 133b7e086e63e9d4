"""GeNIe's XDSL.

    <smile id="garden">
      <nodes>
        <cpt id="wet">
          <state id="no"/> <state id="yes"/> <parents>rain</parents> <probabilities>0.9 0.1 0.2 0.8</probabilities>
        </cpt>
      </nodes>
      <extensions> display names and layout </extensions>
    </smile>

The child changes fastest, and the first parent slowest. Variables are named by their ids, and a display name becomes a
label. A deterministic node is read as a plain table. `xdsl_noisy` has the noisy-MAX nodes, `xdsl_dynamic` the networks
that repeat, `xdsl_diagram` the decisions and utilities, and `genie` the drawing.
"""

import re
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.networks import genie, layout, markup, naming, xdsl_diagram, xdsl_nodes, xdsl_noisy
from sepset.formats.networks.diagram_draft import ModelDraft
from sepset.formats.networks.markup import listed_in
from sepset.formats.networks.text import spell_numbers
from sepset.models.bayesnet.annotations import Annotations, Total, states_of
from sepset.models.bayesnet.cpt import CPT, check_expansion
from sepset.models.bayesnet.model import BayesNet

if TYPE_CHECKING:
    from sepset.models.dynamic.model import DynamicNet
    from sepset.models.influence.model import InfluenceDiagram

NAME = "XDSL"
VARIABLES = naming.identifier
STATES = naming.identifier
HOLDS_NOISY_NODES = True

_WRITER_THAT_REVERSES_PARENTS = re.compile(r"aGrUM ([0-2]\.|3\.[0-3]\.)")


def read(data: bytes, encoding: str | None) -> "BayesNet | DynamicNet | InfluenceDiagram":
    """The network or the influence diagram in an XDSL file."""
    root = markup.parse(data, encoding)
    nodes = root.find("nodes")
    if root.tag != "smile" or nodes is None:
        raise InputError("an XDSL file needs <nodes> inside <smile>")
    _refuse_reversed_parents(root)
    if any(map(len, root.findall("dynamic"))) or "plate" in [node.get("dynamic") for node in nodes]:
        from sepset.formats.networks import xdsl_dynamic  # Other networks need not import it.

        return xdsl_dynamic.read(root, nodes)

    draft = ModelDraft()
    draft.name = root.get("id")
    draft.labels = xdsl_nodes.labels(root)
    chance_nodes = []
    others = []
    for node in nodes:
        if node.tag in xdsl_diagram.TAGS:
            xdsl_diagram.declare(draft, node)
            others.append(node)
        else:
            xdsl_nodes.check_supported(node)
            draft.declare(node.get("id", ""), xdsl_nodes.states(node))
            chance_nodes.append(node)
    totals: dict[Name, Total] = xdsl_diagram.define(draft, others) if others else {}
    draft.annotations = Annotations.on_demand(lambda: genie.read(root, totals))
    for node in chance_nodes:
        name = node.get("id", "")
        parents = listed_in(node, "parents").split()
        try:
            if node.tag == xdsl_noisy.TAG:
                draft.define_noisy(xdsl_noisy.read(draft, name, parents, node))
                continue
            table = xdsl_nodes.table(draft, name, parents, node)
        except InputError as error:
            raise InputError(f"in node {name!r}, {error}") from None
        draft.define(name, parents, table)
    model = draft.diagram() if draft.is_diagram else draft.network()
    return xdsl_noisy.turned(model, xdsl_noisy.were_turned(nodes))


def _refuse_reversed_parents(root: Element) -> None:
    """Some versions of pyAgrum order a table's parents the other way round, and nothing in the numbers shows it."""
    writer = "".join(extension.get("app", "") for extension in root.iter("genie"))
    if not _WRITER_THAT_REVERSES_PARENTS.match(writer):
        return
    if any(len((parents.text or "").split()) > 1 for parents in root.iter("parents")):
        raise InputError(f"{writer} wrote this file, and orders the parents unlike GeNIe; save it from there as BIF")


def write(model: "BayesNet | InfluenceDiagram") -> str:
    """A network or an influence diagram as XDSL. Its names must be identifiers."""
    turned = xdsl_noisy.needs_turning(model)
    model = xdsl_noisy.turned(model, turned)
    others = None if isinstance(model, BayesNet) else xdsl_diagram.Definitions(model)
    annotations = others.annotations if others else model.annotations.fitted_to(model.nodes)
    graph = {name: node.parents for name, node in model.nodes.items()}
    graph |= {name: tuple(total.weights) for name, total in annotations.totals.items() if others}
    labels = {name: node.label for name, node in (*annotations.totals.items(), *model.nodes.items())}
    sizes = {name: len(states_of(node)) or 1 for name, node in model.nodes.items()}
    boxes = layout.boxes(graph, annotations)
    drawing = genie.Drawing(annotations)
    definitions = []
    for name in layout.parents_first(graph):  # as GeNIe wants them
        *lines, closing = others.lines(name) if others and name not in model.cpts else _table_lines(model.cpts[name])
        if name in turned:
            lines += genie.property_lines({genie.TURNED: "true"})
        definitions += [*lines, *genie.property_lines(annotations.of(name).properties), closing]
        drawing.add(name, labels[name], boxes[name], [sizes.get(member, 1) for member in (*graph[name], name)])
    network_id = naming.as_identifier(model.name or "network")
    return markup.render(
        [
            f'<smile version="1.0" id="{network_id}" numsamples="10000">',
            *genie.network_property_lines(annotations),
            "  <nodes>",
            *definitions,
            "  </nodes>",
            *drawing.lines(network_id, model.name),
            "</smile>",
        ]
    )


def _table_lines(cpt: CPT) -> list[str]:
    tag = xdsl_noisy.TAG
    numbers = None if cpt.noisy is None else xdsl_noisy.parameter_lines(cpt.noisy)
    if numbers is None:
        tag = "cpt"
        check_expansion([cpt], "XDSL, for a cause whose least effect is not part of its others,", "save it as .json")
        numbers = [f"      <probabilities>{spell_numbers(cpt.table)}</probabilities>"]
    lines = [f'    <{tag} id="{cpt.name}">']
    lines += [f'      <state id="{state}" />' for state in cpt.states]
    if cpt.parents:
        lines.append(f"      <parents>{' '.join(map(str, cpt.parents))}</parents>")
    return [*lines, *numbers, f"    </{tag}>"]
