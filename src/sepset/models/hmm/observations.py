"""A user's data, checked, encoded as floats and laid out for the trellis."""

from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, aligned, log_of
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError, needs_extra
from sepset.core.jit.lanes import LANES
from sepset.core.names import choose, counted
from sepset.core.sequences import SEVERAL, Sequences, refuse_nested
from sepset.core.threads import parallel_map
from sepset.distributions.backends import lane_kernels
from sepset.distributions.base import Emission, as_floats
from sepset.engines.trellis import Layout, Trellis, pack, unpack
from sepset.engines.trellis.lattice import Lattice
from sepset.engines.trellis.varying import Varying
from sepset.models.hmm.effects import curvature
from sepset.models.hmm.parameters import Parameters


class Sums(NamedTuple):
    """What an E-step gives. Those of two shards add up."""

    log_likelihood: float
    first: Floats  # (K,): gamma at the first steps
    pairs: Floats  # (K, K): xi
    statistics: Floats  # the emission's
    curvature: Any = 0.0  # for transitions that depend on covariates


def as_columns(data: Sequences) -> Array:
    """The steps as (steps, columns)."""
    refuse_nested(data)
    return data.steps[:, None] if data.steps.ndim == 1 else data.steps


def as_covariates(values: Array, first: int) -> Floats:
    """The columns from `first` on, as numbers."""
    try:
        return as_floats(values[:, first:])
    except BadValue as error:
        cause = f"{error.cause}. A covariate is a number, so code a group as 0 or 1"
        raise BadValue(error.step, cause, first + (error.column or 0)) from None


class Observations:
    """`x` is what the emission reads, with NaN for blanks; its first `columns` are modelled. `labels`, if any, pin
    steps to states, and -1 leaves a step free. `offsets` are the transitions' covariates, less their centre."""

    def __init__(
        self,
        x: Floats,
        lengths: Ints,
        states: int,
        columns: int,
        labels: Ints | None = None,
        offsets: Floats | None = None,
    ) -> None:
        self.x, self.lengths, self.states, self.columns, self.labels, self.offsets = (
            x,
            lengths,
            states,
            columns,
            labels,
            offsets,
        )
        self.layout = Layout(lengths, states)
        self.starts = self.layout.offsets[:-1][lengths > 0]
        self._kept: list[Floats] | None = None

    @classmethod
    def encode(
        cls, data: Sequences, parameters: Parameters, skip_unknown: bool = False, labels: Ints | None = None
    ) -> Self:
        values, emissions = as_columns(data), parameters.emissions
        size, width = emissions.n_columns, emissions.n_columns + parameters.n_covariates
        if not len(values):
            values = values.reshape(0, width)
        if values.shape[1] != width:
            found = f"shape {data.steps.shape}" if data.columns is None else f"the columns {list(data.columns)}"
            advice = f". {SEVERAL}" if data.columns is None and len(data) == 1 and data.steps.ndim > 1 else ""
            more = f" and then {counted(width - size, 'covariate')}" if width > size else ""
            raise InputError(f"the model takes {counted(size, 'column')}{more}, but the data has {found}{advice}")
        try:
            x, covariates = emissions.encode(values[:, :size], skip_unknown), as_covariates(values, size)
        except BadValue as error:
            raise data.explain(error) from None
        if emissions.width > size:
            check_memory(16 * len(x) * emissions.width, "the data with its lags", MAX_RESULT)
            age = (np.arange(len(x)) - np.repeat(data.offsets[:-1], data.lengths))[:, None]
            earlier = (np.where(age < lag, np.nan, np.roll(x, lag, axis=0)) for lag in range(1, emissions.lags + 1))
            x = np.ascontiguousarray(np.hstack([x, covariates[:, : emissions.n_covariates], *earlier]))
        offsets = (
            parameters.effects.offsets(covariates, data.offsets[:-1][data.lengths > 0]) if parameters.effects else None
        )
        return cls(x, data.lengths, emissions.n_states, size, labels, offsets)

    def pinned(self, labels: Ints | None) -> Self:
        return type(self)(self.x, self.lengths, self.states, self.columns, labels, self.offsets)

    def with_values(self, x: Floats) -> Self:
        return type(self)(x, self.lengths, self.states, self.columns, self.labels, self.offsets)

    @cached_property
    def filled_steps(self) -> int:
        """The steps that hold at least one value or a label."""
        blank = np.isnan(self.x[:, : self.columns]).all(axis=1)
        return len(self.x) - int((blank if self.labels is None else blank & (self.labels < 0)).sum())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}

    def keep_blocks(self) -> None:
        """Pack all blocks once, for a caller that will pass over them many times."""
        if self._kept is None:
            self._kept = parallel_map(self.block, range(len(self.layout.blocks)))

    def block(self, index: int) -> Floats:
        return self._packed(self.x, index) if self._kept is None else self._kept[index]

    def _packed(self, values: Floats, index: int) -> Floats:
        block = self.layout.blocks[index]
        packed = aligned(block.rows * values.shape[1] * LANES).reshape(block.rows, -1, LANES)
        pack(values, block, packed)
        return packed

    def indicators(self, states: Floats, index: int) -> Any:
        """For flat (steps, 1) `states`, whether each step of a block is in each state: (rows, K, LANES)."""
        return self._packed(states, index) == np.arange(self.states)[:, None]

    @cached_property
    def _label_column(self) -> Floats:
        return np.asarray(self.labels, np.float64)[:, None]

    def _score(self, parameters: Parameters, index: int, out: Floats) -> None:
        lane_kernels(parameters.emissions).score(self.block(index), out)
        if self.labels is not None:
            pinned = self.indicators(self._label_column, index)
            out[pinned.any(axis=1, keepdims=True) & ~pinned] = -np.inf

    def scores(self, parameters: Parameters) -> Floats:
        """log p(x_t | state), flat: (steps, K)."""
        check_memory(24 * len(self.x) * self.states, "a score for each step and state", MAX_RESULT)
        scores = np.empty((len(self.x), self.states))

        def fill(index: int) -> None:
            self._score(parameters, index, packed := np.empty((self.layout.blocks[index].rows, self.states, LANES)))
            unpack(packed, self.layout.blocks[index], scores)

        parallel_map(fill, range(len(self.layout.blocks)))
        return scores

    def log_moves(self, parameters: Parameters) -> Floats:
        """(K, K); or with covariates, (steps, K, K) for the move into each step."""
        if parameters.effects is None or self.offsets is None:
            return log_of(parameters.transitions)
        return parameters.effects.log_moves(parameters.transitions, self.offsets)

    def lattice(self, parameters: Parameters) -> Lattice:
        (scores := self.scores(parameters))[self.starts] += log_of(parameters.initial)
        return Lattice(self.layout, scores, self.log_moves(parameters))

    def trellis(self, parameters: Parameters) -> Trellis | Varying:
        return self._plain_trellis(parameters) if parameters.effects is None else Varying(self.lattice(parameters))

    def _plain_trellis(self, parameters: Parameters) -> Trellis:
        start, moves = log_of(parameters.initial), log_of(parameters.transitions)
        return Trellis(self.layout, start, moves, lambda index, out: self._score(parameters, index, out))

    def log_likelihood(self, parameters: Parameters) -> float:
        return float(self.trellis(parameters).log_partition().sum())

    def expect(self, parameters: Parameters) -> Sums:
        """The E-step."""
        self.keep_blocks()

        def add(index: int, gamma: Floats, total: Floats) -> None:
            lane_kernels(parameters.emissions).add_statistics(self.block(index), gamma, total)

        if self.offsets is None:
            found = self._plain_trellis(parameters).expectations(parameters.emissions.statistics_shape(), add)
            return Sums(float(found.log_z.sum()), found.first, found.pairs, found.statistics)
        log_z, gamma, xi = Varying(lattice := self.lattice(parameters)).expectations()
        total = np.zeros(parameters.emissions.statistics_shape())
        for index in range(len(self.layout.blocks) if log_z.sum() > -np.inf else 0):
            add(index, np.nan_to_num(self._packed(gamma, index)), total)
        bends = curvature(lattice.moves, self.offsets, xi)
        return Sums(float(log_z.sum()), gamma[self.starts].sum(axis=0), xi.sum(axis=0), total, bends)

    def tally(self, emissions: Emission) -> Sums:
        """What the E-step would give if each step's label were certain. One of -1 is skipped. Cost: O(steps K)."""
        assert self.labels is not None
        states, count, total = self.labels, self.states, np.zeros(emissions.statistics_shape())
        for index in range(len(self.layout.blocks)):
            lane_kernels(emissions).add_statistics(
                self.block(index), self.indicators(self._label_column, index).astype(float), total
            )
        first, linked = states[self.starts], (states[:-1] >= 0) & (states[1:] >= 0)
        linked[self.starts[1:] - 1] = False
        pairs = np.bincount((states[:-1] * count + states[1:])[linked], minlength=count * count).reshape(count, count)
        return Sums(0.0, np.bincount(first[first >= 0], minlength=count).astype(float), pairs.astype(float), total)

    def predicted(self, parameters: Parameters, filtered: Floats) -> Floats:
        """P(state | the steps before), from the filtered laws."""
        moves = np.exp(self.log_moves(parameters))
        laws = np.einsum("ti,tij->tj" if moves.ndim == 3 else "ti,ij->tj", np.roll(filtered, 1, axis=0), moves)
        laws[self.starts] = parameters.initial
        return np.asarray(laws)

    def raise_impossible(self, parameters: Parameters, data: Sequences) -> NoReturn:
        """Name the first step that no path can reach and emit."""
        step = int(np.argmax(~(Observations.trellis(self, parameters).log_filter()[1] > -np.inf)))
        values = as_columns(data)[step, : self.columns].tolist()
        what = f"emit {values[0] if len(values) == 1 else values!r}"
        if self.labels is not None and self.labels[step] >= 0:
            what += " and agree with its label"
        cause = f"at {data.place(step)}, no state that can be reached can {what}"
        raise ImpossibleEvidence(f"the model gives this data probability zero: {cause}")


def observations_on(device: str) -> type[Observations]:
    if choose(device, ("cpu", "cuda"), "device") == "cpu":
        return Observations
    with needs_extra("cuda", "the card", "numba_cuda"):
        from sepset.engines.trellis.gpu.device import require_gpu
        from sepset.models.hmm.on_card import CardObservations
    require_gpu()
    return CardObservations
