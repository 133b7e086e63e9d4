"""Guesses at each step's state, from which starts for Baum-Welch are counted. They do not depend on the data's units.

States differ in level, in spread or in how they last, and no one guess sees all three. So the guesses take
turns: clusters of single steps, of means over windows, and of local spread; quantiles; and the order in time.
"""

from collections.abc import Iterator
from itertools import count, cycle

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, offsets_of
from sepset.core.checks import check_memory
from sepset.models.hmm.fitting.kmeans import k_means, nearest_centres
from sepset.models.hmm.observations import Observations
from sepset.models.hmm.parameters import Parameters

_WINDOWS = (5, 25, 11, 200, 3, 60)  # steps, in the order in which they are tried
_WINDOW_FOR_A_SPLIT = 11
_MOST_TO_SHUFFLE = 8  # states, for a random numbering to have a fair chance of suiting a pattern


def guess_states(data: Observations, template: Parameters, rng: np.random.Generator) -> Iterator[Ints]:
    """Endless guesses that suit the template's pattern, and agree with the labels if there are any."""
    states = data.n_states
    points = template.emissions.coordinates(data.x, rng)
    guesses = _free_guesses(points, states, rng)
    if template.chain.has_pattern:
        links, _ = template.chain.moves()
        never_goes_back = (links.sources <= links.targets).all()
        if never_goes_back:
            guesses = _in_order_of_time(guesses, data.batch.lengths, states, rng)
        elif states > _MOST_TO_SHUFFLE:
            guesses = _in_order_of_level(guesses, points, states, rng)
        else:
            guesses = _renumbered_at_random(guesses, states, rng)
    if data.labels is not None:
        guesses = _agreeing_with(data.labels, guesses, states)
    return guesses


def halves(points: Floats) -> Iterator[Bools]:
    """Ways to split the steps of one state in two: by level, by level over a window, and by spread over a window."""
    points = _standardised(points)
    level = _main_axis(points)
    local_level = _main_axis(_window_means(points, _WINDOW_FOR_A_SPLIT))
    local_spread = _window_means(np.abs(points), _WINDOW_FOR_A_SPLIT).sum(axis=1)
    for values in (level, local_level, local_spread):
        yield values > values.mean()


def _free_guesses(points: Floats, states: int, rng: np.random.Generator) -> Iterator[Ints]:
    """From (steps, any) points, with NaN for blanks."""
    points = _standardised(points)
    steps = len(points)
    widest = max(2, steps // (4 * states))
    yield k_means(points, states, rng)
    yield _quantiles(_main_axis(points), states)
    for turn, window in zip(count(), cycle(_WINDOWS)):
        width = min(window, widest)
        yield k_means(_window_means(points, width), states, rng)
        if turn % 3 == 0:
            local_spread = _window_means(np.abs(points - np.median(points, axis=0)), width)
            yield _quantiles(local_spread.sum(axis=1), states)
        elif turn % 6 == 2:
            yield np.arange(steps) * states // steps
        else:
            yield nearest_centres(points, points[rng.integers(steps, size=states)])
        if turn % 2 == 1:
            yield k_means(points, states, rng)


def _in_order_of_time(guesses: Iterator[Ints], lengths: Ints, states: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Guesses for states that come in order.

    First each sequence is cut evenly. Then come by turns a free guess, with its states sorted by when they occur, and
    a random cut.
    """
    steps_since_start = np.arange(lengths.sum()) - np.repeat(offsets_of(lengths)[:-1], lengths)
    progress = steps_since_start / np.repeat(lengths, lengths)
    yield (progress * states).astype(np.int64)
    for guess in guesses:
        sizes = np.maximum(np.bincount(guess, minlength=states), 1)
        mean_progress = np.bincount(guess, progress, states) / sizes
        ranks = np.argsort(np.argsort(mean_progress, kind="stable"))
        yield ranks[guess]
        shares = rng.dirichlet(np.full(states, 2.0))
        yield np.searchsorted(shares.cumsum()[:-1], progress)


def _in_order_of_level(
    guesses: Iterator[Ints], points: Floats, states: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Guesses for a pattern among many states, which mostly joins those with near numbers, as a band does.

    By turns a guess has its states sorted by their level, and is renumbered at random.
    """
    level = _main_axis(_standardised(points))
    for guess in guesses:
        sizes = np.maximum(np.bincount(guess, minlength=states), 1)
        ranks = np.argsort(np.argsort(np.bincount(guess, level, states) / sizes, kind="stable"))
        yield ranks[guess]
        yield rng.permutation(states)[guess]


def _renumbered_at_random(guesses: Iterator[Ints], states: int, rng: np.random.Generator) -> Iterator[Ints]:
    """A pattern gives the states roles, and a free guess does not know which of its clusters has which."""
    for guess in guesses:
        yield rng.permutation(states)[guess]


def _agreeing_with(labels: Ints, guesses: Iterator[Ints], states: int) -> Iterator[Ints]:
    """The labels alone; and then each guess, renumbered to match them best, for the steps that have none."""
    from scipy.optimize import linear_sum_assignment

    yield labels
    check_memory(24 * states**2, f"matching guesses to some labels among {states:,} states", advice="Give restarts=1")
    is_known = labels >= 0
    for guess in guesses:
        overlap = np.bincount(guess[is_known] * states + labels[is_known], minlength=states**2)
        _, label_of_cluster = linear_sum_assignment(overlap.reshape(states, states), maximize=True)
        yield np.where(is_known, labels, label_of_cluster[guess])


def _standardised(points: Floats) -> Floats:
    """Centred and scaled, with blanks at the centre. Outliers are drawn in, or each would get a cluster.

    Rounding makes the result the same in any units, so that ties break the same way.
    """
    points = points[:, ~np.isnan(points).all(axis=0)]
    deviations = np.nan_to_num(points - np.nanmedian(points, axis=0))
    limits = 3 * np.quantile(np.abs(deviations), 0.99, axis=0, method="lower")
    deviations = np.where(limits > 0, np.clip(deviations, -limits, limits), deviations)
    spreads = deviations.std(axis=0)
    return np.round(deviations / np.where(spreads > 0, spreads, 1.0), 4)


def _window_means(points: Floats, width: int) -> Floats:
    """The mean over a window around each step, which is moved inward at the ends."""
    steps = len(points)
    running_sums = np.concatenate([np.zeros((1, points.shape[1])), np.cumsum(points, axis=0)])
    first = np.clip(np.arange(steps) - width // 2, 0, max(steps - width, 0))
    stop = np.minimum(first + width, steps)
    return np.asarray((running_sums[stop] - running_sums[first]) / (stop - first)[:, None])


def _main_axis(points: Floats) -> Floats:
    """Each point's first principal component."""
    if not points.size:
        return np.zeros(len(points))
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors
    return np.asarray(centred @ axes[:, -1])


def _quantiles(values: Floats, states: int) -> Ints:
    """Equal shares of the steps, by rank."""
    assignment = np.empty(len(values), np.int64)
    assignment[np.argsort(values, kind="stable")] = np.arange(len(values)) * states // len(values)
    return assignment
