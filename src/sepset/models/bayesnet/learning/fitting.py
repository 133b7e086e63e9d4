"""What `BayesNet.fit`, `refit` and `update` do: read the table, run the learners, and report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import Callback, FitReport
from sepset.core.stopping import Stopping
from sepset.engines.structure.equivalence import undirected
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.dag import DAG
from sepset.models.bayesnet.learning import structure
from sepset.models.bayesnet.learning.cases import by_name
from sepset.models.bayesnet.learning.recipe import Learned, Recipe
from sepset.models.bayesnet.learning.shards import Table
from sepset.models.bayesnet.learning.tables import Families, Run, learn_tables
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.variables import Variables

_HIDDEN_STARTS = 8
_TRIAL = Stopping(40, 1e-5)
_NAMED = 8  # the most variables whose unseen rows a report spells out


def fit(table: Any, recipe: Recipe, weights: Any, callback: Callback) -> BayesNet:
    data, notes, rng = Table(table), list[str](), checks.generator(recipe.seed)
    data.weigh(weights)
    listed = data.variables(recipe, notes)
    variables = listed.reordered(by_name(listed.names))
    cases = data.cases(variables, {v: name for v, name in enumerate(variables.names) if name in data.names}, False)
    search = None
    if recipe.edges is not None or recipe.method == "naive-bayes":
        arcs = (
            structure.make_rules(variables, recipe).required
            if recipe.edges is None
            else structure.as_arcs(variables, recipe.edges)
        )
    else:
        arcs = (search := structure.Search(cases.in_memory(), variables, recipe, rng, callback)).best()
    DAG(parents := structure.all_parents(arcs), variables.names)
    for name, _ in recipe.hidden:
        if not arcs[variables.position(name)].any():
            raise InputError(f"the hidden variable {name!r} needs a child; name one in `edges` or `required`")
    families = Families(variables.cards, parents, variables.names)
    counter, prior = cases.counter(families.scopes), families.prior(recipe.smoothing, recipe.prior_size)
    direct, rows = counter.direct, counter.rows
    starts = [structure.first_tables(families, direct, rng) for _ in range(_HIDDEN_STARTS if recipe.hidden else 1)]
    if len(starts) > 1:
        starts.sort(key=lambda start: -learn_tables(families, counter.expect, start, prior, rows, _TRIAL).history[-1])
    stopping = Stopping(recipe.max_iter, recipe.tol) if counter.partial else None
    run = learn_tables(families, counter.expect, starts[0], prior, rows, stopping, None, callback)
    learned = Learned(recipe)
    if search is not None:
        known = np.argwhere(arcs & (search.rules.required | ~search.rules.allowed.T)).tolist()
        open_edges = tuple((variables.names[a], variables.names[b]) for a, b in undirected(arcs, known))
        strengths = search.strengths() if recipe.bootstrap else ()
        learned = Learned(recipe, structure.graph_score(families, run, search.measure), open_edges, strengths)
    cpts = {cpt.name: cpt for cpt in _cpts(variables, families, run.cells, run.counts + prior)}
    report = _report(run, data.height, [*notes, *cases.notes, *_unseen(variables, families, direct, run.counts)])
    return BayesNet([cpts[name] for name in listed.names], missing=recipe.missing, learned=learned, report=report)


def refit(
    net: BayesNet,
    table: Any,
    prior: tuple[float | None, float | None] | Floats,
    weights: Any,
    freeze: Any,
    stopping: Stopping,
    skip_unknown: bool,
    callback: Callback,
) -> BayesNet:
    """`prior` is a count for every cell, or else the smoothing and the prior size."""
    variables, data, old = net.variables, Table(table), net._graph.tables.values
    frozen = np.isin(np.arange(len(variables)), variables.positions(freeze))
    data.weigh(remembered_weights(net, data.names) if weights is None else weights)
    cases = data.cases(variables, variables.match_columns(data.names), skip_unknown)
    families = Families(variables.cards, net._dag.parents, variables.names)
    counts, counter = (
        (families.prior(*prior) if isinstance(prior, tuple) else prior) * (old > 0),
        cases.counter(families.scopes),
    )
    run = learn_tables(
        families, counter.expect, old, counts, counter.rows, stopping if counter.partial else None, frozen, callback
    )
    if run.log_likelihood == -np.inf:
        data.raise_impossible(net)
    new = _cpts(variables, families, run.cells, run.counts + counts)
    cpts = [kept if held else cpt for kept, cpt, held in zip(net.cpts.values(), new, frozen, strict=True)]
    hidden = [name for v, name in enumerate(variables.names) if v not in cases.filled]
    notes = [f"with no values, and so hidden: {names.listed(hidden)}"] * bool(hidden) + cases.notes
    notes += _unseen(variables, families, counter.direct + families.spread(frozen), run.counts)
    return BayesNet(
        cpts, name=net.name, missing=variables.missing, learned=net.learned, report=_report(run, data.height, notes)
    )


def remembered_weights(net: BayesNet, columns: Sequence[Name]) -> Name | None:
    """The column that weighed the rows when the network was learned, if this table has it too."""
    wanted = (
        str(net.learned.recipe.weights).casefold() if net.learned and net.learned.recipe.weights is not None else None
    )
    return next((name for name in columns if str(name).casefold() == wanted), None)


def experience(net: BayesNet, prior_size: float | None) -> Floats:
    """The network as a Dirichlet prior: a count for every cell."""
    counts = []
    for cpt in net.cpts.values():
        if prior_size is not None:
            counts.append(cpt.table * checks.positive(prior_size, "prior_size") * len(cpt.states) / cpt.table.size)
        elif cpt.experience is None:
            raise InputError(
                f"the table of {cpt.name!r} was not learned; say with prior_size how many rows it is worth"
            )
        else:
            counts.append(cpt.table * cpt.experience[..., None])
    return np.concatenate([each.reshape(-1) for each in counts])


def _cpts(variables: Variables, families: Families, cells: Floats, counts: Floats) -> Iterator[CPT]:
    for v, (table, own) in enumerate(zip(families.split(cells), families.split(counts), strict=True)):
        name, parents = variables.names[v], [variables.names[u] for u in families.parents[v]]
        extras = {"label": variables.labels.get(name), "bins": variables.bins.get(name), "experience": own.sum(axis=-1)}
        yield CPT(name, variables.states[v], table, parents, **extras)


def _report(run: Run, rows: int, notes: Sequence[str]) -> FitReport:
    outcome = len(run.history) - 1, run.converged, run.reason, rows
    return FitReport(run.log_likelihood, run.history[-1], run.history, *outcome, tuple(notes))


def _unseen(variables: Variables, families: Families, direct: Floats, expected: Floats) -> Iterator[str]:
    """Parent combinations that no row shows, and that the blanks do not stand in for."""
    rest: list[Name] = []
    shown = 0
    for v, (seen, guessed) in enumerate(zip(families.split(direct), families.split(expected), strict=True)):
        never = np.argwhere((seen.sum(axis=-1) == 0) & (guessed.sum(axis=-1) < 0.5)).tolist() if seen.ndim > 1 else []
        if never and shown >= _NAMED:
            rest.append(variables.names[v])
        elif never:
            pairs = (zip(families.parents[v], row, strict=True) for row in never[:3])
            named = "; ".join(
                ", ".join(f"{variables.names[u]}={variables.states[u][x]}" for u, x in each) for each in pairs
            )
            more, shown = f"; and {len(never) - 3:,} more" * (len(never) > 3), shown + 1
            yield f"for {variables.names[v]!r}, these parent combinations were never seen: {named}{more}"
    if rest:
        yield f"some parent combinations were never seen for {names.listed(rest)} too"
