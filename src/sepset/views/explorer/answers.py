"""What a model makes of one sequence, in the form that its page shows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.names import counted
from sepset.models.named_trellis import NamedTrellis
from sepset.views.explain.working import TrellisWorking

MOST_CHARACTERS = 200_000  # of an answer's text
_STEPS_SPELT_OUT = 60  # A longer path is written by its stays.
_MOST_KEPT_WHOLE = 20_000  # characters of an answer; a longer one would take too many elements
_ARROW = " → "


class Piece(NamedTuple):
    """A part of the answer: a word, an entity or a stay."""

    step: int  # its first
    text: str
    label: str = ""
    remark: str = ""  # its probability, or its length


class Pieces(NamedTuple):
    """Pieces in order. There may be very many, so each is made when it is shown."""

    title: str
    starts: Ints
    at: Callable[[int], Piece]

    @classmethod
    def of(cls, title: str, pieces: Sequence[Piece]) -> "Pieces":
        """From pieces that are made already."""
        return cls(title, np.array([piece.step for piece in pieces], np.int64), pieces.__getitem__)


class Fact(NamedTuple):
    """A number about the whole sequence."""

    meaning: str
    symbol: str
    value: str


class Caption(NamedTuple):
    """What stands over a step."""

    values: Sequence[str]
    time: str = ""


@dataclass(frozen=True, eq=False)
class Answer:
    """The answer as text, and what the trellis under it is drawn from."""

    title: str
    text: str
    facts: Sequence[Fact]
    pieces: Sequence[Pieces]
    states: Sequence[str]
    path: Ints  # (T,)
    posteriors: Floats  # (T, K)
    caption: Callable[[int], Caption]
    work_out: Callable[[], TrellisWorking]  # It may have other states, or raise `TooLarge`.
    notes: Sequence[str] = ()
    working_note: str = ""  # on the recursions, if their rows are not the `states`
    covers_others: bool = False  # whether the text is also of other sequences, which were typed with this one

    @cached_property
    def working(self) -> TrellisWorking:
        """The recursions."""
        return self.work_out()


def worked_later(trellis: Callable[[], NamedTrellis]) -> Callable[[], TrellisWorking]:
    """An `Answer.work_out` that costs nothing until it is called."""
    return lambda: TrellisWorking(trellis())


def stay_starts(path: Ints) -> Ints:
    """The first step of each stay in a state."""
    return np.append(0, np.flatnonzero(np.diff(path)) + 1)


def path_text(path: Ints, states: Sequence[str]) -> str:
    """A path's states, step by step; or if it is long, each stay with its length."""
    separator = _ARROW if any(" " in state or "," in state for state in states) else ", "
    if len(path) <= _STEPS_SPELT_OUT:
        return separator.join(states[state] for state in path.tolist())
    starts = stay_starts(path)
    lengths = np.diff(starts, append=len(path))
    stays = zip(path[starts[:MOST_CHARACTERS]].tolist(), lengths.tolist(), strict=False)
    return separator.join(f"{states[state]} for {counted(length, 'step')}" for state, length in stays)


def answer_context(text: str) -> dict[str, object]:
    """An answer's text for the template, and the same in parts that no line should break in, each with its spacing."""
    text = _within_limit(text)
    if len(text) > _MOST_KEPT_WHOLE:
        return {"answer_text": text}
    # Where arrows part the states, their names may have spaces.
    part = r"(\S.*?(?: →|$))(\s*)" if _ARROW in text else r"(\S+)(\s*)"
    return {"answer_text": text, "answer_parts": re.findall(part, text, re.MULTILINE)}


def _within_limit(text: str) -> str:
    if len(text) <= MOST_CHARACTERS:
        return text
    whole_words, _, _ = text[:MOST_CHARACTERS].rpartition(" ")
    return f"{whole_words} … (The page holds no more; sepset decode prints it all.)"
