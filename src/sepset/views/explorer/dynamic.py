"""The page of a dynamic network: the likeliest values as text, and then each variable through time."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sepset.core.errors import SepsetError
from sepset.core.names import printable
from sepset.core.sequences import Sequences
from sepset.views.document import Log, number
from sepset.views.explorer.answers import MOST_CHARACTERS, Fact, answer_context, path_text
from sepset.views.explorer.dynamic_charts import VariableThroughTime
from sepset.views.explorer.dynamic_inputs import DynamicReader
from sepset.views.explorer.sequence_page import SequencePage
from sepset.views.explorer.series import time_at
from sepset.views.explorer.stepping import step_after, stepper, window

if TYPE_CHECKING:
    from sepset.models.dynamic.model import DynamicNet
    from sepset.models.dynamic.results import Path

_STRIDE = 100  # steps from one window to the next


class _Answer(NamedTuple):
    data: Sequences
    text: str
    facts: list[Fact]
    variables: list[VariableThroughTime]  # those with something to infer come first


class DynamicPage(SequencePage[Sequences, _Answer]):
    """Each variable is shown filtered, given the steps so far, and smoothed, given them all."""

    template = "dynamic.html"

    def __init__(self, model: "DynamicNet", data: object) -> None:
        super().__init__(DynamicReader(model), partial(_answer, model), data)

    def settings(self, form: Mapping[str, str]) -> list[tuple[str, object]]:
        """It has none."""
        return []

    def view(self, answer: _Answer, form: Mapping[str, str], is_new: bool) -> dict[str, Any]:
        """The answer, and the variables around the present step."""
        count = len(answer.data.steps)
        step = step_after(form, count, first=0, restarts=is_new)
        steps = window(step, count, _STRIDE)
        return stepper(step, count, _STRIDE) | {
            "answer": {"title": "The likeliest values, together", "facts": answer.facts},
            **answer_context(answer.text),
            "variables": [variable.chart(steps, step) for variable in answer.variables],
            "width": len(steps),
            "cursor": step - steps.start,
            "now": time_at(answer.data, step),
            "ends": [time_at(answer.data, end) or f"t = {end + 1}" for end in (steps[0], steps[-1])],
        }


def _answer(model: "DynamicNet", data: Sequences) -> _Answer:
    smoothed = model.smooth(data)
    filtered = model.filter(data)
    variables = [VariableThroughTime(variable, filtered, smoothed) for variable in range(len(model.variables))]
    is_density = not np.isnan(smoothed.observations.numbers).all()
    meaning = "The density of the observations" if is_density else "The observations"
    facts = [Fact(meaning, "P(O)", str(Log(smoothed.log_likelihood)))]
    unsettled = [variable for variable in variables if not variable.is_always_seen]
    settled = [variable for variable in variables if variable.is_always_seen]
    if not unsettled:
        return _Answer(data, "Every variable is observed at every step, so nothing is left to infer.", facts, settled)
    try:
        path = model.decode(data)
    except SepsetError as error:  # The distributions stand without it.
        return _Answer(data, f"They are not found: {printable(error)}.", facts, unsettled + settled)
    lines = [f"{variable.name}: {_values_text(path, variable.position)}" for variable in unsettled]
    has_numbers = any(not variable.states for variable in unsettled)
    if not has_numbers:  # Any one path of numbers has probability 0.
        facts[:0] = [
            Fact(
                "Conditional: these values, given the observations",
                "P(path | O)",
                str(Log(min(path.log_posterior, 0.0))),
            ),
            Fact("Joint: these values and the observations together", "P(path, O)", str(Log(path.log_score))),
        ]
    return _Answer(data, "\n".join(lines), facts, unsettled + settled)


def _values_text(path: "Path", variable: int) -> str:
    """A variable's values on the path; just one, if it has one for the whole sequence."""
    slices = path.model.slices
    steps = slice(None) if variable in slices.in_slice else slice(-1, None)
    states = [printable(state) for state in slices.variables.states[variable]]
    if states:
        return path_text(np.asarray(path.filled.codes[steps, variable]), states)
    numbers = path.filled.numbers[steps, slices.numeric.index(variable)]
    return ", ".join(map(number, numbers[:MOST_CHARACTERS].tolist()))
