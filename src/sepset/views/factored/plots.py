"""A model's graph, with a bar chart of the posterior in each node and the evidence marked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError, TooLarge
from sepset.core.names import Name
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.model import FactorModel
from sepset.models.factored.results import Answer, Assignment, Joint, Marginals
from sepset.models.mrf.grid import Grid
from sepset.views.colours import colours, tint
from sepset.views.drawing import Drawing, markup
from sepset.views.factored.summary import given

MOST_NODES = 150
_DRAWN_PIXELS = 25
_STATES = 8  # bars for a variable that has too many states to show them all
_ALL_STATES = 16
_BAR = 60  # points
FREE, OBSERVED, _, FORCED = colours(4)


def plot(answer: Answer, data: Any) -> Any:
    if isinstance(answer.model, Grid) and len(answer.model.variables) > _DRAWN_PIXELS:
        from sepset.views.factored import images

        return images.plot(answer, answer.model)
    title = ("The likeliest states" if isinstance(answer, Assignment) else "Probabilities") + given(answer)
    return draw(
        answer.model,
        title + f" (approximate{', NOT converged' * (not answer.converged)})" * (not answer.exact),
        answer.evidence,
        answer,
    )


def _law(answer: Answer | None, v: int) -> Floats | None:
    if isinstance(answer, Marginals) and v in answer.asked:
        return answer.vector(answer.model.variables.names[v])
    if isinstance(answer, Joint) and v in answer.asked:
        table = np.moveaxis(answer.probabilities, answer.asked.index(v), 0)
        return np.asarray(table.reshape(len(table), -1).sum(axis=1))
    return None


def plot_model(model: FactorModel, evidence: Any) -> Any:
    """With each variable's marginal, unless that is too much work."""
    if evidence is not None and not hasattr(evidence, "items"):
        raise InputError("to plot a network or a field, give evidence as a dict, or nothing")
    if isinstance(model, Grid) and len(model.variables) > _DRAWN_PIXELS:
        return plot(Answer(model, model.resolve_evidence(evidence, None, None), ()), None)
    try:
        return plot(model.marginals(evidence=evidence, max_memory=1e9), None)
    except TooLarge:
        return draw(model, "", model.resolve_evidence(evidence, None, None), None)


def _neighbourhood(edges: Sequence[Sequence[int]], seeds: Sequence[int]) -> dict[int, None]:
    shown = dict.fromkeys(seeds[:MOST_NODES])
    while len(shown) < MOST_NODES:
        near = [v for edge in edges if (edge[0] in shown) != (edge[1] in shown) for v in edge if v not in shown]
        if not near:
            break
        shown |= dict.fromkeys(list(dict.fromkeys(near))[: MOST_NODES - len(shown)])
    return shown


def draw(model: FactorModel, title: str, evidence: Evidence, answer: Answer | None) -> Drawing:
    asked = () if answer is None else answer.asked
    size, edges, directed = len(model.variables), model.edge_positions(), model.kind == "bayesnet"
    shown: Any = range(size)
    lines = [markup(title, 110)] if title else []
    if size > MOST_NODES:
        shown = _neighbourhood(
            edges, [*(asked if len(asked) < MOST_NODES else ()), *list(evidence.observed)[:10]] or [0]
        )
        lines.append(f"Shown: {len(shown)} of {size:,} variables")
    if getattr(getattr(model, "learned", None), "undirected", None):
        lines.append('<font point-size="11">The data cannot tell the direction of a line with no arrow</font>')
    drawing = Drawing(
        "<br/>".join(lines),
        directed,
        "dot" if directed else "neato",
        **({} if directed else {"mode": "sgd", "overlap": "scale", "splines": "true", "sep": "+14"}),
        nodesep="0.25",
        ranksep="0.4",
        fontsize="14",
    )
    for v in shown:
        choice = int(answer.indices[v]) if isinstance(answer, Assignment) and v in asked else None
        drawing.node(v, _node(model, v, evidence, _law(answer, v), choice), shape="plain", style="")
    for source, target in edges:
        if source in shown and target in shown:
            cut = {"style": "dotted", "color": "#bbbbbb"} if target in evidence.forced else {}
            drawing.edge(source, target, **_learned_style(model, source, target) | cut)
    return drawing


def _learned_style(model: FactorModel, source: int, target: int) -> dict[str, Any]:
    learned, edge = getattr(model, "learned", None), model.names_at([source, target])
    style: dict[str, Any] = {"dir": "none"} if learned and edge in learned.undirected else {}
    if learned and learned.recipe.bootstrap:
        strength = learned.strength(*edge)
        style |= {"label": f" {strength:.0%}", "penwidth": 0.4 + 2.2 * strength**2}
    return style


def _node(model: FactorModel, v: int, evidence: Evidence, law: Floats | None, choice: int | None) -> str:
    name, states = model.variables.names[v], model.variables.states[v]
    known = evidence.observed.get(v, evidence.forced.get(v))
    colour = FORCED if v in evidence.forced else OBSERVED if known is not None or v in evidence.likelihoods else FREE
    mark = (
        "set"
        if v in evidence.forced
        else "observed"
        if known is not None
        else "likelihood"
        if colour == OBSERVED
        else ""
    )
    heading = f"<b>{markup(model.variables.labels.get(name, name), 30)}</b>" + (
        f'<br/><font point-size="9">{mark}</font>' if mark else ""
    )
    rows = [f'<tr><td colspan="3" bgcolor="{tint(colour, 0.55 if mark else 0.22)}" cellpadding="3">{heading}</td></tr>']
    if (state := choice if known is None else known) is not None:
        rows.append(f'<tr><td colspan="3" cellpadding="3">{markup(states[state], 30)}</td></tr>')
    elif law is not None:
        rows += _bars(states, law, colour)
    frame = f'border="1" cellborder="0" cellspacing="0" cellpadding="1" color="{colour}" bgcolor="white"'
    return f"<table {frame}>{''.join(rows)}</table>"


def _bars(states: Sequence[Name], probabilities: Floats, colour: str) -> list[str]:
    """A bar for each state; or of very many, one for each of the likeliest and one for the rest."""
    shown = np.arange(len(states))
    if len(states) > _ALL_STATES:
        shown = np.sort(np.argsort(-probabilities, kind="stable")[:_STATES])
    bars = [_bar(markup(states[state], 18), float(probabilities[state]), colour) for state in shown.tolist()]
    if len(shown) < len(states):
        rest = float(np.delete(probabilities, shown).sum())
        bars.append(_bar(f"<i>{len(states) - len(shown)} others</i>", rest, "#999999"))
    return bars


def _bar(name: str, share: float, colour: str) -> str:
    width = round(share * _BAR)
    parts = [(width, colour), (_BAR - width, "#eeeeee")]
    cells = "".join(f'<td width="{w}" height="9" fixedsize="true" bgcolor="{c}"></td>' for w, c in parts if w)
    percent = "&lt;0.1" if 0 < share < 0.0005 else "&gt;99.9" if 0.9995 <= share < 1 else f"{100 * share:.1f}"
    return (
        f'<tr><td align="left"><font point-size="10"> {name} </font></td>'
        f'<td><table border="0" cellspacing="0" cellpadding="0" width="{_BAR}" height="9" fixedsize="true">'
        f"<tr>{cells}</tr></table></td>"
        f'<td align="right"><font point-size="10"> {percent}% </font></td></tr>'
    )
