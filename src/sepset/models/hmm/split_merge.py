"""Split and merge moves, after Ueda, Nakano, Ghahramani and Hinton (2000).

EM cannot carry a state across the data, so it often ends with two states on one regime and one state on two. A move
merges two states that emit alike, and uses the one that is freed to split another. Moves are made on the decoded
path, and the parameters are then counted from it, so they work for any emission.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.distributions.base import FitSettings
from sepset.models.hmm.counting import start_from_states
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Chart, Parameters
from sepset.models.hmm.starts import halves

_PAIRS = 2  # that are tried for a merge
_MOST_SPLIT = 16  # states that are tried for a split, the largest first
_WORST_SCORE = 50.0  # the most that one step can count against another state's emission, in log-likelihood
_NORMAL_999 = 3.09  # the standard normal's 99.9% point


def chance_gain(blank: Parameters) -> float:
    """The most log-likelihood that a state which is not needed is likely to gain.

    That is half the 99.9% point of chi-square on the state's parameters, by Wilson and Hilferty's formula. So high a
    point is taken because the search also chooses where to put the state, which chi-square does not allow for.
    """
    states = len(blank.initial)
    size = Chart(blank).size
    emitting = max((size - states**2 + 1) / states, 1)
    freedom = 2 * states - 1 + emitting
    variance = 2 / (9 * freedom)
    return freedom / 2 * (1 - variance + _NORMAL_999 * math.sqrt(variance)) ** 3


class Moves:
    """The moves from one fitted model. `pairs` has its pairs of states, those that emit most alike first."""

    def __init__(self, data: Observations, fitted: Parameters, blank: Parameters, settings: FitSettings) -> None:
        self._data = data
        self._blank = blank
        self._settings = settings
        smoothed, _ = data.trellis(fitted).marginals()
        self._path = smoothed.argmax(axis=1)
        costs = _costs_of_swapping(smoothed, data.scores(fitted))
        self.pairs = sorted(combinations(range(data.states), 2), key=lambda pair: min(costs[pair], costs[pair[::-1]]))

    def _start(self, path: Ints) -> Parameters:
        return start_from_states(self._data, path, self._blank, self._settings)

    def merged(self, kept: int, freed: int) -> Parameters:
        """A start in which nothing leads to the freed state, so that EM leaves it out."""
        start = self._start(np.where(self._path == freed, kept, self._path))
        used = np.arange(self._data.states) != freed
        initial = start.initial * used
        transitions = start.transitions * used
        return start.replaced(
            {"initial": initial / initial.sum(), "transitions": transitions / transitions.sum(axis=1, keepdims=True)}
        )

    def most_promising(self, count: int, rng: np.random.Generator) -> list[Parameters]:
        """The starts of the `count` moves that are likeliest before any EM."""
        starts = [self._start(path) for path in self._paths(rng)]
        # Rounded, so that moves which tie fall the same way in any units.
        scores = np.array([self._data.log_likelihood(start) for start in starts])
        order = np.argsort((np.nanmax(scores, initial=-np.inf) - scores).round(3), kind="stable")
        return [starts[index] for index in order[:count].tolist()]

    def _paths(self, rng: np.random.Generator) -> Iterator[Ints]:
        points = self._blank.emissions.coordinates(self._data.x, rng)
        for kept, freed in self.pairs[:_PAIRS]:
            merged = np.where(self._path == freed, kept, self._path)
            sizes = np.bincount(merged, minlength=self._data.states)
            for state in np.argsort(-sizes, kind="stable")[:_MOST_SPLIT].tolist():
                if sizes[state] < 8:
                    break
                steps = np.flatnonzero(merged == state)
                for upper in halves(points[steps]):
                    path = merged.copy()
                    path[steps[upper]] = freed
                    yield path


def _costs_of_swapping(smoothed: Floats, scores: Floats) -> Floats:
    """Entry (i, j) is the log-likelihood lost if the steps of state i were emitted as in state j."""
    scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -_WORST_SCORE)
    expected = smoothed.T @ scores
    return np.asarray(expected.diagonal()[:, None] - expected).round(3)
