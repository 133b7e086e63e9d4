"""What a file says of itself in its first lines: its format, and whether its links have a direction.

KONECT opens with "% FORMAT WEIGHTS", and perhaps "% LINKS LEFT_NODES RIGHT_NODES" (J. Kunegis, "Handbook of Network
Analysis", on file formats). SNAP opens with "# Directed graph" or "# Undirected graph".
"""

import codecs
import re
from dataclasses import dataclass

from sepset.core.errors import TooLarge

MATRIX_MARKET = "Matrix Market"
PAJEK = "Pajek"
KONECT = "KONECT"
SNAP = "SNAP"
GML = "GML"
GRAPHML = "GraphML"
GEXF = "GEXF"

MAX_UNLINKED_NODES = 10_000_000  # They cost memory, and no room in the file.

_OPENING_BYTES = 20_000
_COMMENT_LINE = r"(?:[ \t]*+(?:[#%][^\n]*+)?\n)"  # or an empty one
_COMMENTS = rf"{_COMMENT_LINE}*+"
_XML_PROLOGUE = r"\s*+(?s:<[?!].*?)?"
_KONECT_KIND = r"\s*%[ \t]*(?P<shape>sym|asym|bip)(?:[ \t]+(?P<weights>[a-z]+))?[ \t]*\n"
_KONECT_SIZES = r"(?:%[ \t]*\d+[ \t]+(?P<left>\d{1,30})[ \t]+(?P<right>\d{1,30})[ \t]*\n)?"
_KONECT_OPENING = re.compile(_KONECT_KIND + _KONECT_SIZES)
_SNAP_OPENING = re.compile(rf"(?i){_COMMENT_LINE}*?[#%][ \t]*(?P<undirected>un)?directed(?: graph| network|[ \t]*\n)")

_SIGNATURES = {
    MATRIX_MARKET: re.compile(r"(?i)\s*%+ ?MatrixMarket\s"),
    PAJEK: re.compile(rf"(?i){_COMMENTS}[ \t]*\*(?:vertices|network)\s"),
    KONECT: _KONECT_OPENING,
    GML: re.compile(rf"{_COMMENTS}(?:\s*(?:Creator|Version)\b[^\n]*\n)*\s*graph\s*\["),
    GRAPHML: re.compile(rf"{_XML_PROLOGUE}<graphml\b"),
    GEXF: re.compile(rf"{_XML_PROLOGUE}<gexf\b"),
    SNAP: _SNAP_OPENING,
}
# Files that would otherwise be cut into cells, and give nonsense or a puzzling message.
_NOT_READ = {
    "a Hugin file, which holds a Bayesian network": re.compile(rf"{_COMMENTS}\s*(?:net|class\s+\w+)\s*\{{"),
    "a Graphviz DOT file": re.compile(r"(?:\s*(?://|#)[^\n]*\n)*\s*(?:strict\s+)?(?:di)?graph\b[^\n{,]*+\s*\{"),
    "a DIMACS file": re.compile(r"(?:c\b[^\n]*\n|\n)*p\s+[a-z]+\s+\d+\s+\d+"),
    "a UCINET DL file": re.compile(r"(?i)\s*dl[\s,]+n[rcm]?\s*="),
    "a GDF file": re.compile(r"(?i)\s*nodedef>"),
    "a JSON file": re.compile(r'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:'),
    "an XML file of another kind than GraphML or GEXF": re.compile(r"\s*<\?xml"),
}


@dataclass(frozen=True)
class Declaration:
    """What a file says of itself. All but the first two are KONECT's."""

    format: str | None = None
    undirected: bool = False
    bipartite: bool = False  # whether the two columns number two sets of nodes apart
    weights: str | None = None  # such as "unweighted", "signed" or "dynamic"
    node_counts: tuple[int, int] | None = None  # of the two columns


def declared_format(data: bytes) -> str | None:
    """The name of the format of graphs that a file's unpacked bytes declare, such as "Pajek"; None if there is none."""
    return declaration(data).format


def declaration(data: bytes) -> Declaration:
    """What the opening of a file declares."""
    opening = _opening(data)
    for name, signature in _SIGNATURES.items():
        match = signature.match(opening)
        if match is None:
            continue
        if name == KONECT:
            counts = (int(match["left"]), int(match["right"])) if match["left"] else None
            shape = match["shape"]
            return Declaration(name, shape != "asym", shape == "bip", match["weights"], counts)
        return Declaration(name, undirected=name == SNAP and bool(match["undirected"]))
    return Declaration()


def format_not_read(data: bytes) -> str | None:
    """What a message calls a file that is known, and is not read as a graph."""
    opening = _opening(data)
    return next((name for name, signature in _NOT_READ.items() if signature.match(opening)), None)


def _opening(data: bytes) -> str:
    """The first lines. Every signature is in ASCII, so the encoding need not be known."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data[:_OPENING_BYTES].decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_node_count(declared: int, links: int) -> None:
    """Refuse a declared number of nodes that is far more than so many links can touch."""
    if declared - 2 * links > MAX_UNLINKED_NODES:
        raise TooLarge(f"it declares {declared:,} nodes, and the limit on those with no link is {MAX_UNLINKED_NODES:,}")
