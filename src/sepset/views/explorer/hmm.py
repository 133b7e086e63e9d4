"""How the explorer reads an HMM's sequences, and what it answers: the best path, as `sepset decode` finds it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.names import counted, listed, printable
from sepset.core.sequences import Sequences, as_sequences
from sepset.formats.series.for_model import read_for
from sepset.formats.series.model_input import input_of
from sepset.formats.series.typed import as_typed, from_typed, one_sequence
from sepset.formats.tables.reader import Reading
from sepset.models.hmm.transitions.rates import rates_of
from sepset.views.document import Log, number
from sepset.views.explorer.answers import Answer, Caption, Fact, Piece, Pieces, path_text, stay_starts, worked_later
from sepset.views.explorer.inputs import MOST_CHARACTERS, Collection
from sepset.views.explorer.series import collection_in_file, collection_of, time_at, values_at
from sepset.views.explorer.trellis import TrellisPage
from sepset.views.explorer.trellis_grid import STRIDE
from sepset.views.explorer.visits import visits_as_typed, visits_from_typed

if TYPE_CHECKING:
    from sepset.models.hmm.model import HMM

_EXAMPLE_STEPS = 8
_PHASES = "A row such as i@2 is the second step of a stay in state i. Over those, the model is a plain HMM."


class HMMReader:
    """For an HMM in steps, with or without durations."""

    def __init__(self, model: "HMM") -> None:
        self._model = model
        self._columns = [*model.columns, *model.covariates]
        symbols = input_of(model).symbols
        if len(self._columns) > 1:
            self.hint = f"Type a step on each line: {listed(self._columns)}, with commas between. A blank is ?."
        elif symbols:
            self.hint = f"Type the steps with spaces between: each is one of {listed(symbols[0])}, or ? for a blank."
        else:
            self.hint = "Type a number for each step, with spaces between. A blank is ?."

    def example(self) -> str:
        """A few steps that are drawn from the model, unless that would take covariates."""
        if self._model.covariates:
            return ""
        drawn = self._draw()
        if drawn.steps.dtype.kind in "fO":
            cells = [_rounded(cell) for cell in drawn.steps.reshape(-1).tolist()]
            drawn.steps = np.array(cells, object).reshape(drawn.steps.shape)
        return self.as_text(drawn) or ""

    def _draw(self) -> Sequences:
        return as_sequences(self._model.sample(_EXAMPLE_STEPS, seed=0).values)

    def from_text(self, text: str) -> Collection[Sequences]:
        """One sequence."""
        return collection_of(one_sequence(from_typed(self._model, text)))

    def from_file(self, path: str) -> Collection[Sequences]:
        """The sequences in a file."""
        return collection_in_file(lambda selection: read_for(self._model, path, selection, Reading()))

    def from_data(self, data: object) -> Collection[Sequences]:
        """Whatever the model's own methods take."""
        return collection_of(as_sequences(data, self._model.source))

    def as_text(self, item: Sequences) -> str | None:
        """The steps, as `from_text` reads them."""
        return as_typed(item.steps) if item.steps.size <= MOST_CHARACTERS else None


class VisitsReader(HMMReader):
    """For an HMM in continuous time."""

    def __init__(self, model: "HMM") -> None:
        super().__init__(model)
        time = "its time" if model.unit is None else f"its time in {model.unit}"
        self.hint = f"Type a visit on each line: {time}, a colon, and then {listed(self._columns)}."

    def _draw(self) -> Sequences:
        gap = float(f"{rates_of(self._model.parameters.chain, 'this page').usual_gap:.1g}")
        return as_sequences(self._model.sample(times=[gap * visit for visit in range(_EXAMPLE_STEPS)], seed=0).values)

    def from_text(self, text: str) -> Collection[Sequences]:
        """One subject."""
        return collection_of(visits_from_typed(self._model, [line for line in text.splitlines() if line.strip()]))

    def as_text(self, item: Sequences) -> str | None:
        """The visits, as `from_text` reads them."""
        return visits_as_typed(self._model, item) if item.steps.size <= MOST_CHARACTERS else None


def hmm_page(model: "HMM", data: object) -> TrellisPage[Sequences]:
    """The page of an HMM of any sort."""
    reader = HMMReader(model) if model.rates is None else VisitsReader(model)
    return TrellisPage(reader, partial(_answer, model), data)


def _rounded(cell: object) -> object:
    return number(cell) if isinstance(cell, float) and np.isfinite(cell) else cell


def _answer(model: "HMM", data: Sequences) -> Answer:
    decoded = model.decode(data)
    path = decoded.indices
    states = [printable(state) for state in model.states]
    facts = [
        Fact("Conditional: this path, given the observations", "P(path | O)", str(Log(decoded.log_posterior))),
        Fact("Joint: this path and the observations together", "P(path, O)", str(Log(decoded.log_score))),
        Fact("The observations, by any path", "P(O)", str(Log(model.log_likelihood(data)))),
    ]
    notes = []
    if len(input_of(model).symbols) < len(model.columns):
        notes.append("Where O has real numbers, P(path, O) and P(O) are densities, and may be over 1.")
    elif model.exact:
        notes.append("Where O has the time of entering an exact state, P(path, O) and P(O) are densities.")
    if model.rates is not None:
        notes.append("The path has the state at each visit. Between two visits, it may have been in others.")
    pieces = []
    if model.durations is not None or len(path) > STRIDE + 1:
        unit = "step" if model.rates is None else "visit"
        pieces.append(_stays(data, path, states, unit))
    return Answer(
        title="The best path",
        text=path_text(path, states),
        facts=facts,
        pieces=pieces,
        states=states,
        path=path,
        posteriors=decoded.distributions(),
        caption=lambda step: Caption(values_at(data, step), time_at(data, step)),
        work_out=worked_later(partial(model.named_trellis, data)),
        notes=notes,
        working_note="" if model.durations is None else _PHASES,
    )


def _stays(data: Sequences, path: Ints, states: list[str], unit: str) -> Pieces:
    starts = stay_starts(path)
    lengths = np.diff(starts, append=len(path))

    def stay(index: int) -> Piece:
        first = int(starts[index])
        when = time_at(data, first) or f"t = {first + 1}"
        return Piece(first, states[path[first]], remark=f"{counted(int(lengths[index]), unit)} from {when}")

    return Pieces("Its stays", starts, stay)
