"""Matrix Market files, which SciPy parses. Entry (i, j) is a link from node i to node j, and nodes count from 1.

See R. Boisvert, R. Pozo and K. Remington, "The Matrix Market Exchange Formats: Initial Design", NISTIR 5935 (1996).
"""

import io
import re

import numpy as np
from scipy import sparse
from scipy.io import mmread

from sepset.core.errors import InputError
from sepset.formats.graphs.declarations import check_node_count
from sepset.models.pagerank import edge_lists
from sepset.models.pagerank.edge_lists import EdgeList

_HEADER = re.compile(
    r"\s*%+ ?MatrixMarket[ \t]+matrix[ \t]+(?P<layout>coordinate|array)[ \t]+(?P<field>\w+)[ \t]+(?P<symmetry>[\w-]+)"
    r"[ \t]*\n(?:[ \t]*+(?:%[^\n]*+)?\n)*+"
    r"[ \t]*(?P<rows>\d{1,30})[ \t]+(?P<columns>\d{1,30})(?:[ \t]+(?P<entries>\d{1,30}))?[ \t]*(?:\n|$)",
    re.IGNORECASE | re.ASCII,
)
_STRAY_CHARACTER = re.compile(r"[^-+.0-9eE \t\n]")


def read(text: str, orientation: str | None) -> tuple[EdgeList, bool]:
    """The links, and whether they go both ways. A symmetric matrix gives each link once, as the file does."""
    header = _HEADER.match(text)
    if header is None:
        raise InputError(
            "a Matrix Market file opens with a line such as '%%MatrixMarket matrix coordinate real general', "
            "and then has its sizes"
        )
    size = _checked_size(header, len(text))
    matrix = _parsed(text, header)
    is_symmetric = header["symmetry"].lower() != "general"
    if is_symmetric:
        matrix = sparse.tril(matrix)
    # Only shares of 1 can show that a matrix is transposed. The columns of any tree's pattern sum to 1.
    if is_symmetric or not (matrix.data % 1).any():
        orientation = orientation or "rows"
    return edge_lists.from_matrix(matrix, range(1, size + 1), orientation), is_symmetric


def _checked_size(header: re.Match[str], characters: int) -> int:
    """The number of nodes. SciPy allocates what a header declares, so that is checked against the file's length."""
    size = int(header["rows"])
    if size != int(header["columns"]):
        raise InputError(f"the matrix is {size:,} x {int(header['columns']):,}, and a graph's must be square")
    if size == 0:
        raise InputError("the graph has no nodes")
    if header["field"].lower() == "complex" or header["symmetry"].lower() == "skew-symmetric":
        raise InputError("a complex or skew-symmetric matrix has entries that cannot be the weights of links")
    is_array = header["layout"].lower() == "array"
    entries = size * (size + 1) // 2 if is_array else int(header["entries"] or 0)
    if entries > characters:
        raise InputError(f"it declares {entries:,} entries or more, and is too short to hold them")
    check_node_count(size, entries)
    return size


def _parsed(text: str, header: re.Match[str]) -> sparse.coo_array:
    # SciPy ends a number at the first character that it does not expect, so it would read 1,5 as 1.
    stray = _STRAY_CHARACTER.search(text, header.end())
    if stray is not None:
        line = text.count("\n", 0, stray.start()) + 1
        raise InputError(f"line {line}: {stray[0]!r} is no part of a number in a Matrix Market file")

    # As reals, entries cannot overflow or lose a fraction. The comments become empty ones, so lines keep their numbers.
    field = "pattern" if header["field"].lower() == "pattern" else "real"
    banner = f"%%MatrixMarket matrix {header['layout']} {field} {header['symmetry']}\n"
    comments = "%\n" * (text.count("\n", 0, header.start("rows")) - 1)
    content = banner + comments + text[header.start("rows") :] + "\n"
    try:
        matrix = sparse.coo_array(mmread(io.BytesIO(content.encode()), spmatrix=False))
    except (ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"this Matrix Market file cannot be read ({error})") from None
    if not np.isfinite(matrix.data).all():
        raise InputError("an entry of the matrix is too large for a number")
    return matrix
