"""Many reflections of a large matrix, a panel at a time.

One reflection reads and writes every cell for two multiplications. A *panel* is the reflections of a few columns in one
run of lanes. They are made in that run alone, and then applied to each other run together, in one reading and writing.
The pivots and the reflections are those of `reflect`.

R. Schreiber and C. Van Loan, A storage-efficient WY representation for products of Householder transformations, SIAM
Journal on Scientific and Statistical Computing 10, 1989.
"""

import math

from numpy import uint64 as unsigned  # An index of this type needs no test for a negative value.

from sepset.core.arrays import Floats, Ints, aligned
from sepset.core.jit import inline, subroutine
from sepset.core.jit.lanes import LANES, Lanes, any_lane, load, load_run, spread, store, store_run
from sepset.engines.kalman.reflections import LEAST_SQUARE, clear, mirror_of, weighted_sum

_TILE_ROWS = 8  # runs of lanes that the registers hold at once

# A panel is held in a matrix of `LANES` columns. Its rows are these, and then the columns that were reflected.
_OVERLAPS = 0  # (_TILE_ROWS): the products of those columns with each other
_MIRRORS = _TILE_ROWS  # (_TILE_ROWS): what each reflection takes from the run at hand, for a unit of its column
_INVERSES = 2 * _TILE_ROWS  # 1 / length
_DAMPINGS = _INVERSES + 1  # 1 / (length + the size of the pivot)
_HEAD_ROWS = _DAMPINGS + 1

_LEAST_CELLS = 2500  # in a matrix that gains by panels


def panel_for(sources: int, columns: int) -> Floats | None:
    """The working memory of a panel; None if stages of this size gain nothing by one.

    A kernel that is given None is compiled without this module, in about half the time.
    """
    if sources * (columns + -columns % LANES) < _LEAST_CELLS:
        return None
    panel = aligned((_HEAD_ROWS + sources) * LANES).reshape(-1, LANES)
    panel.fill(0.0)
    return panel


@subroutine
def multiply_by_tiles(factor: Floats, rank: int, count: int, matrix: Floats, columns: int, out: Floats) -> None:
    """`multiply`, with several rows of the product made from each reading of the matrix."""
    in_tiles = rank - rank % _TILE_ROWS
    for lane in range(0, columns, LANES):
        for row in range(0, in_tiles, _TILE_ROWS):
            _weighted_sums(factor.T, row, row, count, matrix, lane, out, row, lane)
        for row in range(in_tiles, rank):
            store_run(weighted_sum(factor[row], row, count, matrix, lane), out, row, lane)


@subroutine
def reflect_columns(
    matrix: Floats, top: int, stop: int, columns: Ints, keeps_earlier: bool, panel: Floats, lengths: Floats
) -> None:
    """`reflect` each of `columns` in turn, a row lower after each that has a length, and write `lengths[column]`.

    Unless `keeps_earlier`, the runs of lanes before a column's own are left out. `panel` is from `panel_for`.
    """
    vectors = panel[_HEAD_ROWS:]
    first_lane = 0
    start = 0
    while start < len(columns):
        own_lane = columns[start] - columns[start] % LANES
        end = start + 1
        while end < min(len(columns), start + _TILE_ROWS) and own_lane <= columns[end] < own_lane + LANES:
            end += 1
        first_lane = min(first_lane, own_lane) if keeps_earlier else own_lane
        while first_lane < own_lane and _is_zero(matrix, top, stop, first_lane):
            first_lane += LANES

        count = _make_panel(matrix, top, stop, columns[start:end], first_lane, panel, lengths)
        if matrix.shape[1] - first_lane > LANES:
            _weighted_sums(vectors, 0, top, stop, vectors, 0, panel, _OVERLAPS, 0)
        for lane in range(first_lane, matrix.shape[1], LANES):
            if lane != own_lane:
                _apply_panel(matrix, top, count, stop, lane, panel)
        top += count
        start = end


@inline
def _is_zero(matrix: Floats, top: int, stop: int, lane: int) -> bool:
    for row in range(top, stop):
        entries = load_run(matrix, row, lane)
        if any_lane(entries < 0.0) or any_lane(entries > 0.0):
            return False
    return True


@inline
def _make_panel(
    matrix: Floats, first: int, stop: int, columns: Ints, first_lane: int, panel: Floats, lengths: Floats
) -> int:
    """Reflect the run of lanes that has these columns, from row `first` on. Returns how many of them have a length."""
    vectors = panel[_HEAD_ROWS:]
    lane = columns[0] - columns[0] % LANES
    count = 0
    mirror = spread(0.0)  # of the last reflection, which is written while the next column is read
    for column in columns:
        top = first + count
        vector = vectors[:, count]
        products, square, largest = _subtract_and_read(matrix, top, stop, column, mirror, vectors, count)
        if square <= LEAST_SQUARE:
            clear(matrix, top, stop, column)
            lengths[column] = 0.0
            mirror = spread(0.0)
            continue
        pivot = top
        while abs(vector[unsigned(pivot)]) < largest:
            pivot += 1
        _swap_rows(matrix, top, pivot, first_lane)
        _swap_rows(vectors, top, pivot, 0)
        for row in range(first, top):
            vector[row] = 0.0

        lengths[column] = math.sqrt(square)
        panel[_INVERSES, count] = 1.0 / lengths[column]
        panel[_DAMPINGS, count] = 1.0 / (lengths[column] + largest)
        gathered = products * panel[_INVERSES, count]
        signed = load_run(matrix, top, lane) * math.copysign(1.0, vector[top])
        mirror = mirror_of(gathered, signed, panel[_DAMPINGS, count], column - lane)
        store_run(gathered, matrix, top, lane)
        count += 1
    for row in range(first + count, stop):
        store_run(load_run(matrix, row, lane) - mirror * vectors[unsigned(row), max(count - 1, 0)], matrix, row, lane)
    return count


@inline
def _subtract_and_read(
    matrix: Floats, top: int, stop: int, column: int, mirror: Lanes, vectors: Floats, count: int
) -> tuple[Lanes, float, float]:
    """Finish the last of `count` reflections in a column's run of lanes, and copy that column after their vectors.

    Returns its products with the run, its sum of squares, and the size of its largest entry.
    """
    lane = column - column % LANES
    last = unsigned(max(count - 1, 0))
    products = spread(0.0)
    other_products = spread(0.0)  # The two take turns, so that an addition need not wait for the last.
    square = 0.0
    largest = 0.0
    for row in range(unsigned(top), unsigned(stop)):
        entries = load_run(matrix, row, lane) - mirror * vectors[row, last]
        store_run(entries, matrix, row, lane)
        entry = matrix[row, unsigned(column)]
        products, other_products = other_products, products + entries * entry
        vectors[row, unsigned(count)] = entry
        square += entry * entry
        largest = abs(entry) if abs(entry) > largest else largest
    return products + other_products, square, largest


@inline
def _swap_rows(matrix: Floats, one: int, other: int, first_lane: int) -> None:
    for lane in range(first_lane, matrix.shape[1], LANES):
        held = load_run(matrix, one, lane)
        store_run(load_run(matrix, other, lane), matrix, one, lane)
        store_run(held, matrix, other, lane)


@inline
def _apply_panel(matrix: Floats, top: int, count: int, stop: int, lane: int, panel: Floats) -> None:
    """Reflect one run of lanes. What a reflection reads of it is mended for those before, which are not yet written."""
    vectors = panel[_HEAD_ROWS:]
    _weighted_sums(vectors, 0, top, stop, matrix, lane, panel, _MIRRORS, 0)
    for k in range(count):
        row = top + k
        products = load(panel, _MIRRORS + k)
        pivot_row = load_run(matrix, row, lane)
        for j in range(k):
            mirror = load(panel, _MIRRORS + j)
            products -= mirror * panel[_OVERLAPS + k, j]
            pivot_row -= mirror * vectors[unsigned(row), j]
        gathered = products * panel[_INVERSES, k]
        store(
            (gathered + pivot_row * math.copysign(1.0, vectors[unsigned(row), k])) * panel[_DAMPINGS, k],
            panel,
            _MIRRORS + k,
        )
        store_run(gathered, matrix, row, lane)
    for k in range(count, _TILE_ROWS):
        store(spread(0.0), panel, _MIRRORS + k)
    _subtract_mirrors(matrix, top + count, stop, lane, vectors, panel[_MIRRORS:])


@inline
def _subtract_mirrors(matrix: Floats, top: int, stop: int, lane: int, vectors: Floats, mirrors: Floats) -> None:
    """matrix[top:stop] -= vectors[top:stop] @ mirrors, in one run of lanes, with the eight mirrors in registers."""
    m0 = load(mirrors, 0)
    m1 = load(mirrors, 1)
    m2 = load(mirrors, 2)
    m3 = load(mirrors, 3)
    m4 = load(mirrors, 4)
    m5 = load(mirrors, 5)
    m6 = load(mirrors, 6)
    m7 = load(mirrors, 7)
    for row in range(unsigned(top), unsigned(stop)):
        entries = load_run(matrix, row, lane)
        entries = entries - m0 * vectors[row, 0] - m1 * vectors[row, 1] - m2 * vectors[row, 2] - m3 * vectors[row, 3]
        entries = entries - m4 * vectors[row, 4] - m5 * vectors[row, 5] - m6 * vectors[row, 6] - m7 * vectors[row, 7]
        store_run(entries, matrix, row, lane)


@inline
def _weighted_sums(
    weights: Floats, column: int, first: int, stop: int, matrix: Floats, lane: int, out: Floats, row: int, out_lane: int
) -> None:
    """The `weighted_sum` for each of eight columns of `weights` from `column` on, into rows of `out` from `row` on."""
    s0 = spread(0.0)
    s1 = spread(0.0)
    s2 = spread(0.0)
    s3 = spread(0.0)
    s4 = spread(0.0)
    s5 = spread(0.0)
    s6 = spread(0.0)
    s7 = spread(0.0)
    eight = weights[:, column:]
    for i in range(unsigned(first), unsigned(stop)):
        entries = load_run(matrix, i, lane)
        s0 += entries * eight[i, 0]
        s1 += entries * eight[i, 1]
        s2 += entries * eight[i, 2]
        s3 += entries * eight[i, 3]
        s4 += entries * eight[i, 4]
        s5 += entries * eight[i, 5]
        s6 += entries * eight[i, 6]
        s7 += entries * eight[i, 7]
    store_run(s0, out, row, out_lane)
    store_run(s1, out, row + 1, out_lane)
    store_run(s2, out, row + 2, out_lane)
    store_run(s3, out, row + 3, out_lane)
    store_run(s4, out, row + 4, out_lane)
    store_run(s5, out, row + 5, out_lane)
    store_run(s6, out, row + 6, out_lane)
    store_run(s7, out, row + 7, out_lane)
