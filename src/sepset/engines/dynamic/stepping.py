"""The compiled loop of the interface algorithm, which runs the factor engine once for each step.

A step's factors are its tables, its evidence, and the message alpha_{t-1} over the interface of the step before. The
root of its junction tree keeps the present interface, so the collect pass gives alpha_t, and log P(step t | the past).

Given the interface at t, later steps say nothing more about earlier ones. So a distribute pass whose root is set to
P(interface at t | all the steps) gives every posterior at step t, and among them that of the interface at t - 1. To
filter, the root is set to alpha_t instead. Messages are kept in logs, so no state is lost to underflow.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools, Floats, Ints
from sepset.core.jit import allocating_kernel, inline, spliced, subroutine
from sepset.core.jit.interpreting import interpretable
from sepset.engines.factors.backtrack import choose_best_states
from sepset.engines.factors.clique import ALL_STAGES, COMPUTE, FINISH, Messages
from sepset.engines.factors.collect import collect
from sepset.engines.factors.distribute import distribute, store_ratio
from sepset.engines.factors.graph import FactorTables, Scopes
from sepset.engines.factors.junction_tree import JunctionTree, estimated_steps
from sepset.engines.weights import argmax

# What a pass does at each step, after collecting. The first two go forward and write the messages.
ADVANCE = 0
FILTER = 1
SMOOTH = 2
TRACE_BACK = 3


class StepTree(NamedTuple):
    """The plan of a step. The last factor is the incoming message, and the soft factors come just before it."""

    scopes: Scopes
    tree: JunctionTree
    is_observed: Bools  # (2 W,): whether a variable is absent from the tree
    pinned: Ints  # variables of the tree that may be observed. Each has a factor of ones and zeros.
    kept: Ints  # the variables of the outgoing message, from 0 to W
    has_incoming: bool
    constants: int  # as in `TwoSlices`


class Steps(NamedTuple):
    """The evidence."""

    codes: Array  # (steps, W)
    before: Array  # (W,): the codes of the step before the very first
    opens: Bools  # (steps + 1,): whether a step is the first of its sequence; the last entry is true
    soft_logs: Floats  # (steps, the cells of all the soft factors)
    first_soft: Ints  # where each soft factor's cells start among those, and then their number
    weights: Floats  # (steps,); empty if all are 1


class Workspace(NamedTuple):
    """Buffers that serve the trees of all the steps."""

    tables: FactorTables
    messages: Messages
    first_state: Ints  # (2 W + 1,): where each variable starts in `marginals`
    first_indicator: int  # where the factors of the pinned variables start in `tables`, laid out as a slice's states
    marginals: Floats
    separators: Floats
    counts: Floats  # laid out as `tables` are, or as their last cells
    posterior: Floats  # of the interface, on its way back from one step to the one before
    chosen: Ints  # (2 W,)


class Results(NamedTuple):
    """What a pass writes. An array with no rows is not wanted."""

    log_normalisers: Floats  # (steps,)
    wanted: Ints
    distributions: Floats  # (steps, the states of the wanted variables end to end)
    soft: Floats  # laid out as `Steps.soft_logs`
    filled: Array  # (steps, W)


@interpretable(lambda task, first, stop, opening, later, *_: 3 * (stop - first) * estimated_steps(later.tree))
@allocating_kernel
def run_steps(
    task: int,
    first: int,
    stop: int,
    opening: StepTree,
    later: StepTree,
    steps: Steps,
    history: Floats,
    first_cell: Ints,
    work: Workspace,
    results: Results,
) -> None:
    """Do a task for the steps from `first` up to `stop`, of which those that open a sequence use the `opening` tree.

    The message into step `first` + i is history[first_cell[i] : first_cell[i + 1]], and the next is the one out of it.
    """
    # As constants, these would have the factor engine compiled again for them alone.
    zero = np.int64(0).item()
    one = np.int64(1).item()
    all_stages = np.int64(ALL_STAGES).item()
    goes_forward = task in (ADVANCE, FILTER)
    for turn in range(stop - first):
        i = turn if goes_forward else stop - first - 1 - turn
        t = first + i
        step = opening if steps.opens[t] else later
        root = len(step.tree.eliminated) - 1
        outgoing = history[first_cell[i + 1] : first_cell[i + 2]]

        log_normaliser = _enter_evidence(step, steps, t, history[first_cell[i] : first_cell[i + 1]], work)
        collect(step.scopes, work.tables, step.tree, work.messages, zero, root + 1, all_stages, zero, one)
        if goes_forward:
            results.log_normalisers[t] = log_normaliser + _send(step.tree, work.messages, outgoing)
        if task == ADVANCE or results.log_normalisers[t] == -math.inf:
            continue

        is_last = task == FILTER or steps.opens[t + 1]
        if task == TRACE_BACK:
            _choose_states(step, t, is_last, outgoing, work, results.filled)
            continue
        _seed_root(step, steps, t, is_last, outgoing, work)
        for stages, start, end in ((COMPUTE | FINISH, root, root + 1), (all_stages, zero, root)):
            distribute(
                step.scopes,
                work.tables,
                step.tree,
                work.messages,
                work.separators,
                work.first_state,
                work.marginals,
                work.counts,
                start,
                end,
                stages,
                zero,
                one,
            )
        _record(step, steps, t, first_cell[i + 1] - first_cell[i], work, results)


@subroutine
def _enter_evidence(step: StepTree, steps: Steps, t: int, incoming: Floats, work: Workspace) -> float:
    """Fill the factors that change from step to step. Return the log of the scales that were taken out of them."""
    width = steps.codes.shape[1]
    assignment = work.messages.assignment
    for v in range(width):
        before = steps.codes[t - 1, v] if t else steps.before[v]
        assignment[v] = max(before, 0) if step.is_observed[v] else 0
        assignment[width + v] = steps.codes[t, v] if step.is_observed[width + v] else 0
    for v in step.pinned:
        code = steps.codes[t, v]
        for state in range(step.scopes.cardinalities[v]):
            cell = work.first_indicator + work.first_state[v] + state
            is_allowed = code < 0 or code == state
            work.tables.values[cell] = 1.0 if is_allowed else 0.0
            work.tables.logs[cell] = 0.0 if is_allowed else -math.inf

    message = len(step.scopes.offsets) - 1
    soft_count = len(steps.first_soft) - 1
    log_scale = 0.0
    for k in range(soft_count):
        logs = steps.soft_logs[t, steps.first_soft[k] : steps.first_soft[k + 1]]
        log_scale += _load(step.scopes, work.tables, message - soft_count + k, logs)
    if step.has_incoming:
        log_scale += _load(step.scopes, work.tables, message, incoming)
    return log_scale


@subroutine
def _load(scopes: Scopes, tables: FactorTables, factor: int, logs: Floats) -> float:
    """Set a factor's table from its logs, scaled so that its largest entry is 1. Return the log of the scale."""
    largest = -math.inf
    least = math.inf
    for value in logs:
        largest = max(largest, value)
        least = min(least, value if value > -math.inf else math.inf)
    shift = largest if largest > -math.inf else 0.0
    start = scopes.offsets[factor]
    for i in range(len(logs)):
        tables.logs[start + i] = logs[i] - shift
        tables.values[start + i] = math.exp(logs[i] - shift)
    tables.depths[factor] = max(shift - least, 0.0)
    return shift


@subroutine
def _send(tree: JunctionTree, messages: Messages, outgoing: Floats) -> float:
    """Write the root's message as the logs of a distribution, and return the log of all that was divided out.

    An impossible step sends a flat message.
    """
    root = len(tree.eliminated) - 1
    message = messages.values[tree.first_cell[root] : tree.first_cell[root + 1]]
    log_scale = 0.0
    for clique in range(root + 1):
        log_scale += messages.log_scales[clique]
    if log_scale == -math.inf:
        for i in range(len(outgoing)):
            outgoing[i] = 0.0
        return log_scale

    in_logs = messages.stored_in_logs[root]
    total = 0.0
    for i in range(len(message)):
        total += math.exp(message[i]) if in_logs else message[i]
    log_total = math.log(total)
    for i in range(len(message)):
        outgoing[i] = (message[i] if in_logs else math.log(message[i])) - log_total
    return log_scale + log_total


@subroutine
def _seed_root(step: StepTree, steps: Steps, t: int, is_last: bool, outgoing: Floats, work: Workspace) -> None:
    """Start a distribute pass from the posterior of the present interface, and sum that into its marginals."""
    posterior = work.posterior[: len(outgoing)]
    total = 0.0
    for i in range(len(posterior)):
        if is_last:
            posterior[i] = math.exp(outgoing[i])
        total += posterior[i]
    weight = steps.weights[t] if len(steps.weights) else 1.0
    scale = weight / total if total > 0 else 0.0
    for i in range(len(posterior)):
        posterior[i] *= scale
    store_ratio(step.tree, work.messages, len(step.tree.eliminated) - 1, posterior)

    _clear(work.separators[: step.tree.max_incoming_cells])
    _clear(work.marginals)
    # Each variable is summed out in turn, in place, so that all the marginals cost two passes.
    cells = len(posterior)
    for v in step.kept:
        size = step.scopes.cardinalities[v]
        cells //= size
        first = work.first_state[steps.codes.shape[1] + v]
        for state in range(size):
            total = 0.0
            for i in range(cells):
                share = posterior[state * cells + i]
                total += share
                if state:
                    posterior[i] += share
            work.marginals[first + state] = total


@inline
def _clear(cells: Floats) -> None:
    for i in range(len(cells)):
        cells[i] = 0.0


@subroutine
def _record(step: StepTree, steps: Steps, t: int, incoming_cells: int, work: Workspace, results: Results) -> None:
    """Copy out the posteriors of a step, and clear the counts that are not to be summed over steps."""
    width = steps.codes.shape[1]
    column = 0
    for v in results.wanted:
        code = steps.codes[t, v]
        size = step.scopes.cardinalities[v]
        if code >= 0:
            results.distributions[t, column + code] = 1.0
        else:
            for state in range(size):
                results.distributions[t, column + state] = work.marginals[work.first_state[width + v] + state]
        column += size
    if not len(work.counts):
        return

    first_incoming = step.scopes.offsets[-1] - (len(work.tables.values) - len(work.counts))
    soft = work.counts[first_incoming - steps.first_soft[-1] : first_incoming]
    if len(results.soft):
        for i in range(len(soft)):
            results.soft[t, i] = soft[i]
    _clear(soft)
    if step.has_incoming:
        for i in range(incoming_cells):
            work.posterior[i] = work.counts[first_incoming + i]
            work.counts[first_incoming + i] = 0.0


@spliced
def _choose_states(step: StepTree, t: int, is_last: bool, outgoing: Floats, work: Workspace, filled: Array) -> None:
    """Fill in the best states at a step, given those of its interface, and those of the interface before it."""
    width = filled.shape[1]
    chosen = work.chosen
    for v in range(2 * width):
        chosen[v] = work.messages.assignment[v]
    cell = argmax(outgoing)
    for v in step.kept[::-1]:
        size = step.scopes.cardinalities[v]
        chosen[width + v] = cell % size if is_last else filled[t, v]
        cell //= size
    choose_best_states(step.scopes, work.tables, step.tree, work.messages, chosen)
    for v in range(width):
        filled[t, v] = chosen[width + v]
        if t and not step.is_observed[v]:
            filled[t - 1, v] = chosen[v]
        if t and step.has_incoming and v < step.constants:
            filled[t - 1, v] = chosen[width + v]
