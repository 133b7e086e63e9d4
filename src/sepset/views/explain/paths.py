"""Each path between two variables, with what blocks it: d-separation in a network, and separation in a field."""

from collections.abc import Collection, Iterator, Sequence, Sized
from itertools import combinations, islice, product
from typing import TYPE_CHECKING

from sepset.core.errors import InputError
from sepset.core.names import listed, one_or_many
from sepset.models.bayesnet.dag import DAG
from sepset.models.bayesnet.model import BayesNet
from sepset.models.mrf.model import MRF
from sepset.views.document import Heading, Table
from sepset.views.explain.parts import Blocks
from sepset.views.factored.independence import path_text

if TYPE_CHECKING:
    import networkx

_MAX_PATHS = 12
_MAX_VARIABLES_FOR_ALL_PAIRS = 6


def separation(model: BayesNet | MRF, between: object, given: object, narrowed: Collection[int] = ()) -> Blocks:
    """Show the paths between the two variables or sets of `between`, and whether `given` blocks each.

    With no `between`, a small model shows them for each pair of variables that is not joined. The `narrowed`
    variables of a network are known only to lie in a range or a set. That opens a collider, and blocks no path.
    """
    import networkx

    known = set(model.variables.positions(given))
    if between is None and len(model.variables) > _MAX_VARIABLES_FOR_ALL_PAIRS:
        yield "To see the paths between two variables, name them as `between`."
        return
    graph = networkx.Graph(model.edge_positions())
    graph.add_nodes_from(range(len(model.variables)))
    if between is None:
        pairs = [({a}, {b}) for a, b in combinations(sorted(set(graph) - known), 2) if not graph.has_edge(a, b)]
    elif isinstance(between, str) or not isinstance(between, Sized) or len(between) != 2:
        raise InputError("`between` takes two variables, or two lists of them")
    else:
        first, second = one_or_many(between)
        sources, targets, _ = model.variables.disjoint(first, second, given)
        pairs = [(sources, targets)]

    if pairs:
        conditions = [listed(model.names_at(sorted(known)))] if known else []
        if narrowed:
            conditions.append(f"a range or a set for {listed(model.names_at(sorted(narrowed)))}")
        yield Heading(f"Paths, given {' and '.join(conditions) or 'nothing'}")
    for sources, targets in pairs:
        yield _paths_table(model, graph, sources, targets, known, narrowed)


def _paths_table(
    model: BayesNet | MRF,
    graph: "networkx.Graph",
    sources: set[int],
    targets: set[int],
    known: set[int],
    narrowed: Collection[int],
) -> Table | str:
    source_names = model.names_at(sorted(sources))
    target_names = model.names_at(sorted(targets))
    witness = _open_path(model, sources, targets, known, narrowed)
    verdict = "separated" if witness is None else "not separated"
    title = f"{listed(source_names)} and {listed(target_names)} are {verdict}"

    paths = list(islice(_simple_paths(graph, sources, targets), _MAX_PATHS + 1))
    if not paths:
        return f"{title}: no path joins them."
    if len(paths) > _MAX_PATHS:
        del paths[_MAX_PATHS:]
        # If some path is open, one that is must be among those shown.
        if witness is None or witness in paths:
            title += f" (the {_MAX_PATHS} shortest paths)"
        else:
            paths[-1] = witness
            title += f" ({_MAX_PATHS} of the paths)"

    rows = [[path_text(model, model.names_at(path)), _verdict(model, path, known, narrowed)] for path in paths]
    return Table(title, ["path", "verdict"], rows)


def _open_path(
    model: BayesNet | MRF, sources: set[int], targets: set[int], known: set[int], narrowed: Collection[int]
) -> list[int] | None:
    """A path that nothing blocks. That a variable is in a range or a set is a child of it, which is given."""
    if isinstance(model, MRF) or not narrowed:
        path = model.open_path(model.names_at(sorted(sources)), model.names_at(sorted(targets)), model.names_at(known))
        return None if path is None else model.variables.positions(list(dict.fromkeys(path)))
    count = len(model.variables)
    parents = [*map(list, model.dag.parents), *([variable] for variable in narrowed)]
    with_events = DAG(parents, range(len(parents)))
    walk = with_events.open_path(sources, targets, [*known, *range(count, len(parents))])
    return None if walk is None else [node for node in dict.fromkeys(walk) if node < count]


def _simple_paths(graph: "networkx.Graph", sources: set[int], targets: set[int]) -> Iterator[list[int]]:
    """Yield the paths from each source to each target, the shortest of each pair first."""
    import networkx

    for source, target in product(sorted(sources), sorted(targets)):
        if networkx.has_path(graph, source, target):
            yield from networkx.shortest_simple_paths(graph, source, target)


def _verdict(model: BayesNet | MRF, path: Sequence[int], known: set[int], narrowed: Collection[int]) -> str:
    if isinstance(model, BayesNet):
        return _verdict_in_network(model, path, known, narrowed)
    return _verdict_in_field(model, path, known)


def _verdict_in_field(field: MRF, path: Sequence[int], known: set[int]) -> str:
    """Say whether a path is open. Any variable on it that is given blocks it."""
    for node in path[1:-1]:
        if node in known:
            return f"blocked by {field.variables.names[node]}, which is given"
    return "open"


def _verdict_in_network(net: BayesNet, path: Sequence[int], known: set[int], narrowed: Collection[int]) -> str:
    """Say whether a path is open. A collider blocks it unless it or a descendant is given; any other node, if given."""
    known_or_above = net.dag.ancestors([*known, *narrowed])
    verdict = "open"
    for before, node, after in zip(path, path[1:], path[2:], strict=False):
        name = net.variables.names[node]
        parents = net.dag.parents[node]
        if before in parents and after in parents:
            if node not in known_or_above:
                return f"blocked by {name}, a collider that is not given, nor any descendant"
            reason = "has a descendant given"
            if node in known:
                reason = "is given"
            elif node in narrowed:
                reason = "is given a range or a set"
            verdict += f"; the collider {name} {reason}"
        elif node in known:
            shape = "chain" if before in parents or after in parents else "fork"
            return f"blocked by {name}, which is given, in a {shape}"
    return verdict
