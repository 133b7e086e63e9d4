"""What `BayesNet.fit`, `refit` and `update` do: read the table, run the learners, and report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import InputError
from sepset.core.frames import Frame
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.core.stopping import Stopping
from sepset.engines.structure.equivalence import undirected
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.dag import DAG
from sepset.models.bayesnet.learning import columns, structure
from sepset.models.bayesnet.learning.cases import Cases, Counter, by_name
from sepset.models.bayesnet.learning.recipe import Learned, Recipe
from sepset.models.bayesnet.learning.tables import Families, Run, learn_tables
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.variables import Variables

_HIDDEN_STARTS = 8
_TRIAL = Stopping(40, 1e-5)
_NAMED = 8  # the most variables whose unseen rows a report spells out


def fit(table: Any, recipe: Recipe, weights: Any, callback: Callback) -> BayesNet:
    frame, notes, rng = Frame(table), list[str](), checks.generator(recipe.seed)
    if not frame.height:
        raise InputError("there is no data to learn from")
    by_row, chosen = columns.row_weights(frame, weights), columns.chosen_columns(frame.names, recipe)
    tallies = {name: columns.tally(frame, name, by_row, recipe.missing) for name in chosen}
    listed = columns.make_variables(tallies, recipe, notes)
    variables = listed.reordered(by_name(listed.names))
    present = {v: name for v, name in enumerate(variables.names) if name in tallies}
    cases = Cases.of(variables.encode_columns(frame, present, by_row == 0), by_row)
    notes += _blanks(cases, list(present))
    search = None if recipe.edges is not None else structure.Search(cases, variables, recipe, rng, callback)
    arcs = structure.as_arcs(variables, recipe.edges or ()) if search is None else search.best()
    DAG(parents := structure.all_parents(arcs), variables.names)
    for name, _ in recipe.hidden:
        if not arcs[variables.position(name)].any():
            raise InputError(f"the hidden variable {name!r} needs a child; name one in `edges` or `required`")
    families = Families(variables.cards, parents, variables.names)
    counter, prior = Counter(cases, families.scopes), families.prior(recipe.smoothing, recipe.prior_size)
    direct, rows, partial = counter.survey()
    starts = [structure.first_tables(families, direct, rng) for _ in range(_HIDDEN_STARTS if recipe.hidden else 1)]
    if len(starts) > 1:
        starts.sort(key=lambda start: -learn_tables(families, counter.expect, start, prior, rows, _TRIAL).history[-1])
    stopping = Stopping(recipe.max_iter, recipe.tol) if partial else None
    run = learn_tables(families, counter.expect, starts[0], prior, rows, stopping, None, callback)
    learned = Learned(recipe)
    if search is not None:
        known = np.argwhere(arcs & (search.rules.required | ~search.rules.allowed.T)).tolist()
        open_edges = tuple((variables.names[a], variables.names[b]) for a, b in undirected(arcs, known))
        strengths = search.strengths() if recipe.bootstrap else ()
        learned = Learned(recipe, structure.graph_score(families, run, search.measure), open_edges, strengths)
    cpts = {cpt.name: cpt for cpt in _cpts(variables, families, run.cells, run.counts + prior)}
    report = _report(run, frame.height, [*notes, *_unseen(variables, families, direct, run.counts)])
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
    variables, frame, old = net.variables, Frame(table), net._graph.tables.values
    if not frame.height:
        raise InputError("there is no data to learn from")
    codes, frozen = variables.encode(table, skip_unknown), np.zeros(len(variables), bool)
    frozen[variables.positions(freeze)] = True
    cases = Cases.of(
        codes, by_row := columns.row_weights(frame, remembered_weights(net, frame) if weights is None else weights)
    )
    families = Families(variables.cards, net._dag.parents, variables.names)
    counts = (families.prior(*prior) if isinstance(prior, tuple) else prior) * (old > 0)
    direct, rows, partial = (counter := Counter(cases, families.scopes)).survey()
    run = learn_tables(families, counter.expect, old, counts, rows, stopping if partial else None, frozen, callback)
    if run.log_likelihood == -np.inf:
        net._possible(np.where(by_row > 0, net.log_likelihoods(table, unknown="missing"), 0), codes, MAX_MEMORY)
    new = _cpts(variables, families, run.cells, run.counts + counts)
    cpts = [kept if held else cpt for kept, cpt, held in zip(net.cpts.values(), new, frozen, strict=True)]
    filled = np.flatnonzero(cases.codes.max(axis=0) >= 0).tolist()
    hidden = [name for v, name in enumerate(variables.names) if v not in filled]
    notes = [f"with no values, and so hidden: {names.listed(hidden)}"] * bool(hidden) + _blanks(cases, filled)
    notes += _unseen(variables, families, direct + families.spread(frozen), run.counts)
    return BayesNet(
        cpts, name=net.name, missing=variables.missing, learned=net.learned, report=_report(run, frame.height, notes)
    )


def remembered_weights(net: BayesNet, frame: Frame) -> Name | None:
    """The column that weighed the rows when the network was learned, if this table has it too."""
    wanted = (
        str(net.learned.recipe.weights).casefold() if net.learned and net.learned.recipe.weights is not None else None
    )
    return next((name for name in frame.names if str(name).casefold() == wanted), None)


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


def _blanks(cases: Cases, observed: list[int]) -> list[str]:
    blank = (cases.codes < 0)[:, observed]
    cells, rows = float(cases.weights @ blank.sum(axis=1)), float(cases.weights @ blank.any(axis=1))
    return [
        f"{counted(round(cells), 'blank cell')} in {counted(round(rows), 'row')} were summed over; every row counts"
    ] * bool(cells)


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
