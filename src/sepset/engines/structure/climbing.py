"""Hill climbing over acyclic graphs: add, drop or reverse the edge that raises the score most.

The score is a sum over families, so a move changes one term, or two if it is a reversal. `gains[v, u]` is the change
in v's term if u joins its parents, or leaves them if it is one already.

At a peak the climb goes on through the least bad reversals and drops, with the pairs just changed held tabu. A
restart shakes the best graph around one variable, and climbs again.

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques, section 18.4. MIT Press.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sepset.core.allowance import as_one_job
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.threads import parallel_map, thread_count
from sepset.engines.structure.counting import counting_steps
from sepset.engines.structure.families import Families, entry_of_family, new_families, with_own_memory
from sepset.engines.structure.rules import GraphRules
from sepset.engines.structure.scores import FamilyScorer

_NO_MOVE = -1
_ADD = 0
_DROP = 1
_REVERSE = 2

# Which edges at one variable a restart bars.
_NONE = -1
_OUTGOING = 0
_INCOMING = 1
_NEIGHBOURHOOD = 2

# Restarts that set out together from one best graph. The number is fixed, so that threads cannot change the result.
_RESTARTS_AT_ONCE = 2
_SHARE_BARRED = 0.7  # of the edges in a variable's neighbourhood, in a restart that shakes all of it

_THREADED_STEPS = 200_000  # Restarts get a thread each if counting one family takes this many.
_STEPS_PER_CALL = 1e9  # of counting, between two chances to see Ctrl-C
_FEWEST_MOVES_PER_CALL = 100

# Scores that differ by less than this are ties, so that rounding cannot steer the search.
_RELATIVE_TIE = 1e-11
_ABSOLUTE_TIE = 1e-9


class _Climber(NamedTuple):
    """The graph that a climb has reached. Each matrix is (V, V), and indexed by [child, parent]."""

    variables: Ints  # 0, 1, ...
    has_parent: Bools
    allowed: Bools  # in this climb
    gains: Floats
    parents: Ints  # (V, the most parents + 1): each variable's, in rising order, and then the variable itself
    parent_counts: Ints
    scores: Floats  # (V,): of each family
    best_additions: Floats  # (V,): the most that one more parent would gain, whether or not it closes a cycle
    tabu_until: Ints  # the move at which a pair may change again, at [the lesser, the greater]
    changed: Ints  # (V,): scratch for the variables whose families are to be scored
    waiting: Ints  # (V,): scratch for a search of ancestors
    is_seen: Bools  # (V,): the same. It is false between searches.


class _Shake(NamedTuple):
    """The random choices of one restart."""

    edges: int  # _NONE, _OUTGOING, _INCOMING or _NEIGHBOURHOOD
    uniform: float  # which chooses the variable
    edge_uniforms: Floats  # for a neighbourhood, at [parent, child]


_NO_SHAKE = _Shake(_NONE, 0.0, np.zeros((0, 0)))


def climb(
    scorer: FamilyScorer,
    rules: GraphRules,
    start: Bools,
    tabu: int,
    restarts: int,
    rng: np.random.Generator,
    watch: Callable[[int, float], None],
) -> Bools:
    """The best graph met in a climb from `start` and in `restarts` more.

    A changed pair stays tabu for `tabu` steps. `watch` is told the restarts made so far and the best score.
    """
    with as_one_job(_estimated_steps(scorer, tabu, restarts)):
        return _climb_with_restarts(scorer, rules, start, tabu, rng.spawn(restarts), watch)


def _climb_with_restarts(
    scorer: FamilyScorer,
    rules: GraphRules,
    start: Bools,
    tabu: int,
    generators: list[np.random.Generator],
    watch: Callable[[int, float], None],
) -> Bools:
    restarts = len(generators)
    by_child = GraphRules(rules.required.T.copy(), rules.allowed.T.copy(), rules.max_parents)
    most_parents = max(min(rules.max_parents, len(start)), int(start.sum(axis=0).max()))
    steps = counting_steps(scorer.cases)
    families = new_families(scorer, start, most_parents)
    climber = _new_climber(len(start), most_parents)

    best = start.T.copy()
    moves_per_call = max(int(_STEPS_PER_CALL / steps), _FEWEST_MOVES_PER_CALL)
    is_cut_short = True
    while is_cut_short:
        best_score, is_cut_short = _climb(families, climber, by_child, tabu, moves_per_call, _NO_SHAKE, best)

    is_threaded = steps >= _THREADED_STEPS and restarts > 1 and thread_count() > 1
    workers = [(families, climber)] * _RESTARTS_AT_ONCE
    if is_threaded:
        workers[1:] = [(with_own_memory(families), _new_climber(len(start), most_parents)) for _ in workers[1:]]

    def restart(number: int) -> tuple[float, Bools]:
        peak = best.copy()
        shake = _draw_shake(generators[number], len(start))
        score, _ = _climb(*workers[number % _RESTARTS_AT_ONCE], by_child, tabu, -1, shake, peak)
        return score, peak

    for done in range(0, restarts, _RESTARTS_AT_ONCE):
        watch(done, best_score)
        numbers = range(done, min(done + _RESTARTS_AT_ONCE, restarts))
        peaks = parallel_map(restart, numbers) if is_threaded else list(map(restart, numbers))
        for score, peak in peaks:
            # A tie is taken too, so that later restarts set out from somewhere new.
            if score >= best_score - _RELATIVE_TIE * abs(best_score):
                best_score = score
                best = peak
    return best.T.copy()


def _draw_shake(rng: np.random.Generator, size: int) -> _Shake:
    uniform = rng.random()
    edges = int(rng.integers(3))
    return _Shake(edges, uniform, rng.random((size, size)) if edges == _NEIGHBOURHOOD else _NO_SHAKE.edge_uniforms)


def _new_climber(size: int, most_parents: int) -> _Climber:
    return _Climber(
        variables=np.arange(size),
        has_parent=np.empty((size, size), bool),
        allowed=np.empty((size, size), bool),
        gains=np.empty((size, size)),
        parents=np.empty((size, most_parents + 1), np.int64),
        parent_counts=np.empty(size, np.int64),
        scores=np.empty(size),
        best_additions=np.empty(size),
        tabu_until=np.empty((size, size), np.int64),
        changed=np.empty(size, np.int64),
        waiting=np.empty(size, np.int64),
        is_seen=np.zeros(size, bool),
    )


def _estimated_steps(scorer: FamilyScorer, tabu: int, restarts: int) -> float:
    """A first climb counts about three families for each variable, and a restart about two in all."""
    size = len(scorer.cardinalities)
    steps_of_a_family = counting_steps(scorer.cases) + 30 * int(scorer.cases.first_state[-1])
    families = min(3 * size + 2 * restarts, size * 2 ** (size - 1))
    return float(families * steps_of_a_family + (restarts + 1) * 10 * size * (size + tabu))


@interpretable(lambda *_: 0)  # `climb` pays for all its calls at once.
@kernel
def _climb(
    families: Families, climber: _Climber, rules: GraphRules, tabu: int, most_moves: int, shake: _Shake, best: Bools
) -> tuple[float, bool]:
    """Climb from the graph `best`, and leave there the best graph met. Return its score, and whether it was cut short.

    A climb ends after more than `tabu` moves that better nothing, and is cut short at a new best after `most_moves`,
    unless that is -1. A `shake` bars some edges for a first climb, in which nothing is tabu.
    """
    best_score = 0.0
    for is_shaken in (True, False):
        if is_shaken and shake.edges == _NONE:
            continue
        _copy_graph(rules.allowed, climber.allowed)
        if is_shaken:
            _bar_edges(best, shake, climber.allowed, climber.waiting)
            _drop_barred_edges(rules.required, climber.allowed, best)
        _set_out(climber, best)
        patience = 0 if is_shaken else tabu
        changed = climber.changed
        tie = 0.0
        moves = 0
        moves_since_best = 0
        while True:
            for child in changed:
                family = climber.parents[child, : _list_parents(climber, child) + 1]
                entry = entry_of_family(families, family)
                _take_scores(climber, child, families.values[entry])

            score = _total(climber.scores)
            if not moves:
                best_score = score
                tie = _RELATIVE_TIE * abs(score) + _ABSOLUTE_TIE
            elif score > best_score + tie:
                best_score = score
                moves_since_best = 0
                _copy_graph(climber.has_parent, best)
                if 0 <= most_moves <= moves:
                    return best_score, True
            elif moves_since_best > patience:
                break

            move, parent, child = _best_move(climber, rules, moves, best_score - score, tie)
            if move == _NO_MOVE:
                break
            moves += 1
            moves_since_best += 1
            changed = climber.changed[: _make_move(climber, move, parent, child, moves + patience)]
    return best_score, False


@inline
def _set_out(climber: _Climber, start: Bools) -> None:
    """Put the climber on the graph `start`, with nothing tabu and every family yet to be scored."""
    _copy_graph(start, climber.has_parent)
    for v in range(len(start)):
        climber.changed[v] = v
        for u in range(len(start)):
            climber.tabu_until[v, u] = 0


@inline
def _make_move(climber: _Climber, move: int, parent: int, child: int, tabu_until: int) -> int:
    """Change one edge. List in `changed` the variables whose families that changes, and return how many they are."""
    climber.has_parent[child, parent] = move == _ADD
    climber.has_parent[parent, child] = move == _REVERSE
    climber.tabu_until[min(parent, child), max(parent, child)] = tabu_until
    climber.changed[0] = child
    climber.changed[1] = parent
    return 2 if move == _REVERSE else 1


@inline
def _total(scores: Floats) -> float:
    total = 0.0
    for score in scores:
        total += score
    return total


@inline
def _copy_graph(source: Bools, target: Bools) -> None:
    for v in range(len(source)):
        for u in range(len(source)):
            target[v, u] = source[v, u]


@inline
def _list_parents(climber: _Climber, child: int) -> int:
    """Bring a variable's list of parents up to date, and return how many they are."""
    has_parent = climber.has_parent[child]
    family = climber.parents[child]
    count = 0
    for u in range(len(has_parent)):
        if has_parent[u]:
            family[count] = u
            count += 1
    family[count] = child
    climber.parent_counts[child] = count
    return count


@inline
def _take_scores(climber: _Climber, child: int, gains: Floats) -> None:
    """Take a family's gains and its score, as `find_gains` gives them."""
    climber.scores[child] = gains[-1]
    best_addition = -math.inf
    for u in range(len(gains) - 1):
        climber.gains[child, u] = gains[u]
        is_addition = climber.allowed[child, u] & ~climber.has_parent[child, u]
        best_addition = max(best_addition, gains[u] if is_addition else -math.inf)
    climber.best_additions[child] = best_addition


@inline
def _bar_edges(has_parent: Bools, shake: _Shake, allowed: Bools, degrees: Ints) -> None:
    """Disallow some edges at one variable, which is chosen in proportion to the square of its number of edges."""
    size = len(has_parent)
    total = 0
    for v in range(size):
        degrees[v] = 0
        for u in range(size):
            degrees[v] += has_parent[v, u] or has_parent[u, v]
        total += degrees[v] * degrees[v]
    centre = int(shake.uniform * size)  # This stands if the graph has no edges.
    remainder = shake.uniform * total
    for v in range(size):
        if degrees[v] and remainder >= 0:
            centre = v
            remainder -= degrees[v] * degrees[v]

    for v in range(size):
        if shake.edges == _OUTGOING:
            allowed[v, centre] = False
        elif shake.edges == _INCOMING:
            allowed[centre, v] = False
        elif _is_near(has_parent, centre, v):
            for u in range(size):
                if has_parent[v, u] and _is_near(has_parent, centre, u) and shake.edge_uniforms[u, v] < _SHARE_BARRED:
                    allowed[v, u] = False


@inline
def _drop_barred_edges(required: Bools, allowed: Bools, has_parent: Bools) -> None:
    """A required edge is allowed again, and stays."""
    for v in range(len(allowed)):
        for u in range(len(allowed)):
            allowed[v, u] |= required[v, u]
            has_parent[v, u] &= allowed[v, u]


@inline
def _is_near(has_parent: Bools, centre: int, variable: int) -> bool:
    return bool(variable == centre or has_parent[centre, variable] or has_parent[variable, centre])


@inline
def _best_move(
    climber: _Climber, rules: GraphRules, moves: int, gain_to_record: float, tie: float
) -> tuple[int, int, int]:
    """The kind of the best legal move, and its edge u -> v.

    A pair is tabu while `tabu_until` is over `moves`, unless the move gains over `gain_to_record`, and so gives the
    best graph yet. An edge is added only if that gains. Of gains within `tie` of each other, the least (u, v) is taken.
    """
    size = len(climber.scores)
    best_move = (_NO_MOVE, size, size)
    best_gain = -math.inf
    for v in range(size):
        parent_count = climber.parent_counts[v]
        may_add = climber.best_additions[v] >= max(best_gain - tie, tie) and parent_count < rules.max_parents
        for move in (_DROP, _REVERSE, _ADD):
            if move == _ADD and not may_add:
                continue
            candidates = climber.variables if move == _ADD else climber.parents[v, :parent_count]
            for u in candidates:
                gain = climber.gains[v, u]
                if move == _REVERSE:
                    gain += climber.gains[u, v]
                if gain < best_gain - tie or gain == -math.inf or (move == _ADD and gain <= tie):
                    continue
                if gain <= best_gain + tie and u >= best_move[1]:
                    continue
                if climber.tabu_until[min(u, v), max(u, v)] > moves and gain <= gain_to_record + tie:
                    continue
                if _is_legal(climber, rules, move, u, v):
                    best_move = (move, u, v)
                    best_gain = gain
    return best_move


@inline
def _is_legal(climber: _Climber, rules: GraphRules, move: int, u: int, v: int) -> bool:
    """Whether a move on the edge u -> v keeps to the rules, and closes no cycle."""
    if move == _ADD:
        if climber.has_parent[v, u] or climber.has_parent[u, v] or not climber.allowed[v, u]:
            return False
        return not _has_long_path(climber, v, u)
    if rules.required[v, u]:
        return False
    if move == _DROP:
        return True
    takes_the_parent = climber.allowed[u, v] and climber.parent_counts[u] < rules.max_parents
    return bool(takes_the_parent and not _has_long_path(climber, u, v))


@inline
def _has_long_path(climber: _Climber, source: int, target: int) -> bool:
    """Whether a directed path of two edges or more leads from `source` to `target`, by a search of ancestors."""
    waiting = climber.waiting
    waiting[0] = target
    count = 1
    done = 0
    is_found = False
    while done < count and not is_found:
        node = waiting[done]
        done += 1
        for i in range(climber.parent_counts[node]):
            parent = climber.parents[node, i]
            if parent == source:
                is_found = node != target
            elif not climber.is_seen[parent]:
                climber.is_seen[parent] = True
                waiting[count] = parent
                count += 1
    for i in range(count):
        climber.is_seen[waiting[i]] = False
    return is_found
