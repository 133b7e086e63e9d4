"""Panels for a model with too many states to tell apart by colour. States are placed by their numbers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sepset.core.arrays import Array, Floats, Ints
from sepset.distributions.marginal import Marginal
from sepset.models.hmm.model import HMM

_MOST_COLOURED = 60
_MOST_DOTS = 50_000
_BAND = (0.05, 0.5, 0.95)  # the lower end, the middle and the upper end
_INK = "#33415c"
_SHADE = "#aac7e2"


def has_many_states(model: HMM) -> bool:
    """Whether a picture should use these panels."""
    return len(model.states) > _MOST_COLOURED


def draw_links(panel: Axes, model: HMM) -> None:
    """A dot for each possible transition, or for a seeded sample of very many, shaded by its probability."""
    links, probabilities = model.parameters.chain.moves()
    shown = np.flatnonzero(probabilities)
    if len(shown) > _MOST_DOTS:
        shown = np.random.default_rng(0).choice(shown, _MOST_DOTS, replace=False)
    shown = shown[np.argsort(probabilities[shown], kind="stable")]  # The likeliest are drawn on top.
    size = max((200 / links.states) ** 2, 2.0)
    dots = panel.scatter(
        links.targets[shown], links.sources[shown], size, probabilities[shown], marker="s", lw=0, rasterized=True
    )
    dots.set_clim(0, 1)
    panel.figure.colorbar(dots, ax=panel)
    panel.set(xlim=(-0.5, links.states - 0.5), ylim=(links.states - 0.5, -0.5))
    panel.set(title=f"{np.count_nonzero(probabilities):,} transitions", xlabel="to state", ylabel="from state")


def draw_ranges(panel: Axes, marginal: Marginal, n_states: int) -> None:
    """Each state's median, within the range that holds 90% of what it emits. A mixture shows each component's."""
    low, median, high = marginal.component_quantiles(np.array(_BAND)).reshape(len(_BAND), n_states, -1)
    states = np.arange(n_states)
    panel.fill_between(states, low.min(axis=1), high.max(axis=1), color=_SHADE, linewidth=0, rasterized=True)
    panel.plot(states, median, color=_INK, linewidth=1, rasterized=True)
    panel.set_xlabel("state, with its median and 90% range")


def draw_states(panel: Axes, times: Array, states: Ints, probabilities: Floats) -> None:
    """The number of a state at each step, shaded by its probability."""
    shown = slice(None, None, len(states) // _MOST_DOTS + 1)
    dots = panel.scatter(times[shown], states[shown], 8, probabilities[shown], linewidths=0, rasterized=True)
    dots.set_clim(0, 1)
    panel.figure.colorbar(dots, ax=panel, label="probability")
    panel.set_ylabel("state")
    panel.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    panel.ticklabel_format(axis="y", style="plain", useOffset=False)
