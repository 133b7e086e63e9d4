"""Filtering as the data arrives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, aligned, log_of
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.frames import find_column
from sepset.core.jit.lanes import LANES
from sepset.core.names import Name
from sepset.distributions.backends import lane_kernels
from sepset.distributions.base import ANY_NUMBER
from sepset.engines.trellis import logits, online
from sepset.models.hmm.observations import as_covariates
from sepset.models.hmm.simulation import shifted

if TYPE_CHECKING:
    from sepset.models.hmm.model import HMM

_REMEMBERED = 4096  # distinct rows whose encoding is kept
_NUMBERS = (float, int, np.integer)


class Step(NamedTuple):
    number: int  # of the step just taken in, from 0
    state: Name  # the likeliest now
    probabilities: Floats  # P(state now | the steps so far)
    surprise: float  # -log p(this step | those before it)
    lagged: Floats | None  # P(state `lag` steps ago | the steps so far), once there is such a step


@dataclass
class Track:
    """All that is kept of one sequence."""

    steps: int
    log_likelihood: float
    laws: Floats  # (lag + 1, K): the last log filtered laws, in a ring
    moves: Floats  # the log transitions into those steps, if they vary
    earlier: Floats  # the lagged columns of the next step
    offsets: Floats  # the transitions' last known covariates, less their centre


class Filter:
    """Made by `HMM.stream`. Its memory is constant, and a step costs O((1 + lag) K^2).

    It can be pickled, or saved with `ss.save`, and then goes on exactly where it was. Use it from one thread at a time.
    """

    kind, report = "filter", None

    def __init__(self, model: "HMM", lag: int = 0, unknown: str = "error") -> None:
        self.model, self.lag, self.unknown = model, checks.whole_number(lag, "lag"), unknown
        count, emissions = len(model.states), model.emissions
        checks.check_memory(
            8 * (self.lag + 1) * count * (count if model.effects else 1), f"a lag of {self.lag:,} steps"
        )
        self.tracks: dict[Name | None, Track] = {}
        self._skip, self._start, self._moves = (
            names.skips_unknown(unknown),
            log_of(model.initial),
            log_of(model.transitions)[None],
        )
        self._names, self._room = (*model.columns, *model.covariates), np.empty((2, count))
        self._x, self._scores = (aligned(size * LANES).reshape(1, size, LANES) for size in (emissions.width, count))
        self._x[:], self._by = np.nan, model.source.by if model.source else ()
        leaves = emissions.leaves(range(len(model.columns)))
        self._ranges = {d: part.plain_range for part, own in leaves if part.plain_range for d in own}
        self._ranges |= dict.fromkeys(range(len(model.columns), len(self._names)), ANY_NUMBER)
        self._coded = [d for d in range(len(self._names)) if d not in self._ranges]
        self._encoded: dict[tuple[Any, ...], list[float]] = {}

    def __repr__(self) -> str:
        return f"<Filter: {names.counted(sum(track.steps for track in self.tracks.values()), 'step')} so far>"

    @property
    def log_likelihood(self) -> float:
        """Of all the steps so far."""
        return sum(track.log_likelihood for track in self.tracks.values())

    def new_track(self) -> Track:
        emissions, effects, count = self.model.emissions, self.model.effects, len(self.model.states)
        moves = np.zeros((self.lag + 1 if effects else 0, count, count))
        earlier, offsets = (
            np.full(emissions.lags * emissions.n_columns, np.nan),
            np.zeros(len(effects.centre) if effects else 0),
        )
        return Track(0, 0.0, np.zeros((self.lag + 1, count)), moves, earlier, offsets)

    def _row(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, str | float | int | np.generic):
            row: tuple[Any, ...] = (value,)
        elif names.is_missing(value):
            row = (None,) * len(self._names)
        elif isinstance(value, Mapping) or hasattr(value, "keys"):
            row = tuple(value[name if name in value else find_column(name, list(value.keys()))] for name in self._names)
        else:
            row = tuple(value.tolist() if isinstance(value, np.ndarray) else value)
        if len(row) != len(self._names):
            raise InputError(f"a step has a value for each of {names.listed(self._names)}, and this one has {len(row)}")
        return row

    def _encode(self, row: tuple[Any, ...], number: int) -> Sequence[Any]:
        """Numbers in their column's plain range pass as they are, and the other columns' codes are remembered."""
        plain = all(
            (cell := row[d]) is None or (isinstance(cell, _NUMBERS) and not (cell < low or cell > high))
            for d, (low, high) in self._ranges.items()
        )
        if plain and not self._coded:
            return row
        if not all(cell.__hash__ for cell in row):
            raise InputError("a filter takes one step at a time")
        key = tuple(row[d] for d in self._coded)
        if plain and (known := self._encoded.get(key)) is not None:
            return [row[d] if d in self._ranges else code for d, code in enumerate(known)] if self._ranges else known
        values, size = np.array([row], object), len(self.model.columns)
        try:
            found = [*self.model.emissions.encode(values[:, :size], self._skip)[0], *as_covariates(values, size)[0]]
        except BadValue as error:
            raise InputError(f"step {number}, column {self._names[error.column or 0]!r}: {error.cause}") from None
        if len(self._encoded) < _REMEMBERED:
            self._encoded[key] = found
        return found

    def update(self, value: Any, key: Name | None = None) -> Step:
        """Take in one step: a value, a row or a dict by column; None is a missing step. Each `key` is a sequence of
        its own; a dict that has the column by which the model's table was split is keyed by that. Steps are taken as
        they come, whatever their times. After an error, the filter is as it was."""
        if key is None and self._by and hasattr(value, "keys") and all(name in value for name in self._by):
            key = "/".join(str(value[name]) for name in self._by)
        model, track, x = self.model, self.tracks.get(key) or self.new_track(), self._x
        row, moves, offsets = self._encode(self._row(value), track.steps), self._moves, track.offsets
        x[0, :, 0] = (
            (*row[: x.shape[1] - len(track.earlier)], *track.earlier) if model.covariates or len(track.earlier) else row
        )
        if model.effects is not None:
            offsets, moves = offsets.copy(), track.moves
            for c, d in enumerate(model.effects.covariates):
                if (cell := row[len(model.columns) + d]) is not None and not math.isnan(cell):
                    offsets[c] = cell - model.effects.centre[c]
            logits.log_moves(self._moves[0], model.effects.slopes, offsets[None], moves[track.steps % len(moves), None])
        lane_kernels(model.emissions).score(x, self._scores)
        gain = online.advance(
            self._start, moves, self._scores, track.steps, track.laws, self._room, now := np.empty(len(self._start))
        )
        if not gain > -math.inf:
            raise ImpossibleEvidence(f"at step {track.steps}, no state that can be reached can emit {value!r}")
        if len(track.earlier):
            track.earlier = shifted(model.emissions, x[:, :, 0])[0]
        track.steps, track.log_likelihood, track.offsets, self.tracks[key] = (
            track.steps + 1,
            track.log_likelihood + gain,
            offsets,
            track,
        )
        lagged = now if not self.lag else self._back(track, self.lag) if track.steps > self.lag else None
        return Step(track.steps - 1, model.states[now.argmax()], now, 0.0 - gain, lagged)

    def _back(self, track: Track, lag: int) -> Floats:
        moves, found = track.moves if len(track.moves) else self._moves, np.empty(len(self._start))
        online.look_back(moves, track.steps - 1, lag, track.laws, self._room, found)
        return found

    def pending(self, key: Name | None = None) -> Floats:
        """The laws of the last steps, which `lagged` has yet to give, from all that is known so far; oldest first."""
        track = self.tracks.get(key) or self.new_track()
        laws = [self._back(track, lag) for lag in reversed(range(min(self.lag, track.steps)))]
        return np.array(laws).reshape(-1, len(self._start))
