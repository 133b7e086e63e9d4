"""What `BayesNet.fit`, `refit` and `update` do: read the table, run the learners, and report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Bools, Floats
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import Callback, FitReport
from sepset.engines.structure.equivalence import undirected
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning import structure
from sepset.models.bayesnet.learning.cases import by_name
from sepset.models.bayesnet.learning.cutting import Cutting
from sepset.models.bayesnet.learning.recipe import Learned, Recipe, Refitted
from sepset.models.bayesnet.learning.shards import Counters, Table
from sepset.models.bayesnet.learning.tables import Families, Run, learn_tables
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.variables import Variables

_HIDDEN_STARTS = 8
_TRIAL = Stopping(40, 1e-5)
_NAMED = 8  # the most variables whose unseen rows a report spells out


class Prior(NamedTuple):
    """What the tables are learned from, besides the rows. Each array has a count for every cell."""

    smoothing: float | None = None
    size: float | None = None  # of a BDeu prior
    given: Floats | None = None  # imagined cases, for the tables that do not back off
    backs_off: Bools | None = None  # with `given`, for each variable; else all do unless another prior is asked for
    earlier: Floats | float = 0.0  # real cases, from the rows of an earlier fit
    earlier_direct: Floats | float = 0.0  # those of them in which the family had no blank

    def backing_off(self, variables: int) -> Bools:
        if self.backs_off is not None:
            return self.backs_off
        return np.full(variables, self.smoothing is None and self.size is None)

    def imagined(self, variables: Variables, families: Families, direct: Floats) -> Floats:
        """`direct` are the counts of the rows in which each family has no blank."""
        plain = families.prior(self.smoothing, self.size) if self.given is None else self.given
        backing_off = self.backing_off(len(families.sizes))
        if not backing_off.any():
            return plain
        binned = np.array([name in variables.bins for name in variables.names])
        return np.where(families.spread(backing_off), families.backed_off(direct + self.earlier_direct, binned), plain)


def fit(table: Any, recipe: Recipe, weights: Any, callback: Callback) -> BayesNet:
    data = Table(table)
    data.weigh(weights)
    notes: list[str] = []
    rng = checks.generator(recipe.seed)
    listed, to_cut = data.variables(recipe, notes)
    variables = listed.reordered(by_name(listed.names))
    searched = recipe.edges is None and recipe.method != "naive-bayes"
    if searched:
        data.require_in_memory()
    cutting = Cutting(data, variables, to_cut, recipe) if to_cut else None
    first_arcs = None
    if cutting is not None:
        first_arcs = cutting.choose_cuts(callback)
        variables = cutting.variables()

    search = None
    if searched:
        cases = data.cases(variables, data.columns_of(variables), False)
        search = structure.Search(cases.in_memory(), variables, recipe, rng, callback)
        arcs = search.best(first_arcs)
    else:
        arcs = structure.fixed_arcs(variables, recipe)
    for name, _ in recipe.hidden:
        if not arcs[variables.position(name)].any():
            raise InputError(f"the hidden variable {name!r} needs a child; name one in `edges` or `required`")
    firm = arcs
    amend = None
    if cutting is not None and searched:
        weak = cutting.weak_edges(arcs)
        firm = arcs & ~weak
        amend = partial(cutting.finish_resample, firm, weak)
    strengths: tuple[tuple[Name, Name, float], ...] = ()
    if search is not None and recipe.bootstrap:
        strengths = search.strengths(amend)
    if cutting is not None:
        arcs = cutting.finish(arcs)
        variables = cutting.variables()
    if cutting is not None or not searched:
        cases = data.cases(variables, data.columns_of(variables), False)

    families = Families(variables.cardinalities, structure.all_parents(arcs), variables.names)
    counter = cases.counter(families.scopes)
    prior = Prior(recipe.smoothing, recipe.prior_size)
    imagined = prior.imagined(variables, families, counter.direct)
    start = _best_start(families, counter, imagined, _HIDDEN_STARTS if recipe.hidden else 1, rng)
    stopping = Stopping(recipe.max_iter, recipe.tol) if counter.partial else None
    run = learn_tables(families, counter.expect, start, imagined, counter.rows, stopping, None, callback)

    learned = Learned(recipe) if search is None else _about_search(search, arcs, firm, families, run)
    learned = replace(learned, strengths=strengths)
    cpts = {cpt.name: cpt for cpt in _cpts(variables, families, run, prior, imagined, counter.direct)}
    notes += [*cases.notes, *_unseen(variables, families, counter.direct, run.counts)]
    report = _report(run, data.height, notes)
    return BayesNet([cpts[name] for name in listed.names], missing=recipe.missing, learned=learned, report=report)


def _best_start(
    families: Families, counter: Counters, imagined: Floats, count: int, rng: np.random.Generator
) -> Floats:
    def after_a_trial(start: Floats) -> float:
        return learn_tables(families, counter.expect, start, imagined, counter.rows, _TRIAL).history[-1]

    starts = [structure.first_tables(families, counter.direct, rng) for _ in range(count)]
    return starts[0] if count == 1 else max(starts, key=after_a_trial)


def _about_search(search: structure.Search, arcs: Bools, firm: Bools, families: Families, run: Run) -> Learned:
    recipe = search.recipe
    known = arcs & (search.rules.required | ~search.rules.allowed.T)
    if recipe.method == "chow-liu":
        # A tree has no colliders by design, so one given direction says nothing about the others.
        open_edges = [(a, b) for a, b in np.argwhere(arcs & ~known).tolist()]
    else:
        either_way = set(undirected(arcs, np.argwhere(known).tolist()))
        if (arcs != firm).any():
            either_way.update(undirected(firm, np.argwhere(known & firm).tolist()))
            either_way.update((a, b) for a, b in np.argwhere(arcs & ~firm & ~known).tolist())
        open_edges = sorted(either_way)
    named = tuple((search.variables.names[a], search.variables.names[b]) for a, b in open_edges)
    return Learned(recipe, structure.graph_score(families, run, search.measure), named)


def refit(
    net: BayesNet,
    table: Any,
    prior: Prior,
    weights: Any,
    freeze: Any,
    stopping: Stopping,
    skip_unknown: bool,
    callback: Callback,
) -> BayesNet:
    variables = net.variables
    old = net.factor_graph.tables.values
    frozen = np.isin(np.arange(len(variables)), variables.positions(freeze))
    data = Table(table)
    data.weigh(remembered_weights(net, data.names) if weights is None else weights)
    cases = data.cases(variables, variables.match_columns(data.names), skip_unknown)
    families = Families(variables.cardinalities, net.dag.parents, variables.names)
    counter = cases.counter(families.scopes)
    imagined = prior.imagined(variables, families, counter.direct) * (old > 0)
    run = learn_tables(
        families,
        counter.expect,
        old,
        imagined + prior.earlier,
        counter.rows,
        stopping if counter.partial else None,
        frozen,
        callback,
    )
    if run.log_likelihood == -np.inf:
        data.raise_impossible(net)
    new = _cpts(variables, families, run, prior, imagined, counter.direct)
    cpts = [kept if held else cpt for kept, cpt, held in zip(net.cpts.values(), new, frozen, strict=True)]

    notes = []
    if hidden := [name for v, name in enumerate(variables.names) if v not in cases.filled]:
        notes.append(f"with no values, and so hidden: {names.listed(hidden)}")
    notes += cases.notes
    notes += _unseen(variables, families, counter.direct + prior.earlier + families.spread(frozen), run.counts)
    held_names = net.names_at(np.flatnonzero(frozen).tolist())
    refitted = Refitted(prior.given is not None, held_names, prior.smoothing, prior.size, stopping.max_iter, stopping.tol)
    return BayesNet(
        cpts, refitted=refitted, name=net.name, missing=variables.missing, learned=net.learned, report=_report(run, data.height, notes)
    )


def remembered_weights(net: BayesNet, columns: Sequence[Name]) -> Name | None:
    """The column that weighed the rows when the network was learned, if this table has it too."""
    wanted = (
        str(net.learned.recipe.weights).casefold() if net.learned and net.learned.recipe.weights is not None else None
    )
    return next((name for name in columns if str(name).casefold() == wanted), None)


def as_prior(net: BayesNet, prior_size: float | None) -> Prior:
    """All that the network has learned; or with `prior_size`, its tables as if they were worth so many rows."""
    given = []
    earlier = []
    direct = []
    for cpt in net.cpts.values():
        counts = np.zeros(cpt.table.shape)
        if prior_size is not None:
            whole = cpt.table * checks.positive(prior_size, "prior_size") * len(cpt.states) / cpt.table.size
        elif cpt.experience is None:
            raise InputError(
                f"the table of {cpt.name!r} was not learned; say with prior_size how many rows it is worth"
            )
        else:
            whole = cpt.table * cpt.experience[..., None]
            counts = counts if cpt.counts is None else cpt.counts
        given.append(np.maximum(whole - counts, 0).reshape(-1))
        earlier.append(counts.reshape(-1))
        direct.append((cpt.observed_counts if counts is cpt.counts else counts).reshape(-1))
    backs_off = np.array([prior_size is None and cpt.backs_off for cpt in net.cpts.values()])
    return Prior(given=np.concatenate(given), backs_off=backs_off, earlier=np.concatenate(earlier), earlier_direct=np.concatenate(direct))


def _cpts(variables: Variables, families: Families, run: Run, prior: Prior, imagined: Floats, direct: Floats) -> Iterator[CPT]:
    observed = families.split(direct + prior.earlier_direct)
    tables = families.split(run.cells)
    counts = families.split(run.counts + prior.earlier)
    with_imagined = families.split(run.counts + prior.earlier + imagined)
    backing_off = prior.backing_off(len(variables))
    for v, name in enumerate(variables.names):
        yield CPT(
            name,
            variables.states[v],
            tables[v],
            [variables.names[u] for u in families.parents[v]],
            label=variables.labels.get(name),
            bins=variables.bins.get(name),
            experience=with_imagined[v].sum(axis=-1),
            counts=counts[v],
            observed_counts=None if np.allclose(observed[v], counts[v], rtol=1e-9) else observed[v],
            backs_off=bool(backing_off[v]),
        )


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
