"""The working of variable elimination, read off the collect pass of the junction tree that answers the query.

Each clique is one step. Its message is written τ1, τ2, ..., as in Koller and Friedman's book.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.errors import TooLarge
from sepset.core.names import counted
from sepset.engines.factors.junction_tree import JunctionTree, operand_lists, separator_lists
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.model import FactorModel
from sepset.views.document import Log, ends
from sepset.views.explain import exact
from sepset.views.explain.messages import collect
from sepset.views.explain.parts import Blocks, factor_table, formula, logs, terms

_MAX_STEPS = 9
_MAX_WORKED_OPERANDS = 6  # in a step that has one of its numbers worked out in full


def eliminate(
    model: FactorModel,
    evidence: Evidence,
    kept: list[int],
    factor_name: Callable[[int], str],
    result_name: str,
    fractions: bool = False,
) -> Blocks:
    """Show every variable but those `kept` being summed out. `result_name` names the table that is left."""
    try:
        tree, dropped, messages = collect(model, evidence, kept, fractions)
    except TooLarge:
        yield "The tables are too large to work through."
        return
    working = _EliminationWorking(model, evidence, tree, messages, factor_name)

    if dropped:
        yield f"A table that sums to 1 whatever else holds is dropped; here that is {counted(dropped, 'table')}."
    yield (
        "In turn, the factors that hold one variable are multiplied, and it is summed out. Observed variables "
        "stay at their values."
    )
    if evidence.events:
        yield "A finding in square brackets is a factor too: the share of each state that agrees with it."
    step_count = len(messages) - 1  # The root eliminates nothing.
    for clique in ends(step_count, _MAX_STEPS):
        if clique is None:
            yield f"{step_count - _MAX_STEPS:,} steps are left out."
        else:
            yield from working.step(clique)
    yield from working.result(result_name)


class _EliminationWorking:
    """A junction tree and its messages, in the model's words. Operands are numbered as `JunctionTree` has them."""

    def __init__(
        self,
        model: FactorModel,
        evidence: Evidence,
        tree: JunctionTree,
        messages: list[Array],
        factor_name: Callable[[int], str],
    ) -> None:
        self._model = model
        self._messages = messages
        self._is_exact = messages[-1].dtype == object
        self._factor_name = factor_name
        self._graph = evidence.added_to(model.factor_graph)
        self._factor_count = len(self._graph.scopes.offsets)
        self._event_names = [f"[{evidence.events[variable]}]" for variable in evidence.likelihoods]
        self._eliminated = tree.eliminated.tolist()
        self._separators = separator_lists(tree)
        self._operands = operand_lists(tree)
        # The observed state of each variable, or else its first.
        self._first_states = np.maximum(evidence.fixed(len(model.variables)), 0)

    def step(self, clique: int) -> Blocks:
        """Show a clique's message as a formula and as a table. One of its numbers is worked out."""
        variable_name = str(self._model.variables.names[self._eliminated[clique]])
        notation, values = self._product(clique)
        yield formula(f"# = Σ_{{#}} {notation}", self._message_name(clique), variable_name, *values)
        yield from self._worked_number(clique, f"τ{clique + 1}")
        yield factor_table("", self._model, self._separators[clique], self._messages[clique])

    def result(self, name: str) -> Blocks:
        """Show the product at the root."""
        root = len(self._messages) - 1
        notation, values = self._product(root)
        yield formula(f"# = {notation}", name, *values)
        operands = self._operands[root]
        if len(operands) == 1 and operands[0] >= self._factor_count:  # That message has just been shown.
            return
        if len(operands) > 1:
            yield from self._worked_number(root, "value" if self._separators[root] else name)
        yield factor_table("", self._model, self._separators[root], self._messages[root])

    def _message_name(self, clique: int) -> str:
        separator = ", ".join(map(str, self._model.names_at(self._separators[clique])))
        return f"τ{clique + 1}({separator})"

    def _operand_name(self, operand: int) -> str:
        first_event = self._factor_count - len(self._event_names)
        if operand < first_event:
            return self._factor_name(operand)
        if operand < self._factor_count:
            return self._event_names[operand - first_event]
        return self._message_name(operand - self._factor_count)

    def _product(self, clique: int) -> tuple[str, list[object]]:
        """Return the notation and the values of the product of a clique's operands, which is 1 if it has none."""
        operands: list[list[object]] = [[self._operand_name(operand)] for operand in self._operands[clique]]
        return terms(operands or [[1]], " × ")

    def _worked_number(self, clique: int, name: str) -> Blocks:
        """Work out the first entry of a clique's message that is not 0."""
        operands = self._operands[clique]
        if not 0 < len(operands) <= _MAX_WORKED_OPERANDS:
            return
        variables = self._model.variables
        separator = self._separators[clique]
        message = self._messages[clique]
        cell = int(np.argmax(message != (0 if self._is_exact else -np.inf)))
        states = self._first_states.copy()
        states[separator] = np.unravel_index(cell, variables.cardinalities[separator])

        products = []
        if clique == len(self._messages) - 1:
            products.append([self._entry(operand, states) for operand in operands])
        else:
            summed = self._eliminated[clique]
            for state in range(variables.cardinalities[summed]):
                states[summed] = state
                products.append([self._entry(operand, states) for operand in operands])
        if separator:
            name += f"({', '.join(str(variables.states[variable][states[variable]]) for variable in separator)})"
        notation, values = terms(products)
        yield formula(f"# = {notation} = #", name, *values, *logs(message[cell]))

    def _entry(self, operand: int, states: Ints) -> Log | Fraction:
        """A factor or a message, at some states of all the variables."""
        if operand >= self._factor_count:
            sender = operand - self._factor_count
            separator = self._separators[sender]
            table = self._messages[sender].reshape(self._model.variables.cardinalities[separator])
            return logs(table[tuple(states[separator])])[0]
        log_entry = self._graph.log_table(operand)[tuple(states[self._graph.scopes.of(operand)])]
        return exact.rational(np.exp(log_entry), "the tables") if self._is_exact else Log(log_entry)
