"""Where each of several sequences lies in arrays that hold them end to end."""

import numpy as np

from sepset.core.arrays import Floats, Ints, offsets_of
from sepset.engines.trellis.layout import Layout


class SequenceBatch:
    """Sequences of the given lengths, some of which may be 0, over so many states.

    A learner keeps one for as long as it keeps its data, so that the layout is worked out once.
    """

    def __init__(self, lengths: Ints, states: int) -> None:
        self.lengths = lengths
        self.states = states
        self.offsets = offsets_of(lengths)  # each sequence's first step, and then the number of steps
        self.steps: int = self.offsets.item(-1)
        self._layout: Layout | None = None

    @property
    def first_steps(self) -> Ints:
        """The first step of each sequence that has any."""
        return self.offsets[:-1][self.lengths > 0]

    @property
    def last_steps(self) -> Ints:
        """The last step of each sequence that has any."""
        return self.offsets[1:][self.lengths > 0] - 1

    def totals(self, by_step: Floats) -> Floats:
        """The sum over each sequence of values that have the steps along their last axis."""
        if len(self.lengths) == 1:
            return np.asarray(np.add.reduce(by_step, axis=-1, keepdims=True))
        totals = np.zeros((*by_step.shape[:-1], len(self.lengths)))
        totals[..., self.lengths > 0] = np.add.reduceat(by_step, self.first_steps, axis=-1)
        return totals

    @property
    def layout(self) -> Layout:
        """How the sequences lie side by side in the vector lanes."""
        if self._layout is None:
            self._layout = Layout(self.lengths, self.states)
        return self._layout
