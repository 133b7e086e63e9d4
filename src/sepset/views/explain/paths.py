"""Each path between two variables, with what blocks it."""

from collections.abc import Iterator
from itertools import combinations, islice, product
from typing import Any

from sepset.core.errors import InputError
from sepset.core.names import listed
from sepset.views.bayesnet.summary import arrows
from sepset.views.document import Heading, Table
from sepset.views.explain.parts import Blocks

_PATHS = 12
_ALL_PAIRS = 6  # variables


def _verdict(model: Any, path: list[int], given: set[int], opened: set[int]) -> str:
    notes, names = [], model.variables.names
    for before, node, after in zip(path, path[1:], path[2:], strict=False):
        parents = model.dag.parents[node] if model.kind == "bayesnet" else ()
        if before in parents and after in parents:
            if node not in opened:
                return f"blocked by {names[node]}, a collider that is not given, nor any descendant"
            notes.append(f"the collider {names[node]} {'is given' if node in given else 'has a descendant given'}")
        elif node in given:
            shape = (
                ""
                if model.kind != "bayesnet"
                else ", in a chain"
                if before in parents or after in parents
                else ", in a fork"
            )
            return f"blocked by {names[node]}, which is given{shape}"
    return "open" + "".join(f"; {note}" for note in notes)


def _paths(graph: Any, a: set[int], b: set[int]) -> Iterator[list[int]]:
    import networkx as nx

    for source, target in product(sorted(a), sorted(b)):
        if nx.has_path(graph, source, target):
            yield from nx.shortest_simple_paths(graph, source, target)


def separation(model: Any, between: Any, given: Any) -> Blocks:
    """For the two variables or sets of `between`; by default, in a small model, for each pair that is not joined."""
    import networkx as nx

    known = set(model.variables.positions(given))
    if between is None and len(model.variables) > _ALL_PAIRS:
        yield "To see the paths between two variables, name them as `between`."
        return
    graph = nx.Graph(model.edge_positions())
    graph.add_nodes_from(range(len(model.variables)))
    if between is None:
        pairs = [({a}, {b}) for a, b in combinations(sorted(set(graph) - known), 2) if not graph.has_edge(a, b)]
    elif isinstance(between, str) or len(between) != 2:
        raise InputError("`between` takes two variables, or two lists of them")
    else:
        pairs = [model.variables.disjoint(*between, given)[:2]]
    opened = model.dag.ancestors(known) if model.kind == "bayesnet" else known
    condition = f", given {listed(model.names_at(sorted(known)))}" if known else ", given nothing"
    yield from [Heading("Paths" + condition)] * bool(pairs)
    for a, b in pairs:
        sides, found = [model.names_at(sorted(each)) for each in (a, b)], list(islice(_paths(graph, a, b), _PATHS + 1))
        witness = model.open_path(*sides, model.names_at(known))
        title = f"{listed(sides[0])} and {listed(sides[1])} are {'separated' if witness is None else 'not separated'}"
        more = f" (the {_PATHS} shortest paths)" if len(found) > _PATHS else ""
        if more and witness and (path := model.variables.positions(list(dict.fromkeys(witness)))) not in found[:_PATHS]:
            found[_PATHS - 1], more = path, f" ({_PATHS} of the paths)"
        rows = [[arrows(model, model.names_at(path)), _verdict(model, path, known, opened)] for path in found[:_PATHS]]
        yield Table(title + more, ["path", ""], rows) if rows else f"{title}: no path joins them."
