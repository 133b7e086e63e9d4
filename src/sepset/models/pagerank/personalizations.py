"""Many personalisations, from each of the forms in which a user may give them, as the rows of one matrix."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from sepset.core import checks, labels
from sepset.core.arrays import Array, Floats, Ints
from sepset.core.axes import Axis, Labelled
from sepset.core.errors import InputError
from sepset.core.frames import FrameLike, frame_kind
from sepset.core.names import counted
from sepset.core.objects import as_doubles, is_masked_array, is_sparse, pandas_index, sparse_doubles
from sepset.models.pagerank.graph import LinkGraph
from sepset.models.pagerank.nodes import Node, as_ends, as_node
from sepset.models.pagerank.personalization import Personalization

if TYPE_CHECKING:
    from scipy.sparse import sparray

Personalizations: TypeAlias = (
    "Iterable[Personalization | None] | Mapping[Any, Personalization | None] | sparray | FrameLike"
)

# A row whose sum is outside this range is rescaled, lest its ranks underflow or their sum overflow.
_LEAST_TOTAL = 1e-9
_GREATEST_TOTAL = 1e100


class JumpRows(NamedTuple):
    """Personalisations, each in a scale of its own."""

    names: tuple[Hashable, ...] | None  # None if they go only by their places
    weights: Floats  # (personalisations, nodes), which the caller may overwrite


def jump_rows(given: Personalizations, graph: LinkGraph) -> JumpRows:
    """The checked weights of a list, a dict, a matrix or a frame of personalisations."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError("personalizations must be a list, a dict, a matrix or a frame; for just one, use pagerank")
    if is_sparse(given) or (isinstance(given, np.ndarray) and given.ndim > 1):
        rows = JumpRows(None, _from_matrix(given, graph))
    elif frame_kind(given) and hasattr(given, "columns"):
        rows = _from_frame(given, graph)
    elif isinstance(given, Mapping) or pandas_index(given) is not None:
        rows = _from_pairs(list(given.items()), graph)  # type: ignore[union-attr]
    else:
        rows = _from_list(given, graph)
    if not len(rows.weights):
        raise InputError("there are no personalizations")
    _check_and_rescale(rows, graph)
    return rows


def _check_size(count: int, graph: LinkGraph) -> None:
    size = len(graph.nodes)
    what = f"the ranks of {counted(size, 'node')} for {counted(count, 'personalization')}"
    checks.check_memory(8 * count * size, what, checks.MAX_RESULT, "Give fewer at a time, and keep the top of each")


def _from_list(given: Iterable[Any], graph: LinkGraph) -> JumpRows:
    """A list of distinct nodes is named by them, unless one is an integer and could be taken for a place."""
    if isinstance(given, Sequence):
        _check_size(len(given), graph)
    items = as_ends(given).tolist() if hasattr(given, "__array__") else list(given)
    are_words = all(isinstance(item, str) for item in items) and len(set(items)) == len(items)
    names = tuple(map(str, items)) if are_words else None
    return JumpRows(names, _from_items(items, names, graph))


def _from_pairs(pairs: list[tuple[Any, Any]], graph: LinkGraph) -> JumpRows:
    if pairs and all(isinstance(item, float) and graph.index.has(name) for name, item in pairs):
        raise InputError("this is one personalization, a weight for each node; put it in a list, or use pagerank")
    names = tuple(as_node(name) for name, _ in pairs)
    return JumpRows(names, _from_items([item for _, item in pairs], names, graph))


def _from_items(items: list[Any], names: Sequence[Hashable] | None, graph: LinkGraph) -> Floats:
    """Items that are all of one plain form are written at once. Any others are read as `pagerank` reads them."""
    _check_size(len(items), graph)
    size = len(graph.nodes)
    weights = np.zeros((len(items), size))
    plain = _plain_cells(items, graph)
    if plain is not None:
        weights.reshape(-1)[plain[0]] = plain[1]
        return weights

    floats_are_weights = not any(isinstance(node, float) for node in graph.nodes)
    for row, item in enumerate(items):
        if floats_are_weights and type(item) is np.ndarray and item.dtype.kind in "bf" and item.shape == (size,):
            weights[row] = item
        else:
            weights[row] = _distribution(item, row, names, graph)
    return weights


def _plain_cells(items: list[Any], graph: LinkGraph) -> tuple[Ints, Floats | float] | None:
    """The cells of the matrix that single nodes, lists of distinct nodes or dicts of weights fill, and their weights.

    None if the items are not all of one of those forms, or if one may hold a mistake.
    """
    types = set(map(type, items))
    if types == {np.ndarray} and all(item.ndim == 1 and item.dtype.kind in "iuU" for item in items):
        items = [item.tolist() for item in items]
        types = {list}
    rows = np.arange(len(items))
    nodes = items
    if types == {dict} or types <= {list, set}:
        rows = rows.repeat(list(map(len, items)))
        nodes = list(chain.from_iterable(items))
    is_plain = all(issubclass(kind, str | int | np.integer) and kind is not bool for kind in set(map(type, nodes)))
    places = graph.index.places_of(nodes) if is_plain and nodes else None
    if places is None:
        return None
    cells = rows * len(graph.nodes) + np.array(places)

    if types == {dict}:
        weights = list(chain.from_iterable(map(dict.values, items)))
        if not all(issubclass(kind, int | float | np.integer | np.floating) for kind in set(map(type, weights))):
            return None
        return cells, as_doubles(weights, "personalizations")
    in_order = np.sort(cells)
    return None if (in_order[1:] == in_order[:-1]).any() else (cells, 1.0)


def _distribution(item: Personalization | None, row: int, names: Sequence[Hashable] | None, graph: LinkGraph) -> Floats:
    """One personalisation as `pagerank` takes it. A message says which it is."""
    try:
        return graph.teleport(item)
    except InputError as error:
        raise InputError(f"in personalization {row if names is None else names[row]!r}: {error}") from None


def _from_matrix(matrix: "Array | sparray", graph: LinkGraph) -> Floats:
    size = len(graph.nodes)
    if matrix.ndim != 2 or matrix.shape[1] != size:
        raise InputError(
            f"a matrix of personalizations needs a row for each and a column for each of {counted(size, 'node')}, but "
            f"the shape is {matrix.shape}. If its rows list nodes, give them as lists"
        )
    _check_size(matrix.shape[0], graph)
    if is_sparse(matrix):
        return np.ascontiguousarray(sparse_doubles(matrix).toarray())
    return as_doubles(matrix.filled(0) if is_masked_array(matrix) else matrix, "personalizations")


def _from_frame(frame: object, graph: LinkGraph) -> JumpRows:
    """The nodes are the frame's columns, or else its rows."""
    table = labels.labelled(frame, "personalizations")
    if table is None or len(table.axes) != 2:
        raise InputError("a frame of personalizations needs one level of labels on its rows and on its columns")
    rows, columns = table.axes
    cells: Array = table.cells
    if _nodes_are_rows(table, graph):
        rows, columns = columns, rows
        cells = cells.T

    nodes = _nodes_along(columns, cells.shape[1], graph)
    if nodes is None:
        return JumpRows(rows.labels, _from_matrix(cells, graph))
    places = [graph.position(node) for node in nodes]
    if len(set(places)) < len(places):
        raise InputError("the frame of personalizations names a node twice")
    _check_size(len(cells), graph)
    weights = np.zeros((len(cells), len(graph.nodes)))
    weights[:, places] = as_doubles(cells, "personalizations")
    return JumpRows(rows.labels, weights)


def _nodes_along(axis: Axis, length: int, graph: LinkGraph) -> Sequence[Node] | None:
    """An axis's labels. Those that pandas gives by default count only if they are just the graph's nodes."""
    if axis.labels is not None:
        return axis.labels
    if axis.is_default and length == len(graph.nodes) and graph.index.places_of(range(length)) is not None:
        return range(length)
    return None


def _nodes_are_rows(table: Labelled, graph: LinkGraph) -> bool:
    size = len(graph.nodes)
    height, width = table.cells.shape
    row_labels = _nodes_along(table.axes[0], height, graph)
    column_labels = _nodes_along(table.axes[1], width, graph)
    if row_labels is None or any(graph.index.find(label) is None for label in row_labels):
        return False
    if column_labels is None:
        return bool(width != size or height == size)
    if any(graph.index.find(label) is None for label in column_labels):
        return True
    if height == size and width < size:
        raise InputError(
            "both the rows and the columns of this frame are named by nodes, so either may be the personalizations; "
            "give a dict of them, such as dict(frame.items()) for the columns or dict(frame.iterrows()) for the rows"
        )
    return False


def _check_and_rescale(rows: JumpRows, graph: LinkGraph) -> None:
    """Any row that is not plainly sound is made a distribution, or refused, as `pagerank` would."""
    weights = rows.weights
    if rows.names is not None and len(set(rows.names)) < len(rows.names):
        raise InputError("two personalizations have one name")
    with np.errstate(all="ignore"):
        totals = np.einsum("ij->i", weights)  # which is quick for short rows too
    is_sound = (totals >= _LEAST_TOTAL) & (totals <= _GREATEST_TOTAL)
    if not weights.min() >= 0:
        is_sound &= weights.min(axis=1) >= 0
    for row in np.flatnonzero(~is_sound).tolist():
        by_node = dict(zip(graph.nodes, weights[row].tolist(), strict=True))
        weights[row] = _distribution(by_node, row, rows.names, graph)
