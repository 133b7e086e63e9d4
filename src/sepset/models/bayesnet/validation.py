"""How well a network predicts one column: as it stands, or learned afresh in each fold of a cross-validation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints, distinct_rows
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame
from sepset.core.names import Name
from sepset.core.report import Callback, Progress
from sepset.models.bayesnet.learning import columns, fitting
from sepset.models.bayesnet.learning.cases import by_name
from sepset.models.bayesnet.model import BayesNet
from sepset.models.evaluation import Predictions
from sepset.models.factored.variables import as_numbers

FOLDS = 10


@dataclass(frozen=True, eq=False)
class NetworkPredictions(Predictions):
    """A network's predictions, with `notes` on whatever may flatter them."""

    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *self.notes])


def _learned_from(net: BayesNet, table: Any, weights: Floats) -> bool:
    if net.report is None or net.report.steps != len(weights):
        return False
    logs = net.log_likelihoods(table, unknown="missing")[weights > 0]
    return bool(np.isclose(logs @ weights[weights > 0], net.report.log_likelihood, rtol=1e-9))


def _relearned(net: BayesNet, table: Any, weights: Floats, target: Name) -> BayesNet:
    """On the rows that have weight. Bins and structure are found anew, or the held-out rows would have shaped them."""
    if (how := net.refitted) is not None:
        options = {"smoothing": how.smoothing, "prior_size": how.prior_size, "max_iter": how.max_iter, "tol": how.tol}
        return net.refit(table, freeze=how.frozen, weights=weights, unknown="missing", **options)
    if net.learned is None:
        return net.refit(table, weights=weights, unknown="missing")
    recipe, variables = net.learned.recipe, net.variables
    kept = tuple(name for name in variables.names if name not in dict(recipe.hidden))
    states = tuple((name, tuple(variables[name])) for name in kept if name not in variables.bins)
    cuts = dict.fromkeys(variables.bins, recipe.bins) | dict(recipe.column_bins)
    cuts |= {target: variables.bins[target].cuts} if target in variables.bins else {}
    has_values = (variables.encode(table, True)[weights > 0] >= 0).any(axis=0)
    cuts |= {name: () for name in variables.bins if not has_values[variables.position(name)]}
    same = replace(recipe, columns=kept, states=states, column_bins=tuple(cuts.items()), bootstrap=0)
    return fitting.fit(table, same, weights, None)


def evaluate(
    net: BayesNet,
    table: Any,
    target: Name | None,
    folds: int | None,
    seed: int | None,
    unknown: str,
    callback: Callback,
) -> Predictions:
    frame, recipe = Frame(table), net.learned.recipe if net.learned else None
    if target is None and (target := recipe.target if recipe else None) is None:
        raise InputError(f"name the `target` to predict: one of {names.listed(net.variables.names)}")
    codes = net.variables.encode(table, names.skips_unknown(unknown))
    true, name = codes[:, (v := net.variables.position(target))].astype(np.int64), net.variables.names[v]
    if true.max(initial=-1) < 0:
        raise InputError(f"the table has no value of {name!r} to compare with")
    weights = columns.row_weights(frame, fitting.remembered_weights(net, frame.names))
    updated = net.refitted is not None and net.refitted.is_update
    if folds is None:
        folds = 0 if updated else FOLDS * _learned_from(net, table, weights)
    if checks.whole_number(folds, "folds") == 0:
        laws = net.predict_proba(table, name, unknown=unknown)
        result = NetworkPredictions.of(net.variables[name], true, laws, weights, name, 0)
        return replace(result, notes=("This is not cross-validated, and the network may have learned from these rows.",) if net.report else ())
    if updated:
        raise InputError("an updated network cannot be cross-validated")
    rng, laws = checks.generator(seed), np.zeros((len(true), net.variables.cardinalities[v]))
    folds = min(checks.whole_number(folds, "folds", 2), max(len(true), int(weights.sum())))
    checks.check_memory(16 * folds * len(true), f"{folds:,} folds")
    kinds = distinct_rows(codes[:, by_name(net.variables.names)])[1]
    shares = (_deal(true, kinds, folds, rng)[:, None] == np.arange(folds)).astype(float)
    if _is_counted_table(net, frame, weights):  # Counts of cases: held out whole, a cell would never be seen.
        counts, order = np.maximum(weights, 1).astype(np.int64), np.argsort(kinds, kind="stable")
        shares[order] = rng.multinomial(counts[order], np.full(folds, 1 / folds)) / counts[order, None]
    for fold, share in enumerate(shares.T):
        if callback is not None:
            callback(Progress(f"fold {fold + 1} of {folds}", 0, 0.0))
        if len(held := np.flatnonzero(share)):
            model = _relearned(net, table, weights * (1 - share), name)
            try:
                laws[held] += share[held, None] * model.predict_proba(frame.take(held), name, unknown=unknown)
            except BadValue as error:
                raise type(error)(int(held[error.step]), error.cause) from None
    return NetworkPredictions.of(net.variables[name], true, laws, weights, name, folds)


def _is_counted_table(net: BayesNet, frame: Frame, weights: Floats) -> bool:
    if weights.max() <= 1 or (weights % 1 != 0).any():
        return False
    rows = np.count_nonzero(weights)
    cells = 1
    for v, column in net.variables.match_columns(frame.names).items():
        values = frame.factorized(column)[0]
        if net.variables.names[v] in net.variables.bins and columns.is_measurement(as_numbers(values), rows):
            return False
        cells *= max(len(values), 1)
    return rows <= 30 or (cells <= 10 * rows and rows <= max(cells, 100))


def _deal(true: Ints, kinds: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """Each row's fold, with every class spread evenly over the folds."""
    order = np.argsort(kinds, kind="stable")[rng.permutation(len(true))]
    dealt = np.empty(len(true), np.int64)
    dealt[order[np.argsort(true[order], kind="stable")]] = np.arange(len(true)) % folds
    return dealt
