"""Fitting a field's factors to a table of cases."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import InputError
from sepset.core.frames import Frame
from sepset.core.names import Name
from sepset.core.report import Callback, FitReport, Progress
from sepset.engines.factors.graph import make_scopes
from sepset.learning.optimiser import minimise
from sepset.models.bayesnet.cpt import check_size
from sepset.models.crf.training import Settings
from sepset.models.mrf.factor import Factor
from sepset.models.mrf.likelihood import Likelihood
from sepset.models.mrf.model import MRF, as_variables

PSEUDO = "fitted by pseudo-likelihood, so that is what the log-likelihood here is"


def fit(
    table: Any,
    scopes: Iterable[Iterable[Name]],
    method: str | None,
    c2: float,
    max_iter: int,
    tol: float,
    callback: Callback,
) -> MRF:
    frame, settings = Frame(table), Settings(0.0, c2, max_iter, tol, callback)
    states = {name: names.factorize(frame[name], f"state of {name!r}")[0] for name in frame.names}
    variables = as_variables(states)
    chosen = [variables.positions(scope) for scope in scopes]
    if not all(chosen):
        raise InputError("a scope needs one variable or more")
    chosen += [[v] for v in sorted(set(range(len(variables))).difference(*chosen))]
    sizes = [
        check_size(names.listed([variables.names[v] for v in scope]), variables.cardinalities[scope].tolist())
        for scope in chosen
    ]
    rows, counts = np.unique(variables.encode(table).astype(np.int64), axis=0, return_counts=True)
    loss = Likelihood(
        make_scopes(variables.cardinalities, chosen), sum(sizes), rows, counts.astype(float), method, MAX_MEMORY
    )

    def watch(iteration: int, objective: float, _: Floats) -> None:
        if callback is not None:
            callback(Progress("fitting", iteration, objective))

    found = minimise(loss, 1 / np.sqrt(0.5 * loss.counts + 2 * settings.c2 + 1), 0.0, float(c2), max_iter, tol, watch)
    notes = [PSEUDO] * (loss.method == "pseudo")
    if loss.method == "pseudo" and loss.terms < rows.size:
        notes.append(f"{1 - loss.terms / rows.size:.0%} of its terms need a blank cell, and were left out")
    outcome = len(found.history) - 1, found.converged, found.reason, frame.height, tuple(notes)
    factors = [
        Factor([variables.names[v] for v in scope], log_values=logs.reshape(variables.cardinalities[scope]))
        for scope, logs in zip(chosen, np.split(found.weights, np.cumsum(sizes)[:-1]), strict=True)
    ]
    return MRF(states, factors, report=FitReport(-found.loss, found.history[-1], found.history, *outcome))
