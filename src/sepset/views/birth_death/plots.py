"""The first states of a birth-death chain, as a state diagram."""

from sepset.models.chain.birth_death import BirthDeath
from sepset.views.colours import colours, tint
from sepset.views.drawing import Drawing

_MOST_STATES = 12


def plot(chain: BirthDeath, data: object) -> Drawing:
    """The states up to two past the last whose probabilities were given, and then an ellipsis. `data` is not used."""
    n_states = min(len(chain.up) + 2, _MOST_STATES)
    ellipsis = n_states  # It stands in the place of the next state.
    drawing = Drawing(f"A {chain.classification} chain", rankdir="LR")
    for state in range(n_states):
        drawing.node(state, str(state), shape="circle", fillcolor=tint(colours(1)[0]))
    drawing.node(ellipsis, "…", shape="plaintext")

    # The chain is cut one state further on, so that no row that is drawn is the changed one at the top.
    transitions = chain.truncated(ellipsis + 2).transitions[: ellipsis + 1, : ellipsis + 1]
    for source, target in zip(*transitions.nonzero(), strict=True):
        if source != ellipsis or target != ellipsis:
            drawing.edge(int(source), int(target), f"{transitions[source, target]:.3g}")
    return drawing
