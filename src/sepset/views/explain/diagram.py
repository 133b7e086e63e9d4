"""An influence diagram worked through: the order of information, each sum and max, and the rolled-back tree."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from sepset.core.arrays import Array
from sepset.core.names import Name, counted
from sepset.models.factored.evidence import ByVariable
from sepset.models.influence.model import InfluenceDiagram
from sepset.models.influence.solution import Solution
from sepset.views.bayesnet.summary import first_few
from sepset.views.document import GAP, Heading, Log, Table, ends, number, rows_table
from sepset.views.explain import decision_tree
from sepset.views.explain.decision_tree import Level
from sepset.views.explain.nodes import MOST_NODES, MOST_TABLE_ROWS, given_tables
from sepset.views.explain.parts import TERMS, Blocks, formula, logs, terms
from sepset.views.formula import Formula
from sepset.views.influence.solutions import given_clause, policy_blocks
from sepset.views.influence.summary import utility_table

_MOST_STEPS = 12
_MOST_ROWS = 16  # of one step
_MOST_BRANCHES = 80  # of a tree that is written out
_MOST_GROUPS = 21  # in the order of information
_SAME = 1e-12  # Two numbers that differ by a smaller share would make the same row.


def explain(diagram: InfluenceDiagram, evidence: ByVariable | None, order: Sequence[Name] | None = None) -> Blocks:
    """Explain the best policy given the evidence. `order` has the decisions, if no path gives their order."""
    solution = diagram.solve(evidence, order=order)
    diagram = solution.diagram
    groups = decision_tree.order_of_information(diagram, solution.evidence)
    variables = [variable for group in groups for variable in group]
    yield from _order(solution, groups)
    if decision_tree.is_small(diagram, variables):
        levels = decision_tree.roll_back(diagram, solution.evidence, variables)
        yield from _leaves(solution, levels)
        yield from _steps(diagram, levels)
        yield from _tree(diagram, levels)
    else:
        yield from _by_decision(solution)
    yield Heading("The answer")
    yield f"The maximum expected utility{given_clause(solution)} is {number(solution.expected_utility)}."
    yield from _strategy(solution)


def _order(solution: Solution, groups: Sequence[Sequence[int]]) -> Blocks:
    diagram = solution.diagram
    yield Heading(f"The order of information{given_clause(solution)}")
    rows: list[Sequence[object]] = []
    operators = []
    names = []
    for place in ends(len(groups), _MOST_GROUPS):
        if place is None:
            rows.append([GAP, GAP])
            operators.append(GAP)
        elif groups[place]:
            is_decision = place % 2 == 1
            verb = "never seen before a decision" if place == len(groups) - 1 else "see"
            members = first_few(diagram.names_at(groups[place]))
            names.append(members if len(groups[place]) == 1 else f"({members})")
            rows.append(["decide" if is_decision else verb, members])
            operators.append("max_{#}" if is_decision else "Σ_{#}")
    if rows:
        yield Table("", ["in turn", "variables"], rows)
    yield "The expected utility takes a sum over what chance settles and a max over what is decided, in that order."
    bearing = {*solution.evidence.informed, *(variable for group in groups for variable in group)}
    bearing.difference_update(solution.evidence.forced)
    tables = [cpt for name, cpt in diagram.cpts.items() if diagram.position(name) in bearing]
    product, factors = terms([[cpt.term] for cpt in tables] or [[1]], " × ")
    total, utilities = terms([[utility.term] for utility in diagram.utilities.values()])
    yield formula(f"MEU = {' '.join(operators)} {product} × ({total})", *names, *factors, *utilities)
    if len(tables) < len(diagram.cpts):
        yield "A table that sums to 1 whatever else holds, and bears on no utility, is left out."
    if solution.evidence.known or solution.evidence.likelihoods:
        yield "The findings stay at their values, and the whole is divided by their probability."
    yield from given_tables(diagram.variables, tables)
    if len(diagram.utilities) <= MOST_NODES:
        yield from (utility_table(utility, MOST_TABLE_ROWS) for utility in diagram.utilities.values())


def _leaves(solution: Solution, levels: Sequence[Level]) -> Blocks:
    """The weight and the utility of each leaf that can happen, and those of the first in full."""
    if not levels:
        return
    diagram = solution.diagram
    order = [level.variable for level in levels]
    log_joints = levels[-1].log_joints
    utilities = levels[-1].branch_values
    leaves = np.nonzero(log_joints > -np.inf)
    first = tuple(states[0] for states in leaves)
    states = [
        np.array(diagram.variables.states[variable], object)[at] for variable, at in zip(order, leaves, strict=True)
    ]
    spelt = ", ".join(str(column[0]) for column in states)

    yield Heading("The leaves of the decision tree")
    yield "A leaf has a state of each variable. Its weight w is the product of the tables; U is the sum of utilities."
    chances, parts = decision_tree.leaf_terms(diagram, solution.evidence, order)
    if chances:
        notation, values = terms([[np.broadcast_to(entry, utilities.shape)[first]] for entry in chances], " × ")
        yield formula(f"w(#) = {notation} = #", spelt, *values, Log(log_joints[first]))
    if len(parts) > 1:
        notation, values = terms([[np.broadcast_to(entry, utilities.shape)[first]] for entry in parts])
        yield formula(f"U(#) = {notation} = #", spelt, *values, utilities[first])
    columns = [*(column.astype(str) for column in states), logs(*log_joints[leaves]), utilities[leaves]]
    yield rows_table("Those that can happen", [*diagram.names_at(order), "w", "U"], columns)


def _steps(diagram: InfluenceDiagram, levels: Sequence[Level]) -> Blocks:
    if not levels:
        return
    yield Heading("Rolling back, from the last variable to the first")
    yield (
        "A chance variable is averaged out, by its probability given all that comes before it. By Bayes' rule, that is "
        "its branch's share of the weight of the leaves below, where a later decision counts just one option. A "
        "decision takes its best option. Each table leaves out what makes no difference to it, and what cannot happen."
    )
    for step in ends(len(levels), _MOST_STEPS):
        if step is None:
            yield f"{counted(len(levels) - _MOST_STEPS, 'step')} left out."
        else:
            depth = len(levels) - 1 - step
            yield _step_table(diagram, levels, depth, step + 1)
            if not levels[depth].is_decision:
                yield _branch_probability(diagram, levels[: depth + 1])


def _branch_probability(diagram: InfluenceDiagram, levels: Sequence[Level]) -> Formula:
    """Bayes' rule for the first branch that can happen at the last of these levels."""
    level = levels[-1]
    branch = tuple(np.argwhere(level.log_joints > -np.inf)[0])
    variables = diagram.variables
    *before, own = (
        f"{variables.names[each.variable]}={variables.states[each.variable][state]}"
        for each, state in zip(levels, branch, strict=True)
    )
    event = f"{own} | {first_few(before)}" if before else own
    notation, values = terms([logs(joint) for joint in level.log_joints[branch[:-1]]])
    weight = Log(level.log_joints[branch])
    return formula(f"P(#) = # / ({notation}) = #", event, weight, *values, level.branch_weights[branch])


def _step_table(diagram: InfluenceDiagram, levels: Sequence[Level], depth: int, step: int) -> Table:
    level = levels[depth]
    variables = diagram.variables
    name = variables.names[level.variable]
    states = variables.states[level.variable]
    axes, nodes = _distinct_nodes(level)
    earlier = [levels[axis].variable for axis in axes]

    rows: list[Sequence[object]] = []
    header = [*diagram.names_at(earlier), f"over {first_few(states)}", "value"]
    if level.is_decision:
        header.append("choose")
    for place in ends(len(nodes), _MOST_ROWS):
        if place is None:
            rows.append([GAP] * len(header))
            continue
        node = tuple(nodes[place])
        row: list[object] = [str(variables.states[levels[axis].variable][node[axis]]) for axis in axes]
        row += [_arithmetic(level, node), float(level.values[node])]
        if level.is_decision:
            row.append(
                " or ".join(str(states[option]) for option in np.flatnonzero(level.branch_weights[node])[:TERMS])
            )
        rows.append(row)
    if not earlier:  # The first column is always set flush left.
        header = ["", *header]
        rows = [["", *row] for row in rows]
    title = f"Step {step}: {'maximise over' if level.is_decision else 'average over'} {name}"
    if len(nodes) > _MOST_ROWS:
        title += f" ({len(nodes) - _MOST_ROWS:,} rows left out)"
    return Table(title, header, rows)


def _distinct_nodes(level: Level) -> tuple[list[int], Array]:
    """The earlier levels on which a level's numbers depend, and one possible node for each combination of those."""
    nodes = np.argwhere(level.is_possible)
    weights = level.branch_weights[level.is_possible]
    values = level.branch_values[level.is_possible]
    if not level.is_decision:
        values = np.where(weights > 0, values, 0.0)
    numbers = np.column_stack([weights, values])

    def groups_by(axes: Sequence[int]) -> tuple[Array, Array]:
        shape = [level.values.shape[axis] for axis in axes]
        keys = np.ravel_multi_index(tuple(nodes[:, axes].T), shape) if axes else np.zeros(len(nodes), int)
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        return firsts, groups

    axes = list(range(level.values.ndim))
    for axis in reversed(range(level.values.ndim)):
        fewer = [other for other in axes if other != axis]
        firsts, groups = groups_by(fewer)
        if np.allclose(numbers, numbers[firsts][groups], rtol=_SAME, atol=0):
            axes = fewer
    return axes, nodes[groups_by(axes)[0]]


def _arithmetic(level: Level, node: tuple[int, ...]) -> str:
    """One node's sum or max, with its numbers put in."""
    parts = []
    for branch in ends(level.branch_values.shape[-1], TERMS):
        if branch is None:
            parts.append(GAP)
            continue
        value = number(level.branch_values[node][branch])
        if level.is_decision:
            parts.append(value)
        else:
            factor = f"({value})" if value.startswith("-") else value
            weight = level.branch_weights[node][branch]
            parts.append(f"{number(weight)} × {factor}" if weight else "0")
    return f"max({', '.join(parts)})" if level.is_decision else " + ".join(parts)


def _tree(diagram: InfluenceDiagram, levels: Sequence[Level]) -> Blocks:
    """The whole tree, if it is short enough to read."""
    rows = list(islice(_branches(diagram, levels, (), is_taken=True), _MOST_BRANCHES + 1))
    if 0 < len(rows) <= _MOST_BRANCHES:
        yield Heading("The tree, rolled back")
        yield "Each branch has its expected utility. A chance node that changes nothing below it is left out."
        yield Table("", ["branch", "probability", "value", ""], rows)


def _branches(
    diagram: InfluenceDiagram, levels: Sequence[Level], node: tuple[int, ...], *, is_taken: bool, indent: int = 0
) -> Iterator[Sequence[object]]:
    """A row for each branch below a node, depth first. `is_taken` says whether the best policy leads to the node."""
    if len(node) == len(levels):
        return
    level = levels[len(node)]
    weights = level.branch_weights[node]
    branches = list(range(len(weights))) if level.is_decision else np.flatnonzero(weights).tolist()
    if not level.is_decision and _is_idle(levels, node, branches):
        yield from _branches(diagram, levels, (*node, branches[0]), is_taken=is_taken, indent=indent)
        return
    for branch in branches:
        name = diagram.variables.names[level.variable]
        words = f"{'· ' * indent}{name} = {diagram.variables.states[level.variable][branch]}"
        value = float(level.branch_values[node][branch])
        if level.is_decision:
            mark = "best" if is_taken else "best, if it comes to this"
            yield [words, None, value, mark if weights[branch] else ""]
        else:
            yield [words, float(weights[branch]), value, ""]
        leads_on = is_taken and bool(weights[branch])
        yield from _branches(diagram, levels, (*node, branch), is_taken=leads_on, indent=indent + 1)


def _is_idle(levels: Sequence[Level], node: tuple[int, ...], branches: Sequence[int]) -> bool:
    """Whether the same numbers lie below each possible branch of a chance node."""
    level = levels[len(node)]
    below = [level.branch_values]
    for later in levels[len(node) + 1 :]:
        below += [later.branch_values, later.branch_weights]
    return all(np.allclose(part[node][branches], part[node][branches[0]], rtol=_SAME, atol=0) for part in below)


def _by_decision(solution: Solution) -> Blocks:
    yield Heading("Backward induction, from the last decision to the first")
    yield (
        "The whole tree is too large to write out. For each decision d, the sum runs over all that it does not know, "
        "given the part r of what it knows that matters. Every later decision takes its best option."
    )
    yield formula("Q(d, r) = Σ_x P(x | d, r) U(x),  V(r) = max_d Q(d, r)")
    policies = [policy for policy in solution.policy.values() if not policy.is_fixed][::-1]
    for place in ends(len(policies), _MOST_STEPS):
        if place is None:
            yield f"{counted(len(policies) - _MOST_STEPS, 'decision')} left out."
        else:
            yield from policy_blocks(policies[place], _MOST_ROWS)


def _strategy(solution: Solution) -> Blocks:
    """The choices that the best policy comes to, in a sentence for each decision."""
    policies = [policy for policy in solution.policy.values() if not policy.is_fixed]
    for policy in policies[:_MOST_STEPS]:
        chosen = np.unique(policy.choices[policy.is_reached]).tolist()
        if len(chosen) == 1:
            yield f"At {policy.decision}, choose {policy.options[chosen[0]]}."
        elif policy.is_reached.sum() > TERMS:
            yield f"At {policy.decision}, the choice depends on {first_few(policy.parents)}."
        else:
            cells = np.argwhere(policy.is_reached)
            varying = np.flatnonzero((cells != cells[0]).any(axis=0)).tolist()
            cases = []
            for cell in cells.tolist():
                known = [f"{policy.parents[axis]} = {policy.parent_states[axis][cell[axis]]}" for axis in varying]
                cases.append(f"{policy.options[policy.choices[tuple(cell)]]} if {' and '.join(known)}")
            yield f"At {policy.decision}, choose {'; '.join(cases)}."
