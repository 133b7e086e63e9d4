"""A graph laid out so that its strongly connected components can be ranked one after another.

The nodes are numbered by component, and a link between two components always goes to the later one. Within a
component they keep the order of `inlinks.py`.
"""

from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Floats, Ints
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.graphs.components import strong_components
from sepset.engines.walk.inlinks import Inlinks

# The columns of `Downstream.exits`. Each is a probability, for a surfer who would follow a link.
STAYS = 0  # that the link is a self-loop
GOES_BACK = 1  # that it goes to an earlier node
LEAVES = 2  # that it goes to another component, or that there is none


class Downstream(NamedTuple):
    """The links into each node, but for self-loops."""

    places: Ints  # the number here of each of the graph's nodes
    components: Ints  # (components + 1,): the first node of each
    starts: Ints  # (2 nodes + 1,): where each node's links from other components start, and then those from its own
    sources: Array  # uint32
    probabilities: Floats  # beside `sources`
    exits: Floats  # (nodes, 3)
    most_links: int  # into one node


def lay_out(links: Inlinks) -> Downstream:
    """The layout of a graph. Cost: O(nodes + links)."""
    size = len(links.nodes)
    count, component_of = strong_components(links.starts, links.sources)  # The search goes against the links.
    layout = Downstream(
        places=np.empty(size, np.int64),
        components=np.zeros(count + 1, np.int64),
        starts=np.empty(2 * size + 1, np.int64),
        sources=np.empty(len(links.sources), np.uint32),
        probabilities=np.empty(len(links.sources)),
        exits=np.zeros((size, 3)),
        most_links=0,
    )
    order = component_of.argsort(kind="stable")
    return layout._replace(most_links=_fill(links, component_of, order, np.empty(size, np.int64), layout))


@interpretable(steps=lambda links, *_: 8 * (len(links.nodes) + len(links.sources)))
@kernel
def _fill(links: Inlinks, component_of: Ints, order: Ints, new_numbers: Ints, layout: Downstream) -> int:
    """Fill in the arrays of the layout, and return its `most_links`. `new_numbers` is scratch space."""
    for node in range(len(order)):
        new_numbers[order[node]] = node
        layout.places[links.nodes[order[node]]] = node
        layout.components[component_of[order[node]] + 1] = node + 1

    most_links = 0
    layout.starts[0] = 0
    for node in range(len(order)):
        old = order[node]
        if links.out_weights[old] > 0:
            layout.exits[node, STAYS] = links.loop_weights[old] / links.out_weights[old]
        else:
            layout.exits[node, LEAVES] = 1.0

        # The links from other components fill the node's slots from the front, and the rest from the back.
        n_links = links.starts[old + 1] - links.starts[old]
        most_links = max(most_links, n_links)
        front = layout.starts[2 * node]
        back = front + n_links
        layout.starts[2 * node + 2] = back
        for link in range(links.starts[old], links.starts[old + 1]):
            old_source = links.sources[link]
            source = new_numbers[old_source]
            weight = links.weights[link] if len(links.weights) else 1.0
            probability = weight / links.out_weights[old_source] if weight > 0 else 0.0
            if component_of[old_source] == component_of[old]:
                back -= 1
                slot = back
                layout.exits[source, GOES_BACK] += probability * (source > node)
            else:
                slot = front
                front += 1
                layout.exits[source, LEAVES] += probability
            layout.sources[slot] = source
            layout.probabilities[slot] = probability
        layout.starts[2 * node + 1] = front
    return most_links
