"""`refit` and `update` for a network with noisy nodes, which stay noisy.

The effect of each cause is a hidden variable, with a small table of its own given that cause, and so is the leak. EM
learns those tables as it does any other. In the layout, a noisy node's own place holds its leak, and the place of each
of its helpers holds the effects of one cause.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints, log_of
from sepset.core.names import listed
from sepset.core.shards import Shards
from sepset.engines.factors.graph import Scopes, make_tables
from sepset.engines.factors.noisy_counts import count_effects
from sepset.learning.em import EM
from sepset.learning.journal import journalled
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning import results
from sepset.models.bayesnet.learning.cases import CaseCounter, Cases, log_likelihood_of, observed_counts
from sepset.models.bayesnet.learning.layout import TableLayout, joined
from sepset.models.bayesnet.learning.priors import TablePrior
from sepset.models.bayesnet.learning.recipe import Refitted
from sepset.models.bayesnet.learning.results import NetworkFit
from sepset.models.bayesnet.learning.shards import TrainingTable
from sepset.models.bayesnet.learning.tables import TableParameters, TablesProblem, run_em
from sepset.models.bayesnet.noisy import effects
from sepset.models.bayesnet.noisy.lowering import Lowering
from sepset.models.bayesnet.noisy_max import NoisyMax
from sepset.models.bayesnet.table_cells import cut_into

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet


def refit(net: "BayesNet", data: TrainingTable, options: Refitted, em: EM, *, skip_unknown: bool) -> NetworkFit:
    """New tables and noisy parameters for `net`, by EM from its own."""
    variables = net.variables
    form = _Form(net)
    layout = form.layout
    is_frozen = np.isin(form.owners, variables.positions(options.frozen))
    start = TableParameters(joined([cpt.table for cpt in form.tables]))
    prior = _prior(form, options, is_frozen)

    cases = data.cases_from(variables, variables.match_columns(data.names), skip_unknown=skip_unknown)
    counters = cases.map(_Counter, form)
    observed, weight = counters.sum(_Counter.totals)
    imagined = np.where(start.probabilities > 0, prior.imagined_cases(layout, observed), 0.0)
    problem = _Problem(layout, counters, weight, imagined + prior.earlier_counts, is_frozen)
    with journalled(em.journal, partial(data.digest, variables), options, variables, net.edges, start, prior):
        learned = run_em(em, problem, start)
    if learned.log_likelihood == -math.inf:
        data.raise_at_impossible_row(net)

    tables = results.learned_cpts(layout, learned, prior, imagined, observed)
    cpts = tables[: len(variables)]
    for v, node in enumerate(net.cpts.values()):
        if is_frozen[v]:
            cpts[v] = node
        elif v in form.parts:
            cpts[v] = effects.gathered(node, [tables[part] for part in form.parts[v]])

    hidden = net.names_at(np.setdiff1d(np.arange(len(variables)), cases.variables_with_values()))
    seen = observed + prior.earlier_counts + layout.cells_of(is_frozen | form.is_effect)
    notes = [f"with no values, and so hidden: {listed(hidden)}"] if hidden else []
    notes += [*cases.notes_on_blanks(), *results.notes_on_unseen_rows(layout, seen, learned.counts)]
    if not options.is_update:
        for v, parts in form.parts.items():
            if not is_frozen[v]:
                notes += effects.notes_on_unseen_causes(cpts[v], [tables[part] for part in parts], variables)
    return NetworkFit(cpts, net.learned, results.fit_report(learned, data.total_weight, notes))


def refit_with_regressions(
    net: "BayesNet", data: TrainingTable, options: Refitted, em: EM, *, skip_unknown: bool
) -> NetworkFit:
    """New nodes for a network that has regressions too. Their learner takes each effect as a hidden variable."""
    from sepset.models.bayesnet.learning.mixed import refitting as mixed

    unfolding = effects.Unfolding([*net.variables.names, *data.names])
    nodes = dict(net.nodes)
    frozen = list(options.frozen)
    effect_names = {}
    for name, cpt in net.cpts.items():
        if cpt.noisy is None:
            continue
        if options.is_update and options.prior_size is None:
            TablePrior.from_experience(effects.tables_of(cpt))  # It refuses by the node's own name.
        of_causes, links = unfolding.unfold(cpt)
        nodes |= {node.name: node for node in (*of_causes, *links)}
        effect_names[name] = [node.name for node in of_causes]
        frozen += [node.name for node in links]
        if name in options.frozen:
            frozen += effect_names.pop(name)

    unfolded = type(net)(nodes.values(), missing=net.variables.missing, learned=net.learned)
    held = replace(options, frozen=tuple(dict.fromkeys(frozen)))
    fit = mixed.refit(unfolded, data, held, em, skip_unknown=skip_unknown)
    learned = {node.name: node for node in fit.cpts} | {name: net.nodes[name] for name in options.frozen}
    for name, parts in effect_names.items():
        learned[name] = effects.gathered(net.cpts[name], [learned[part] for part in parts])
    with_columns = net.variables.match_columns(data.names)
    hidden = [name for v, name in enumerate(net.variables.names) if v not in with_columns]
    notes = [f"with no values, and so hidden: {listed(hidden)}"] if hidden else []
    report = replace(fit.report, notes=(*notes, *unfolding.own_notes(fit.report.notes)))
    return NetworkFit([learned[name] for name in net.variables.names], net.learned, report)


def _prior(form: "_Form", options: Refitted, is_frozen: Bools) -> TablePrior:
    """By default an effect has one imagined case in each row: it is never seen, so there is nothing to back off to."""
    if not options.is_update:
        prior = TablePrior.chosen(form.layout, options.smoothing, options.prior_size)
        return prior._replace(backs_off=prior.backs_off & ~form.is_effect)
    if options.prior_size is not None:
        return TablePrior.from_tables(form.tables, options.prior_size)
    return TablePrior.from_experience(
        [effects.with_no_cases(cpt) if stays else cpt for cpt, stays in zip(form.tables, is_frozen, strict=True)]
    )


class _Form:
    """Where a network's parameters lie in a `TableLayout`."""

    def __init__(self, net: "BayesNet") -> None:
        self.lowering = lowering = Lowering(net.nodes.values())
        self.own_parents = net.dag.parents
        self.tables = [node for node in lowering.nodes if isinstance(node, CPT)]
        self.owners = np.arange(len(self.tables))  # the variable whose parameters each table holds
        self.parts: dict[int, Ints] = {}  # of each noisy node: the table of each cause in turn, and last of the leak
        parents = list(lowering.parents)
        for v, chain in lowering.chains.items():
            self.parts[v] = np.array(chain.links)[[*np.argsort(chain.axes), -1]]
            self.owners[chain.links] = v
            causes = [*([cause] for cause in net.dag.parents[v]), []]
            node = net.cpts[net.variables.names[v]]
            for part, table, cause in zip(self.parts[v], effects.tables_of(node), causes, strict=True):
                self.tables[part] = table
                parents[part] = cause
        self.is_effect = np.isin(self.owners, list(lowering.chains))
        self.layout = TableLayout(net.with_helpers.variables, parents)

    def noisy(self, variable: int, tables: Sequence[Floats]) -> NoisyMax:
        """One noisy node, with the parameters that these tables hold."""
        *of_causes, leak = (tables[part] for part in self.parts[variable])
        return NoisyMax.of(of_causes, leak, descending=self.lowering.chains[variable].noisy.descending)

    def add_counts(self, variable: int, by_row: Floats, counts: Sequence[Floats]) -> None:
        """Add counts that are laid out as one noisy node's `rows` to the `counts` of its tables."""
        bounds = self.lowering.chains[variable].noisy.first_row[1:]
        for part, rows in zip(self.parts[variable], np.split(by_row, bounds), strict=True):
            counts[part][:] += rows.reshape(counts[part].shape)


class _Family(NamedTuple):
    """The complete rows of one noisy node, with its states counted from the lowest."""

    causes: Ints
    states: Ints
    weights: Floats


class _Counter:
    """The E-step on one shard. A row with no blank has a closed form, and the rest go through the lowered network."""

    def __init__(self, cases: Cases, form: _Form) -> None:
        self._form = form
        lowering = form.lowering
        is_complete = cases.is_complete()
        complete = cases.take(is_complete)
        self._weight = float(cases.weights.sum())
        self._observed = self._plain_counts(cases, form.layout.scopes)
        self._complete_counts = self._plain_counts(complete, form.layout.scopes)
        self._families = {}
        for v, chain in lowering.chains.items():
            rows = complete if complete.is_set is None else complete.take(~complete.is_set[:, v])
            causes = np.ascontiguousarray(rows.codes[:, list(form.own_parents[v])])
            self._families[v] = _Family(causes, np.abs(rows.codes[:, v] - chain.noisy.lowest), rows.weights)
        incomplete = cases.take(~is_complete)
        self._with_blanks = CaseCounter(self._extended(incomplete), lowering.scopes) if len(incomplete.codes) else None

    def _extended(self, cases: Cases) -> Cases:
        """With a column for each helper. A node that an experiment set says nothing of its helpers."""
        lowering = self._form.lowering
        if cases.is_set is None:
            return Cases(lowering.extended_rows(cases.codes), cases.weights)
        codes = lowering.extended_rows(np.where(cases.is_set, -1, cases.codes))
        codes[:, : lowering.own_count] = cases.codes
        return Cases(codes, cases.weights, np.pad(cases.is_set, [(0, 0), (0, codes.shape[1] - lowering.own_count)]))

    def _plain_counts(self, cases: Cases, scopes: Scopes) -> Floats:
        counts = observed_counts(self._extended(cases), scopes)
        return np.where(self._form.layout.cells_of(self._form.is_effect), 0.0, counts)

    def totals(self) -> tuple[Floats, float]:
        """The counts of the plain tables that need no inference, and the weight of all the rows."""
        return self._observed, self._weight

    def e_step(self, probabilities: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and the expected count of every cell."""
        form = self._form
        tables = form.layout.split(probabilities)
        nodes = {v: form.noisy(v, tables) for v in form.parts}
        counts = self._complete_counts.copy()
        by_table = form.layout.split(counts)
        log_likelihood = log_likelihood_of(counts, log_of(probabilities))
        for v, noisy in nodes.items():
            rows = noisy.ascending(noisy.rows).copy()
            terms = noisy.ascending(noisy.log_terms).copy()
            of_family, by_row = count_effects(rows, terms, noisy.first_row, *self._families[v])
            log_likelihood += of_family
            form.add_counts(v, noisy.ascending(by_row), by_table)
        if self._with_blanks is not None:
            log_likelihood += self._count_rows_with_blanks(self._with_blanks, tables, nodes, by_table)
        return log_likelihood, counts

    def _count_rows_with_blanks(
        self, counter: CaseCounter, tables: list[Floats], nodes: dict[int, NoisyMax], counts: list[Floats]
    ) -> float:
        """A link's cell is a sum of parameters, and its count is shared among them in proportion."""
        form = self._form
        chains = {v: chain._replace(noisy=nodes[v]) for v, chain in form.lowering.chains.items()}
        lowered = list(tables)
        for chain in chains.values():
            for link, table in zip(chain.links, chain.tables(), strict=True):
                lowered[link] = table
        values = joined(lowered)
        log_likelihood, found = counter.e_step(make_tables(form.lowering.scopes, log_of(values), values))

        shapes = [table.shape for table in lowered]
        for v, of_table in enumerate(cut_into(found, shapes)):
            if not form.is_effect[v]:
                counts[v] += of_table
        derivatives = cut_into(np.divide(found, values, out=np.zeros(len(found)), where=values > 0), shapes)
        for v, chain in chains.items():
            by_row = chain.noisy.rows * chain.to_parameters([derivatives[link] for link in chain.links])
            form.add_counts(v, by_row, counts)
        return log_likelihood


class _Problem(TablesProblem):
    """The EM of tables, with an E-step that knows the noisy nodes."""

    def __init__(
        self, layout: TableLayout, counters: Shards[_Counter], weight: float, prior: Floats, frozen: Bools
    ) -> None:
        super().__init__(layout, counters, weight, prior, frozen)  # type: ignore[arg-type]
        self._noisy_counters = counters

    def e_step(self, parameters: TableParameters) -> tuple[float, Floats]:
        return self._noisy_counters.sum(_Counter.e_step, parameters.probabilities)

    def log_likelihood(self, parameters: TableParameters) -> float:
        return self.e_step(parameters)[0]
