"""Graphs as dicts of (source, target) to weight, which tests can write out by hand."""


def links(graph):
    """The total weight from each node to each other."""
    entries = graph.inlinks.matrix().tocoo()
    return {(graph.nodes[i], graph.nodes[j]): w for i, j, w in zip(entries.row, entries.col, entries.data, strict=True)}


def both_ways(weights):
    """The same links, and each one's reverse."""
    return weights | {(target, source): weight for (source, target), weight in weights.items()}
