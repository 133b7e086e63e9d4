"""Fitting the factors of a random field to a table of cases.

The parameters are the logs of all the tables' entries. L-BFGS minimises a loss of `likelihood`, plus c2 times the sum
of their squares.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, distinct_rows
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import InputError, TooLarge
from sepset.core.frames import Frame, TableLike
from sepset.core.names import Name
from sepset.core.report import Callback, FitReport, Progress
from sepset.engines.factors.graph import make_scopes
from sepset.learning.optimiser import minimise
from sepset.models.factored.variables import Variables, as_variables
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.likelihood import Likelihood

PSEUDO_LIKELIHOOD_NOTE = "fitted by pseudo-likelihood, so that is what the log-likelihood here is"

_MAX_FACTOR_CELLS = 100_000_000
_MAX_FACTOR_VARIABLES = 61  # A NumPy array has at most 64 axes, and a query adds a few.


class FittedField(NamedTuple):
    """The parts of a field that was learned."""

    variables: Variables
    factors: list[Factor]
    report: FitReport


def fit_factors(
    table: TableLike,
    scopes: Iterable[Iterable[Name]],
    *,
    method: str | None,
    c2: float,
    max_iter: int,
    tol: float,
    callback: Callback,
) -> FittedField:
    """Do the work of `MRF.fit`. A variable's states are the values in its column."""
    frame = Frame(table)
    c2 = checks.non_negative(c2, "c2")
    checks.non_negative(tol, "tol")
    checks.whole_number(max_iter, "max_iter")
    variables = _variables_of(frame)
    numbered_scopes = _covering_scopes(variables, scopes)
    table_sizes = [_checked_table_size(variables, scope) for scope in numbered_scopes]

    codes = variables.encode(table)
    representatives, groups = distinct_rows(codes)
    rows = codes[representatives].astype(np.int64)
    row_counts = np.bincount(groups)
    layout = make_scopes(variables.cardinalities, numbered_scopes)
    loss = Likelihood(layout, sum(table_sizes), rows, row_counts.astype(float), method, MAX_MEMORY)

    def report_progress(iteration: int, objective: float, _: Floats) -> None:
        if callback is not None:
            callback(Progress("fitting", iteration, objective))

    # The curvature of the objective along an entry grows with that entry's count. These scales even it out.
    scales = 1 / np.sqrt(0.5 * loss.counts + 2 * c2 + 1)
    minimum = minimise(loss, scales, 0.0, c2, max_iter, tol, report_progress)

    log_tables = np.split(minimum.weights, np.cumsum(table_sizes)[:-1])
    factors = []
    for scope, logs in zip(numbered_scopes, log_tables, strict=True):
        scope_names = [variables.names[variable] for variable in scope]
        factors.append(Factor(scope_names, log_values=logs.reshape(variables.cardinalities[scope])))
    report = minimum.report(frame.height, _notes(loss, rows.size))
    if loss.method != "pseudo":
        report = replace(report, parameters=_free_parameters(variables, numbered_scopes))
    return FittedField(variables, factors, report)


def _variables_of(frame: Frame) -> Variables:
    states = {}
    for name in frame.names:
        states[name], _ = names.factorize(frame[name], f"state of {name!r}")
    return as_variables(states)


def _covering_scopes(variables: Variables, scopes: Iterable[Iterable[Name]]) -> list[list[int]]:
    """Return the scopes by number, and then a scope to itself for each variable that is in none of them."""
    numbered = [variables.positions(scope) for scope in scopes]
    if not all(numbered):
        raise InputError("a scope needs one variable or more")
    uncovered = set(range(len(variables))).difference(*numbered)
    return numbered + [[variable] for variable in sorted(uncovered)]


def _checked_table_size(variables: Variables, scope: list[int]) -> int:
    cells: int = math.prod(variables.cardinalities[scope].tolist())
    if cells > _MAX_FACTOR_CELLS or len(scope) > _MAX_FACTOR_VARIABLES:
        scope_names = names.listed([variables.names[variable] for variable in scope])
        raise TooLarge(
            f"the table over {scope_names} would have {cells:,} cells; "
            f"the limits are {_MAX_FACTOR_CELLS:,} cells and {_MAX_FACTOR_VARIABLES} variables"
        )
    return cells


def _free_parameters(variables: Variables, scopes: list[list[int]]) -> int:
    """Tables that overlap repeat each other, so each set of variables within any scope is counted once.

    A set has the product of its variables' numbers of states less one.
    """
    choices = (variables.cardinalities - 1).tolist()
    interactions: set[tuple[int, ...]] = set()
    for scope in scopes:
        varying = sorted(variable for variable in scope if choices[variable])
        for size in range(1, len(varying) + 1):
            interactions.update(combinations(varying, size))
    return sum(math.prod(choices[variable] for variable in interaction) for interaction in interactions)


def _notes(loss: Likelihood, possible_terms: int) -> tuple[str, ...]:
    if loss.method != "pseudo":
        return ()
    notes = [PSEUDO_LIKELIHOOD_NOTE]
    if loss.terms < possible_terms:
        notes.append(f"{1 - loss.terms / possible_terms:.0%} of its terms need a blank cell, and were left out")
    return tuple(notes)
