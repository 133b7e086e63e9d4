"""The transition scores of a trellis with links, in the forms that the kernels read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepset.core.arrays import Floats, aligned
from sepset.engines.trellis.links import Links
from sepset.engines.trellis.slots import Slots
from sepset.engines.trellis.sparse.in_logs import LinkLists
from sepset.engines.trellis.sparse.sums import WideLinks
from sepset.engines.trellis.sparse.wide import EXPONENTS, MANTISSAS, exponentiate


class LinkScores:
    """log A at each link. A form is made when it is first needed, and then kept."""

    def __init__(self, links: Links, scores: Floats) -> None:
        self.links = links
        self.scores = scores

    @cached_property
    def lists_in(self) -> LinkLists:
        """The links into each state."""
        order, first = self.links.by_target
        return LinkLists(first, self.links.sources[order], self.scores[order])

    @cached_property
    def lists_out(self) -> LinkLists:
        """The links out of each state."""
        return LinkLists(self.links.first_link, self.links.targets, np.array(self.scores))

    @cached_property
    def logs_in(self) -> Floats:
        """log A in the slots of the links into each state."""
        return self.links.slots_in.filled(self.scores)

    @cached_property
    def wide_in(self) -> WideLinks:
        """A in the slots of the links into each state."""
        return _wide_links(self.links.slots_in, self.scores)

    @cached_property
    def wide_out(self) -> WideLinks:
        """A in the slots of the links out of each state."""
        return _wide_links(self.links.slots_out, self.scores)


@dataclass(frozen=True)
class OnLinks:
    """What `Trellis.prepared` takes to make `LinkScores`. Two on the same links are equal, and share what is kept."""

    links: Links

    def __call__(self, scores: Floats) -> LinkScores:
        return LinkScores(self.links, scores)


def _wide_links(slots: Slots, scores: Floats) -> WideLinks:
    wide = aligned(2 * slots.others.size).reshape(2, -1)
    exponentiate(slots.filled(scores), wide)
    return WideLinks(slots, wide[MANTISSAS], wide[EXPONENTS])
