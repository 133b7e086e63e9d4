"""Ways to a good assignment when the best is out of a junction tree's reach. A `bound` is on the best log score."""

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import CannotSolve, InputError, TooLarge
from sepset.core.threads import parallel_map
from sepset.engines.approximate import cuts, dual, minibuckets, search
from sepset.engines.factors.exact import Propagation
from sepset.engines.factors.ordering import MAX, SUM, find_order
from sepset.engines.factors.plan import make_plan
from sepset.models.factored.problem import Found, Problem

_MINIBUCKET_VARIABLES = 100_000
_SEARCHES = 16


def _found(problem: Problem, states: Ints, bound: float, converged: bool, **diagnostics: int) -> Found:
    """Exact where the bound meets the score."""
    score = problem.score(states)
    if bound == -np.inf:
        raise problem.impossible()
    if score == -np.inf:
        raise CannotSolve(
            'no assignment with a weight above zero was found; there may be none, or method="search" may find one'
        )
    proved = dual.closed(score, bound)
    return Found(
        proved,
        converged or proved,
        {"bound": max(bound, score), "gap": max(bound - score, 0.0)} | diagnostics,
        score,
        states=states,
    )


def pairwise_field(problem: Problem, method: str) -> tuple[cuts.Pairwise, Ints, float]:
    """The field, each variable's number of states, and the log weight left out."""
    if not problem.evidence and (direct := problem.model.pairwise_field()) is not None:
        return direct, problem.model.variables.cardinalities, 0.0
    if (wide := np.diff(problem.graph.scopes.first) > 2).any():
        raise InputError(f"{method} takes pairs, unlike {problem.describe(int(wide.argmax()))}; try 'search'")
    return cuts.as_pairwise(problem.graph), problem.graph.scopes.cardinalities, problem.local[1]


def graph_cut(problem: Problem) -> Found:
    field, cardinalities, constant = pairwise_field(problem, "a graph cut")
    if cardinalities.max() > 2:
        name = problem.model.variables.names[int(cardinalities.argmax())]
        raise InputError(f"a graph cut takes two states a variable, and {name!r} has more; try 'expansion'")
    states, wrong = cuts.cut(field, cardinalities)
    if wrong >= 0:
        a, b = (problem.model.variables.names[each[wrong]] for each in (field.tails, field.heads))
        raise InputError(
            f"the table over {a!r} and {b!r} favours differing states, so it is not submodular; try 'search'"
        )
    if (score := cuts.score(field, states) + constant) == -np.inf:
        raise problem.impossible()
    return Found(True, True, {}, score, states=states)


def expansion(problem: Problem, max_iter: int = 20) -> Found:
    field, _, constant = pairwise_field(problem, "alpha-expansion")
    states, rounds, converged = cuts.expand(field, max_iter)
    if (score := cuts.score(field, states) + constant) == -np.inf:
        raise CannotSolve('alpha-expansion found no assignment with a weight above zero; try method="search"')
    return Found(False, converged, {"iterations": rounds}, score, states=states)


def mplp(problem: Problem, max_iter: int = 500, tol: float = 1e-7) -> Found:
    found = dual.descend(problem.soft[1], max_iter, tol)
    return _found(problem, found.states, found.bound + problem.local[1], found.converged, iterations=found.iterations)


def minibucket_bound(
    problem: Problem, shifts: Floats | None, table_cells: int, work: float = np.inf
) -> minibuckets.Bound:
    scopes = problem.graph.scopes
    if len(scopes.cardinalities) > _MINIBUCKET_VARIABLES:
        raise TooLarge(
            f"mini-buckets take up to {_MINIBUCKET_VARIABLES:,} variables, and there are {len(scopes.cardinalities):,}"
        )
    order, everything = np.arange(len(scopes.cardinalities)), np.ones(len(scopes.offsets), bool)
    # A greedy order is best, where the graph is not so wide that finding one takes longer than using it.
    if (found := find_order(scopes, everything, np.full(len(order), SUM), 1e40, 1.0, 5e6)).within_cap:
        order = found.order
    return minibuckets.bound(problem.graph, order, shifts, table_cells, min(problem.max_memory / 24, work))


def minibucket(problem: Problem, table_cells: int = 1 << 20) -> Found:
    found = minibucket_bound(problem, dual.descend(problem.soft[1], 200, 1e-6).shifts, table_cells)
    dual.climb(problem.soft[1], found.states)
    return _found(problem, found.states, found.log_value, True, table_cells=found.cells)


def large_search(problem: Problem, moves: int = 200, seed: int | None = 0) -> Found:
    """Exact if that costs no more than the search would. Else searches of `moves` moves each, from message passing,
    from mini-buckets and from annealing; the best takes the others' better parts, and searches on."""
    (graph, local), constant = problem.soft, problem.local[1]
    size, everything = len(graph.scopes.cardinalities), np.ones(len(graph.scopes.offsets), bool)
    try:
        plan = make_plan(problem.graph.scopes, everything, np.full(size, MAX), np.zeros(0, np.int64), 1e9, 0.05)
        if plan.cells.sum() < 4e6 * moves and plan.memory < problem.max_memory:
            run = Propagation(problem.graph, plan, everything, np.zeros(size, np.int64))
            return _found(problem, run.best(), run.log_z, True)
    except TooLarge:
        pass
    descent, generators = dual.descend(local, 200, 1e-6), checks.generator(seed).spawn(_SEARCHES + 1)
    bound, starts = descent.bound, [descent.states]
    if dual.closed(descent.score, bound):
        return _found(problem, descent.states, bound + constant, True)
    if size <= _MINIBUCKET_VARIABLES / 10:
        split = minibucket_bound(problem, descent.shifts, 1 << 18, 2e5 * moves)
        bound, starts = min(bound, split.log_value - constant), [*starts, split.states]
        if dual.closed(problem.score(split.states), bound + constant):
            return _found(problem, split.states, bound + constant, True)

    def run_from(number: int) -> tuple[Ints, float, int]:
        start = starts[number] if number < len(starts) else search.anneal(local, 100, generators[number])
        return search.improve(graph, local, start, bound, moves, generators[number])

    states, *others = (run[0] for run in sorted(parallel_map(run_from, range(_SEARCHES)), key=lambda run: -run[1]))
    for other in others * 2:
        states = search.cross(graph, states, other)
    states, _, stale = search.improve(graph, local, states, bound, moves, generators[-1])
    return _found(problem, states, bound + constant, stale >= moves / 2, moves=moves)


def possible_start(problem: Problem, rng: np.random.Generator) -> Ints:
    """An assignment with a weight above zero, as random as can be found."""
    states = rng.integers(problem.graph.scopes.cardinalities)
    if problem.score(states) == -np.inf:
        states = search.anneal(problem.soft[1], 30, rng)
    return states if problem.score(states) > -np.inf else large_search(problem, 50, int(rng.integers(2**31))).states


METHODS = {
    "graphcut": graph_cut,
    "expansion": expansion,
    "mplp": mplp,
    "minibucket": minibucket,
    "search": large_search,
}
