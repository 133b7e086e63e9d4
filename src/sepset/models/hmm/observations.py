"""A user's data, checked, encoded as floats and laid out for the trellis."""

from functools import cached_property
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, aligned, log_of
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.names import counted
from sepset.core.sequences import SEVERAL, Sequences, refuse_nested
from sepset.core.threads import parallel_map
from sepset.engines.lanes import LANES
from sepset.engines.trellis import Layout, Trellis, pack
from sepset.models.hmm.emissions.base import Emission


class Parameters(NamedTuple):
    """An HMM's numbers, with no names and no checks."""

    initial: Floats
    transitions: Floats
    emissions: Emission


def as_columns(data: Sequences) -> Array:
    """The steps as (steps, columns)."""
    refuse_nested(data)
    return data.steps[:, None] if data.steps.ndim == 1 else data.steps


class Observations:
    """`x` is (steps, D) with NaN for blanks. `labels`, if any, pin steps to states; -1 leaves a step free."""

    def __init__(self, x: Floats, lengths: Ints, states: int, labels: Ints | None = None) -> None:
        self.x, self.states, self.labels = x, states, labels
        self.layout = Layout(lengths, states)
        self._kept: list[Floats] | None = None

    @classmethod
    def encode(
        cls, data: Sequences, emissions: Emission, skip_unknown: bool = False, labels: Ints | None = None
    ) -> Self:
        values = as_columns(data)
        if not len(values):
            values = values.reshape(0, emissions.n_columns)
        if values.shape[1] != emissions.n_columns:
            found = f"shape {data.steps.shape}" if data.columns is None else f"the columns {list(data.columns)}"
            advice = f". {SEVERAL}" if data.columns is None and len(data) == 1 and data.steps.ndim > 1 else ""
            raise InputError(
                f"the model takes {counted(emissions.n_columns, 'column')}, but the data has {found}{advice}"
            )
        try:
            return cls(emissions.encode(values, skip_unknown), data.lengths, emissions.n_states, labels)
        except BadValue as error:
            raise data.explain(error) from None

    @cached_property
    def filled_steps(self) -> int:
        """The steps that hold at least one value or a label."""
        blank = np.isnan(self.x).all(axis=1)
        return len(self.x) - int((blank if self.labels is None else blank & (self.labels < 0)).sum())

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

    def trellis(self, parameters: Parameters) -> Trellis:
        def score(index: int, out: Floats) -> None:
            parameters.emissions.score_block(self.block(index), out)
            if self.labels is not None:
                pinned = self.indicators(self._label_column, index)
                out[pinned.any(axis=1, keepdims=True) & ~pinned] = -np.inf

        return Trellis(self.layout, log_of(parameters.initial), log_of(parameters.transitions), score)

    def raise_impossible(self, parameters: Parameters, data: Sequences) -> NoReturn:
        """Name the first step that no path can reach and emit."""
        step = int(np.argmax(~(self.trellis(parameters).log_filter()[1] > -np.inf)))
        values = as_columns(data)[step].tolist()
        what = f"emit {values[0] if len(values) == 1 else values!r}"
        if self.labels is not None and self.labels[step] >= 0:
            what += " and agree with its label"
        cause = f"at {data.place(step)}, no state that can be reached can {what}"
        raise ImpossibleEvidence(f"the model gives this data probability zero: {cause}")
