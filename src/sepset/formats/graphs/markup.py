"""GML, GraphML and GEXF, which NetworkX parses."""

import io
import re
import warnings
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import polars as pl

from sepset.core.errors import InputError
from sepset.formats import files
from sepset.formats.graphs.declarations import GML, GRAPHML
from sepset.formats.graphs.labels import labelled_nodes
from sepset.models.pagerank import edge_lists
from sepset.models.pagerank.edge_lists import DEFAULT_ATTRIBUTE, EdgeList

_GML_GRAPH = re.compile(r"(?m)^\s*graph\s*\[")
_WEIGHT_ATTRIBUTES = ("weight", "value")  # GML files of the field's classic networks use the second.
# NetworkX checks little, so a damaged file raises whatever its code runs into.
_PARSE_ERRORS = (nx.NetworkXException, ParseError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def read(
    data: bytes, format_name: str, attribute: str | None, encoding: str | None, notes: list[str]
) -> tuple[EdgeList, bool]:
    """The links, and whether they go both ways. `attribute` holds the weights; by default, one with a usual name."""
    graph = _parsed(data, format_name, encoding)
    for name, default in graph.graph.get("edge_default", {}).items():
        for _, _, attributes in graph.edges(data=True):
            attributes.setdefault(name, default)
    if attribute is None:
        attribute = _weight_attribute(graph)
        if attribute != DEFAULT_ATTRIBUTE:
            notes.append(f"the weights are from the edges' {attribute!r}")
    links = edge_lists.from_networkx(graph, attribute)

    identifiers = pl.Series([str(node) for node in graph], dtype=pl.String)
    labels = [str(attributes.get("label", attributes.get("name", ""))) for _, attributes in graph.nodes(data=True)]
    nodes = labelled_nodes(identifiers, pl.Series(labels, dtype=pl.String), notes)
    return links._replace(nodes=nodes), not graph.is_directed()


def _parsed(data: bytes, format_name: str, encoding: str | None) -> Any:
    text = files.decode_text(data, encoding)
    if format_name != GML and "<!ENTITY" in text:
        raise InputError("this XML defines entities, which can swell without limit, and is not read")
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about ports and types, which no rank depends on.
            if format_name == GML:
                # Without that key, NetworkX refuses a repeated link.
                if "multigraph" not in text:
                    text = _GML_GRAPH.sub(r"\g<0> multigraph 1 ", text, count=1)
                return nx.parse_gml(text, label="id")
            if format_name == GRAPHML:
                return nx.parse_graphml(text)
            return nx.read_gexf(io.StringIO(text))
    except _PARSE_ERRORS as error:
        raise InputError(f"this {format_name} file cannot be read ({error})") from None


def _weight_attribute(graph: edge_lists.NetworkXGraph) -> str:
    present = {str(name).casefold(): name for _, _, attributes in graph.edges(data=True) for name in attributes}
    return next((present[name] for name in _WEIGHT_ATTRIBUTES if name in present), DEFAULT_ATTRIBUTE)
