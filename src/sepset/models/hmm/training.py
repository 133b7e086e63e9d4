"""The data of a fit, in one shard or many. All that a fit needs of it is a sum, or a sample that is the same however
the data is cut."""

import hashlib
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats, Ints, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.names import Name
from sepset.core.shards import Shards, Stretch, Stretches
from sepset.distributions.base import SORTED, Emission, FitSettings, as_floats, resolution
from sepset.models.hmm.observations import Observations, Sums, as_columns, as_covariates, observations_on
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.shape import Shape

_SURVEYED = 100_000  # steps


class Survey(NamedTuple):
    """Steps that settle the kind of model: an even sample, and then each column's symbols or extremes."""

    values: Array
    shape: Shape
    stride: int
    origin: Shards[Stretch]


class Training:
    def __init__(self, data: Stretches, device: str) -> None:
        self.shards, self.lengths, self.source, self.labelled = data
        self.steps, self.device = int(self.lengths.sum()), device

    def digest(self) -> bytes:
        return b"".join(self.shards.gather(_digest))

    def label_names(self) -> list[Name] | None:
        return names.sorted_names(self.shards.sum(_label_names)) if self.labelled else None

    def survey(self, shape: Shape) -> Survey:
        stride = -(-self.steps // _SURVEYED)
        sample = np.concatenate(self.shards.gather(_strided, stride))
        if stride == 1 or isinstance(shape.choice.kinds, Emission):
            return Survey(sample, shape, stride, self.shards)
        columns = self.columns(sample.shape[1])
        size = shape.modelled(columns)
        kinds = shape.choice.kinds_for(sample[:, :size], columns[:size])
        symbolic = [kind == "categorical" for kind in kinds] + [False] * (len(columns) - size)
        found = self.shards.sum(_landmarks, symbolic)
        marks = [
            list(own) if is_symbol or not own else [min(own), max(own)]
            for own, is_symbol in zip(found, symbolic, strict=True)
        ]
        more = np.full((max(map(len, marks)), len(columns)), None)
        for d, own in enumerate(marks):
            more[: len(own), d] = own
        return Survey(
            np.vstack([sample.astype(object), more]),
            replace(shape, choice=replace(shape.choice, kinds=kinds)),
            stride,
            self.shards,
        )

    def columns(self, width: int) -> tuple[Name, ...]:
        return self.source.columns if self.source else tuple(range(width))

    def blank(self, survey: Survey, states: int) -> Parameters:
        try:
            return survey.shape.blank(states, survey.values, self.columns(survey.values.shape[1]))
        except BadValue as error:
            survey.origin.gather(_raise_within, BadValue(error.step * survey.stride, error.cause, error.column))
            raise InputError(
                f"column {self.columns(survey.values.shape[1])[error.column or 0]!r}: {error.cause}"
            ) from None

    def observe(self, parameters: Parameters, states: tuple[Name, ...], skip_unknown: bool = False) -> "Observed":
        return Observed(
            self.shards.map(_encoded, parameters, states, skip_unknown, self.device), self.lengths, self.device
        )


def _digest(stretch: Stretch) -> bytes:
    digest = hashlib.sha256(stretch.data.lengths.tobytes())
    for steps in (stretch.data.steps, *([] if stretch.labels is None else [stretch.labels])):
        for part in np.array_split(steps, len(steps) // 1_000_000 + 1):
            digest.update(repr(part.tolist()).encode() if part.dtype == object else part.tobytes())
    return digest.digest()


def _label_names(stretch: Stretch) -> set[Name]:
    assert stretch.labels is not None
    with stretch.data.explaining():
        return set(names.factorize(stretch.labels, "label")[0])


def _strided(stretch: Stretch, stride: int) -> Array:
    return as_columns(stretch.data)[-stretch.first_step % stride :: stride]


def _landmarks(stretch: Stretch, symbolic: list[bool]) -> tuple[set[Any], ...]:
    found = list[set[Any]]()
    for d, (column, is_symbol) in enumerate(zip(as_columns(stretch.data).T, symbolic, strict=True)):
        try:
            if is_symbol:
                found.append(set(names.factorize(column, "symbol")[0]))
            else:
                x = as_floats(column[:, None])
                found.append({each for ends in (np.fmin, np.fmax) if not np.isnan(each := ends.reduce(x[:, 0]))})
        except BadValue as error:
            raise stretch.data.explain(BadValue(error.step, error.cause, d)) from None
    return tuple(found)


def _raise_within(stretch: Stretch, error: BadValue) -> None:
    if 0 <= (step := error.step - stretch.first_step) < len(stretch.data.steps):
        raise stretch.data.explain(BadValue(step, error.cause, error.column))


class _Shard(NamedTuple):
    stretch: Stretch
    observed: Observations


def _encoded(
    stretch: Stretch, parameters: Parameters, states: tuple[Name, ...], skip_unknown: bool, device: str
) -> _Shard:
    with stretch.data.explaining():
        labels = None if stretch.labels is None else names.encode(stretch.labels, states, "label")
    pinned = labels if labels is not None and (labels >= 0).any() else None
    return _Shard(stretch, observations_on(device).encode(stretch.data, parameters, skip_unknown, pinned))


def _call(shard: _Shard, method: str, *arguments: Any) -> Any:
    return getattr(shard.observed, method)(*arguments)


class Counts(NamedTuple):
    """Of steps."""

    filled: int  # with a value or a label
    labelled: int
    with_blanks: int
    lost: int  # with a value, and an input that is unknown
    carried: int  # blanks among the transitions' covariates


class Observed:
    """Encoded data, with the calls of `Observations` that a fit makes."""

    def __init__(self, shards: Shards[_Shard], lengths: Ints, device: str) -> None:
        self._shards, self.lengths, self._device = shards, lengths, device

    @cached_property
    def counts(self) -> Counts:
        return self._shards.sum(_counts)

    @property
    def filled_steps(self) -> int:
        return self.counts.filled

    def expect(self, parameters: Parameters) -> Sums:
        found: Sums = self._shards.sum(_call, "expect", parameters)
        return found

    def log_likelihood(self, parameters: Parameters) -> float:
        return float(self._shards.sum(_call, "log_likelihood", parameters))

    def tally(self, emissions: Emission) -> Sums:
        found: Sums = self._shards.sum(_call, "tally", emissions)
        return found

    def raise_impossible(self, parameters: Parameters) -> None:
        self._shards.gather(_raise_impossible, parameters)

    def take(self, steps: Ints, opens: Ints) -> Observations:
        """Some steps, brought here. A sequence opens wherever one did, and at each of the places `opens` among them."""
        parts = self._shards.gather(_taken, steps)
        x, labels = (np.concatenate([part[d] for part in parts]) for d in (0, 1))
        offsets = None if parts[0][2] is None else np.concatenate([part[2] for part in parts])
        lengths = np.diff(
            np.union1d(opens, np.flatnonzero(np.isin(steps, offsets_of(self.lengths)))), append=len(steps)
        )
        states, columns = parts[0][3:]
        return observations_on(self._device)(
            x, lengths.astype(np.int64), states, columns, labels if self.counts.labelled else None, offsets
        )

    def leading(self, kept: Ints) -> "Observed":
        """With only the first `kept` steps of each sequence."""
        return Observed(self._shards.map(_leading, kept), kept, self._device)

    def settings(self, smoothing: float, frozen: frozenset[str] = frozenset()) -> FitSettings:
        total = int(self.lengths.sum())
        sample = np.concatenate(
            [part[0] for part in self._shards.gather(_taken, np.arange(0, total, total // SORTED + 1))]
        )
        whole = None if len(sample) == total else lambda d: np.concatenate(self._shards.gather(_distinct, d))
        return FitSettings(resolution(sample, whole), frozen, smoothing, np.max(self._shards.gather(_reach), axis=0))


def _counts(shard: _Shard) -> Counts:
    observed, size = shard.observed, shard.observed.columns
    blank, labelled = np.isnan(observed.x), 0 if observed.labels is None else int((observed.labels >= 0).sum())
    lost = blank[:, size:].any(axis=1) & ~blank[:, :size].all(axis=1) if blank.shape[1] > size else np.zeros(0)
    carried = 0 if observed.offsets is None else np.isnan(as_covariates(as_columns(shard.stretch.data), size)).sum()
    return Counts(observed.filled_steps, labelled, int(blank.any()), int(lost.sum()), int(carried))


def _raise_impossible(shard: _Shard, parameters: Parameters) -> None:
    if not shard.observed.log_likelihood(parameters) > -np.inf:
        shard.observed.raise_impossible(parameters, shard.stretch.data)


def _taken(shard: _Shard, steps: Ints) -> tuple[Any, ...]:
    observed, own = shard.observed, steps - shard.stretch.first_step
    own = own[(own >= 0) & (own < len(observed.x))]
    labels = np.full(len(own), -1) if observed.labels is None else observed.labels[own]
    return (
        observed.x[own],
        labels,
        None if observed.offsets is None else observed.offsets[own],
        observed.states,
        observed.columns,
    )


def _leading(shard: _Shard, kept: Ints) -> _Shard:
    observed, first = shard.observed, shard.stretch.first_sequence
    own = kept[first : first + len(observed.lengths)]
    steps = np.arange(own.sum()) + np.repeat(observed.layout.offsets[:-1] - offsets_of(own)[:-1], own)
    labels = None if observed.labels is None else observed.labels[steps]
    offsets = None if observed.offsets is None else observed.offsets[steps]
    part = type(observed)(observed.x[steps], own, observed.states, observed.columns, labels, offsets)
    return _Shard(shard.stretch._replace(first_step=int(kept[:first].sum())), part)


def _distinct(shard: _Shard, column: int) -> Floats:
    return np.unique(shard.observed.x[:, column])


def _reach(shard: _Shard) -> Floats:
    return np.zeros(0) if shard.observed.offsets is None else np.abs(shard.observed.offsets).max(axis=0, initial=0)
