"""The first states of a birth-death chain."""

from typing import Any

from sepset.models.chain.birth_death import BirthDeath
from sepset.views.colours import colours, tint
from sepset.views.drawing import Drawing


def plot(chain: BirthDeath, data: Any) -> Drawing:
    count = min(len(chain.up) + 2, 12)
    drawing, moves = Drawing(f"A {chain.classification} chain", rankdir="LR"), chain.truncated(count + 2).transitions
    for state in range(count):
        drawing.node(state, str(state), shape="circle", fillcolor=tint(colours(1)[0]))
    drawing.node(count, "…", shape="plaintext")
    for source, target in zip(*moves[: count + 1, : count + 1].nonzero(), strict=True):
        if min(source, target) < count:
            drawing.edge(int(source), int(target), f"{moves[source, target]:.3g}")
    return drawing
