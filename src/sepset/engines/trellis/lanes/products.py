"""The K-squared work of a step, for all lanes at once, with a tile of results held in registers."""

import math

from sepset.core.arrays import Floats
from sepset.core.jit import inline, subroutine
from sepset.core.jit.lanes import fold, folded_zero, lane_sum, load, maximum, spread, store
from sepset.engines.trellis.lanes.links import PANEL

_ROWS_IN_CACHE = 64
_STATES_IN_CACHE = 64


@inline
def sum_product(panels: Floats, vector: Floats, out: Floats) -> None:
    """out[j] = sum_i vector[i] A[i, j], for A given as panels."""
    for p in range(panels.shape[0]):
        x = load(vector, 0)
        s0, s1, s2, s3 = x * panels[p, 0, 0], x * panels[p, 0, 1], x * panels[p, 0, 2], x * panels[p, 0, 3]
        for i in range(1, panels.shape[1]):
            x = load(vector, i)
            s0 += x * panels[p, i, 0]
            s1 += x * panels[p, i, 1]
            s2 += x * panels[p, i, 2]
            s3 += x * panels[p, i, 3]
        store(s0, out, PANEL * p)
        store(s1, out, PANEL * p + 1)
        store(s2, out, PANEL * p + 2)
        store(s3, out, PANEL * p + 3)


@inline
def max_sum(panels: Floats, vector: Floats, out: Floats) -> None:
    """out[j] = max_i (vector[i] + A[i, j]), for A given as panels."""
    for p in range(panels.shape[0]):
        s0 = s1 = s2 = s3 = spread(-math.inf)
        for i in range(panels.shape[1]):
            x = load(vector, i)
            s0 = maximum(s0, x + panels[p, i, 0])
            s1 = maximum(s1, x + panels[p, i, 1])
            s2 = maximum(s2, x + panels[p, i, 2])
            s3 = maximum(s3, x + panels[p, i, 3])
        store(s0, out, PANEL * p)
        store(s1, out, PANEL * p + 1)
        store(s2, out, PANEL * p + 2)
        store(s3, out, PANEL * p + 3)


@inline
def _add_tile(left: Floats, right: Floats, i: int, j: int, start: int, stop: int, out: Floats) -> None:
    s00 = s01 = s10 = s11 = s20 = s21 = s30 = s31 = folded_zero()
    for t in range(start, stop):
        y0, y1 = load(right, t + 1, j), load(right, t + 1, j + 1)
        x0, x1, x2, x3 = load(left, t, i), load(left, t, i + 1), load(left, t, i + 2), load(left, t, i + 3)
        s00, s01 = fold(s00, x0, y0), fold(s01, x0, y1)
        s10, s11 = fold(s10, x1, y0), fold(s11, x1, y1)
        s20, s21 = fold(s20, x2, y0), fold(s21, x2, y1)
        s30, s31 = fold(s30, x3, y0), fold(s31, x3, y1)
    out[i, j] += lane_sum(s00)
    out[i, j + 1] += lane_sum(s01)
    out[i + 1, j] += lane_sum(s10)
    out[i + 1, j + 1] += lane_sum(s11)
    out[i + 2, j] += lane_sum(s20)
    out[i + 2, j + 1] += lane_sum(s21)
    out[i + 3, j] += lane_sum(s30)
    out[i + 3, j + 1] += lane_sum(s31)


@subroutine
def add_outer_products(left: Floats, right: Floats, rows: int, states: int, out: Floats) -> None:
    """out[i, j] += sum over t < rows - 1 and over lanes of left[t, i] right[t + 1, j].

    Whole tiles are computed, so `out` is padded, and what lands beyond `states` means nothing.
    """
    for start in range(0, rows - 1, _ROWS_IN_CACHE):
        stop = min(start + _ROWS_IN_CACHE, rows - 1)
        for band in range(0, states, _STATES_IN_CACHE):
            for i in range(0, states, PANEL):
                for j in range(band, min(band + _STATES_IN_CACHE, states), 2):
                    _add_tile(left, right, i, j, start, stop, out)
