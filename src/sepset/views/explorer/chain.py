"""A chain's diagram, with its distribution after as many steps as a slider says."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sepset.core.errors import TooLarge
from sepset.core.names import printable
from sepset.models.chain.model import MarkovChain
from sepset.views.explorer.layout import lay_out
from sepset.views.explorer.pages import percent, whole

MOST_STATES = 60
_MOST_STEPS = 100
_MOST_TRANSITIONS = 120
_BOX_SIZE = (132, 56)  # pixels, as in the style sheet


class _StateBox(NamedTuple):
    """What the template shows of one state. Lengths are percentages of the box's width."""

    name: str
    corner: tuple[int, int]
    bar_length: str
    probability: str
    tick_position: str
    long_run_share: str


class ChainPage:
    """The explorer's page for a Markov chain."""

    template = "chain.html"

    def __init__(self, chain: MarkovChain) -> None:
        if len(chain.states) > MOST_STATES:
            raise TooLarge(f"the page takes a chain of up to {MOST_STATES} states; use `sepset forecast`")
        self._chain = chain
        edges = _likeliest_edges(chain)
        self._layout = lay_out([_BOX_SIZE] * len(chain.states), edges, directed=True)
        self._left_out = chain.structure.rows.nnz - len(edges)

    def context(self, form: Mapping[str, str], upload: object) -> dict[str, Any]:
        """What the template shows, for the start and the steps that the form gives."""
        chain = self._chain
        start_names = [printable(state) for state in chain.states]
        default_choice = 0
        if chain.initial is not None:
            default_choice = len(start_names)
            start_names.append("the initial distribution")
        steps = whole(form, "steps", 0, _MOST_STEPS)
        choice = whole(form, "start", default_choice, len(start_names) - 1)
        start = chain.states[choice] if choice < len(chain.states) else chain.initial

        probabilities = chain.distribution(steps, start).tolist()
        long_run_shares = chain.limit(start, average=True).tolist()
        boxes = []
        for position, state in enumerate(chain.states):
            box = _StateBox(
                name=printable(state),
                corner=self._layout.corners[position],
                bar_length=f"{100 * probabilities[position]:.1f}",
                probability=percent(probabilities[position]),
                tick_position=f"{100 * long_run_shares[position]:.1f}",
                long_run_share=percent(long_run_shares[position]),
            )
            boxes.append(box)
        return {
            "layout": self._layout,
            "boxes": boxes,
            "start_names": start_names,
            "start": choice,
            "steps": steps,
            "most_steps": _MOST_STEPS,
            "left_out": self._left_out,
        }


def _likeliest_edges(chain: MarkovChain) -> list[tuple[int, int, dict[str, Any]]]:
    """The transitions to draw, each with its settings for Graphviz, in the order of the matrix."""
    entries = chain.structure.rows.tocoo()
    places = zip(entries.row.tolist(), entries.col.tolist(), strict=True)
    probability_at = dict(zip(places, entries.data.tolist(), strict=True))
    by_probability = sorted(probability_at, key=lambda place: (probability_at[place], place), reverse=True)
    edges = []
    for source, target in sorted(by_probability[:_MOST_TRANSITIONS]):
        probability = probability_at[source, target]
        settings = {"label": f" {probability:.3g} ", "penwidth": 0.7 + 2 * probability, "minlen": 2}
        edges.append((source, target, settings))
    return edges
