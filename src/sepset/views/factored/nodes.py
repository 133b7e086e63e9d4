"""The label of one node in the drawing of a network or a field: its name, and its state or a bar chart.

A label is a table in Graphviz's HTML-like markup.
"""

from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import Name
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.variables import Variables
from sepset.views.colours import colours, tint
from sepset.views.drawing import markup

_UNKNOWN_COLOUR, _OBSERVED_COLOUR, _, _FORCED_COLOUR = colours(4)
_OTHERS_COLOUR = "#999999"
_TRACK_COLOUR = "#eeeeee"  # of the part of a bar that is not filled

_MAX_BARS = 16
_BARS_OF_MANY = 8  # for a variable that has more than _MAX_BARS states
_BAR_WIDTH = 60  # points
_NAME_LENGTH = 30  # characters
_BAR_NAME_LENGTH = 18


def node_label(
    variables: Variables, variable: int, evidence: Evidence, distribution: Floats | None, best_state: int | None
) -> str:
    """Return a node's label. It shows the known state if there is one, or else the best state or the distribution."""
    name = variables.names[variable]
    states = variables.states[variable]
    colour, remark = _colour_and_remark(variable, evidence)

    heading = f"<b>{markup(variables.labels.get(name, name), _NAME_LENGTH)}</b>"
    if remark:
        heading += f'<br/><font point-size="9">{remark}</font>'
    background = tint(colour, 0.55 if remark else 0.22)
    rows = [f'<tr><td colspan="3" bgcolor="{background}" cellpadding="3">{heading}</td></tr>']

    state = (evidence.observed | evidence.forced).get(variable, best_state)
    if state is not None:
        rows.append(f'<tr><td colspan="3" cellpadding="3">{markup(states[state], _NAME_LENGTH)}</td></tr>')
    elif distribution is not None:
        rows += _bars(states, distribution, colour)
    frame = f'border="1" cellborder="0" cellspacing="0" cellpadding="1" color="{colour}" bgcolor="white"'
    return f"<table {frame}>{''.join(rows)}</table>"


def _colour_and_remark(variable: int, evidence: Evidence) -> tuple[str, str]:
    if variable in evidence.forced:
        return _FORCED_COLOUR, "set"
    if variable in evidence.observed:
        return _OBSERVED_COLOUR, "observed"
    if variable in evidence.likelihoods:
        return _OBSERVED_COLOUR, "likelihood"
    return _UNKNOWN_COLOUR, ""


def _bars(states: Sequence[Name], probabilities: Floats, colour: str) -> list[str]:
    """Return a bar for each state; or of very many, one for each of the likeliest and one for the rest."""
    shown = np.arange(len(states))
    if len(states) > _MAX_BARS:
        shown = np.sort(np.argsort(-probabilities, kind="stable")[:_BARS_OF_MANY])
    bars = [
        _bar(markup(states[state], _BAR_NAME_LENGTH), float(probabilities[state]), colour) for state in shown.tolist()
    ]
    if len(shown) < len(states):
        rest = float(np.delete(probabilities, shown).sum())
        bars.append(_bar(f"<i>{len(states) - len(shown)} others</i>", rest, _OTHERS_COLOUR))
    return bars


def _bar(name: str, probability: float, colour: str) -> str:
    filled = round(probability * _BAR_WIDTH)
    cells = ""
    for width, cell_colour in ((filled, colour), (_BAR_WIDTH - filled, _TRACK_COLOUR)):
        if width:
            cells += f'<td width="{width}" height="9" fixedsize="true" bgcolor="{cell_colour}"></td>'
    return (
        f'<tr><td align="left"><font point-size="10"> {name} </font></td>'
        f'<td><table border="0" cellspacing="0" cellpadding="0" width="{_BAR_WIDTH}" height="9" fixedsize="true">'
        f"<tr>{cells}</tr></table></td>"
        f'<td align="right"><font point-size="10"> {_percentage(probability)}% </font></td></tr>'
    )


def _percentage(probability: float) -> str:
    """Return a percentage to one decimal place, which is 0 or 100 only if it is exactly so."""
    if 0 < probability < 0.0005:
        return "&lt;0.1"
    if 0.9995 <= probability < 1:
        return "&gt;99.9"
    return f"{100 * probability:.1f}"
