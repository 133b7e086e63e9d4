"""The choice of cuts, against enumeration."""

import itertools

import numpy as np
from pytest import approx

from sepset.engines.structure import cuts


def test_the_best_cuts_match_enumeration():
    rng = np.random.default_rng(3)
    number = rng.integers(8, size=400)
    parent, spouse = rng.integers(2, size=400) * (number > 1), rng.integers(3, size=400)
    child = rng.random(400) < 0.15 + 0.35 * (number > 4) * spouse
    ranks = np.array([number, parent, spouse, child], np.int16)
    ranks[rng.random(ranks.shape) < 0.05] = -1
    cutter = cuts.Cutter(ranks, rng.uniform(0.5, 2, 400), np.array([8, 2, 3, 2]), [0])
    families = [cuts.Family(0, (1,)), cuts.Family(3, (0, 2))]

    def score(chosen):
        cutter.cut(0, np.array(chosen, np.int64))
        return sum(map(cutter.score, families)) - cuts._PRICE_OF_A_CUT * len(chosen)

    best = max((each for size in range(8) for each in itertools.combinations(range(1, 8), size)), key=score)
    found = cutter.best(0, families)
    assert (tuple(found.cuts), found.score) == (best, approx(score(best))) and len(best) > 1
