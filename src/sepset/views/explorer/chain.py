"""A chain's diagram, with its law after as many steps as a slider says."""

from typing import Any

from sepset.core.errors import TooLarge
from sepset.models.chain.model import MarkovChain
from sepset.views.explorer.layout import lay_out
from sepset.views.explorer.pages import percent, shown, whole

MOST_STATES = 60
_STEPS, _MOVES = 100, 120
_SIZE = 132, 56


class ChainPage:
    template = "chain.html"

    def __init__(self, chain: MarkovChain) -> None:
        if len(chain.states) > MOST_STATES:
            raise TooLarge(f"the page takes a chain of up to {MOST_STATES} states; use `sepset forecast`")
        moves = chain._chain.rows.tocoo()
        kept = sorted(zip(moves.data.tolist(), moves.row.tolist(), moves.col.tolist(), strict=True), reverse=True)[
            :_MOVES
        ]
        edges = [
            (i, j, {"label": f" {p:.3g} ", "penwidth": 0.7 + 2 * p, "minlen": 2})
            for p, i, j in sorted(kept, key=lambda move: move[1:])
        ]
        self._chain, self._layout = chain.as_first_order(), lay_out([_SIZE] * len(chain.states), edges, True)
        self._left_out = moves.nnz - len(kept)

    def context(self, form: Any, upload: Any) -> dict[str, Any]:
        chain, size = self._chain, len(self._chain.states)
        steps, start = (
            whole(form, "steps", 0, _STEPS),
            whole(form, "start", size * (chain.initial is not None), size - (chain.initial is None)),
        )
        law = chain.distribution(steps, None if start == size else chain.states[start]).tolist()
        limit = chain.limit(chain.initial if start == size else chain.states[start], average=True).tolist()
        parts = zip(chain.states, self._layout.corners, law, limit, strict=True)
        return {
            "layout": self._layout,
            "nodes": [
                (shown(name), corner, f"{100 * p:.1f}", percent(p), f"{100 * end:.1f}", percent(end))
                for name, corner, p, end in parts
            ],
            "starts": [*map(shown, chain.states), *["the initial law"] * (chain.initial is not None)],
            "start": start,
            "steps": steps,
            "most": _STEPS,
            "left_out": self._left_out,
        }
