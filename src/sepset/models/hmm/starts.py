"""Starts for Baum-Welch. Each is a guess at every step's state, made from the data and free of its units.

States differ in level, in spread or in how they last, and no one guess sees all three. So the guesses take
turns: clusters of single steps, of means over windows, and of local spread; quantiles; and the order in time.
"""

from collections.abc import Iterator
from itertools import count, cycle

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints

_LLOYD_ROUNDS = 12
_CLUSTERED = 20_000  # Centres are placed on this many points at most.


def guesses(points: Floats, states: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Endless assignments of (steps, any) points, with NaN for blanks, to `states` states."""
    points = _standardised(points)
    longest = max(2, len(points) // (4 * states))
    widths = cycle(min(width, longest) for width in (5, 25, 11, 200, 3, 60))
    yield _clusters(points, states, rng)
    yield _quantiles(_main_axis(points), states)
    for turn in count():
        width = next(widths)
        yield _clusters(_window_means(points, width), states, rng)
        if turn % 3 == 0:
            spread = _window_means(np.abs(points - np.median(points, axis=0)), width)
            yield _quantiles(spread.sum(axis=1), states)
        elif turn % 6 == 2:
            yield np.arange(len(points)) * states // len(points)
        else:
            yield _nearest(points, points[rng.integers(len(points), size=states)])
        if turn % 2:
            yield _clusters(points, states, rng)


def halves(points: Floats) -> Iterator[Bools]:
    """Ways to split the steps of one state in two: by level, by level over a window, and by spread over a window."""
    points = _standardised(points)
    for values in (
        _main_axis(points),
        _main_axis(_window_means(points, 11)),
        _window_means(np.abs(points), 11).sum(axis=1),
    ):
        yield values > values.mean()


def _standardised(points: Floats) -> Floats:
    """Centred and scaled, with blanks at the centre. Outliers are drawn in, or each would get a cluster.

    Rounding makes the result the same in any units, so that ties break the same way.
    """
    points = points[:, ~np.isnan(points).all(axis=0)]
    deviations = np.nan_to_num(points - np.nanmedian(points, axis=0))
    reach = 3 * np.quantile(np.abs(deviations), 0.99, axis=0, method="lower")
    deviations = np.where(reach > 0, np.clip(deviations, -reach, reach), deviations)
    spreads = deviations.std(axis=0)
    return np.round(deviations / np.where(spreads > 0, spreads, 1.0), 4)


def _window_means(points: Floats, width: int) -> Floats:
    sums = np.concatenate([np.zeros((1, points.shape[1])), np.cumsum(points, axis=0)])
    low = np.clip(np.arange(len(points)) - width // 2, 0, max(len(points) - width, 0))
    high = np.minimum(low + width, len(points))
    return np.asarray((sums[high] - sums[low]) / (high - low)[:, None])


def _main_axis(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    return np.asarray(centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] if points.size else centred.sum(1))


def _quantiles(values: Floats, states: int) -> Ints:
    assignment = np.empty(len(values), np.int64)
    assignment[np.argsort(values, kind="stable")] = np.arange(len(values)) * states // len(values)
    return assignment


def _nearest(points: Floats, centres: Floats) -> Ints:
    return np.asarray(((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1))


def _clusters(points: Floats, states: int, rng: np.random.Generator) -> Ints:
    """k-means, seeded by greedy k-means++: each new centre is the best of a few draws far from the others."""
    some = points[:: len(points) // _CLUSTERED + 1]
    centres = some[rng.integers(len(some), size=states)]
    norms = (some**2).sum(axis=1)
    distances = ((some - centres[0]) ** 2).sum(axis=1)
    for k in range(1, states):
        if distances.sum() > 1e-9:
            drawn = rng.choice(len(some), 2 + int(np.log(states)), p=distances / distances.sum())
            after = np.clip(norms[drawn, None] - 2 * some[drawn] @ some.T + norms, 0, distances)
            best = after.sum(axis=1).argmin()
            centres[k], distances = some[drawn[best]], after[best]
    for _ in range(_LLOYD_ROUNDS):
        members = _nearest(some, centres)
        sizes = np.bincount(members, minlength=states)
        for d, column in enumerate(some.T):
            np.divide(np.bincount(members, column, states), sizes, out=centres[:, d], where=sizes > 0)
    return _nearest(points, centres)


def in_turn(free: Iterator[Ints], lengths: Ints, states: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Guesses for states that come in order: each sequence cut evenly, and then by turns a free guess with its states
    sorted by when they occur, and a random cut."""
    age = (np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)) / np.repeat(lengths, lengths)
    yield (age * states).astype(np.int64)
    for guess in free:
        when = np.bincount(guess, age, states) / np.maximum(np.bincount(guess, minlength=states), 1)
        yield np.argsort(np.argsort(when, kind="stable"))[guess]
        yield np.searchsorted(rng.dirichlet(np.full(states, 2.0)).cumsum()[:-1], age)
