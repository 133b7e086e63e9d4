"""A user's sequences of symbols, as numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Bools, Ints, offsets_of
from sepset.core.errors import BadValue, InputError
from sepset.core.names import Name
from sepset.core.sequences import SEVERAL, Sequences, refuse_nested

MISSING = -1


class CodedSequences(NamedTuple):
    """Sequences end to end, with each step as the index of its symbol."""

    symbols: tuple[Name, ...]
    codes: Ints  # (steps,): `MISSING` where a step is
    offsets: Ints  # (sequences + 1,): where each sequence starts in `codes`

    @property
    def lengths(self) -> Ints:
        """The steps in each sequence."""
        return np.diff(self.offsets)

    @property
    def first_steps(self) -> Ints:
        """Where each sequence that is not empty starts."""
        return self.offsets[:-1][self.lengths > 0]

    @property
    def last_steps(self) -> Ints:
        """Where the last step is, of each sequence that is not empty."""
        return self.offsets[1:][self.lengths > 0] - 1

    def transitions_seen(self) -> Bools:
        """(steps - 1,): whether each step and the next are in one sequence, and neither is missing."""
        seen: Bools = (self.codes[:-1] != MISSING) & (self.codes[1:] != MISSING)
        boundaries = self.offsets[(self.offsets > 0) & (self.offsets < len(self.codes))]
        seen[boundaries - 1] = False
        return seen

    def with_end(self, end: Name, absorbing: list[int]) -> "CodedSequences":
        """With `end` after each sequence that does not already close with it, or with an absorbing symbol."""
        symbols = self.symbols if end in self.symbols else (*self.symbols, end)
        end_code = symbols.index(end)
        unfinished = self.lengths > 0
        unfinished[unfinished] = ~np.isin(self.codes[self.last_steps], [*absorbing, end_code])
        codes = np.insert(self.codes, self.offsets[1:][unfinished], end_code)
        return CodedSequences(symbols, codes, offsets_of(self.lengths + unfinished))

    def with_start_marks(self) -> "CodedSequences":
        """With one more code, past those of the symbols, before each sequence."""
        codes = np.insert(self.codes, self.offsets[:-1], len(self.symbols))
        return CodedSequences(self.symbols, codes, offsets_of(self.lengths + 1))

    def until_absorbed(self, absorbing: list[int]) -> "CodedSequences":
        """Each sequence up to and with its first absorbing symbol."""
        absorbing_so_far = offsets_of(np.isin(self.codes, absorbing))
        at_sequence_start = np.repeat(absorbing_so_far[self.offsets[:-1]], self.lengths)
        return self._only(absorbing_so_far[:-1] == at_sequence_start)

    def from_first_seen(self) -> "CodedSequences":
        """Without the missing steps at the start of each sequence."""
        seen_so_far = offsets_of(self.codes != MISSING)
        at_sequence_start = np.repeat(seen_so_far[self.offsets[:-1]], self.lengths)
        return self._only(seen_so_far[1:] > at_sequence_start)

    def _only(self, kept: Bools) -> "CodedSequences":
        return CodedSequences(self.symbols, self.codes[kept], offsets_of(kept)[self.offsets])


def encode(data: Sequences, symbols: Sequence[Name] | None = None, *, skip_unknown: bool = False) -> CodedSequences:
    """One column of data as indices into `symbols`, which are by default those of the data, sorted.

    A step that is not among the symbols is an error, or with `skip_unknown` is missing.
    """
    refuse_nested(data)
    steps: Array = data.steps
    if steps.ndim > 1 and steps.shape[1] != 1:
        contents = f"the columns {list(data.columns)}" if data.columns else f"shape {steps.shape}. {SEVERAL}"
        raise InputError(f"a chain takes one column of states, but the data has {contents}")
    try:
        if symbols is None:
            symbols, codes = names.factorize(steps.reshape(-1), "state")
        else:
            codes = names.encode(steps.reshape(-1), symbols, "state", skip_unknown=skip_unknown)
    except BadValue as error:
        raise data.explain(error) from None
    return CodedSequences(tuple(symbols), codes, data.offsets)
