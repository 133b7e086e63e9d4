"""The Bayesian network: P(x) is the product over variables of P(x_v | its parents)."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Bools, Floats, Ints, log_of
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import InputError
from sepset.core.frames import Frame
from sepset.core.immutable import FrozenDict
from sepset.core.names import Name, counted
from sepset.core.report import Callback, FitReport
from sepset.engines.factors import ancestral
from sepset.engines.factors.graph import FactorGraph, make_scopes, make_tables
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.dag import DAG
from sepset.models.bayesnet.learning.recipe import Learned, Recipe, Refitted, blank_marks
from sepset.models.bayesnet.support import shares_by_row, unseen_row_notes
from sepset.models.factored.cases import CaseQueries
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.variables import Variables

if TYPE_CHECKING:
    from sepset.models.evaluation import Predictions
    from sepset.models.mrf.model import MRF


class Independence(NamedTuple):
    """`variable` is independent of `others`, given `given`."""

    variable: Name
    others: tuple[Name, ...]
    given: tuple[Name, ...]

    def __str__(self) -> str:
        condition = f" | {', '.join(map(str, self.given))}" if self.given else ""
        return f"{self.variable} ⊥ {', '.join(map(str, self.others))}{condition}"


class BayesNet(CaseQueries):
    """A `CPT` for each variable, in any order. In a query, `do` sets variables by intervention: it cuts the arrows
    into them, so it says nothing about their causes."""

    kind = "bayesnet"
    _in_lanes = True

    def __init__(
        self,
        cpts: Iterable[CPT],
        *,
        name: str | None = None,
        missing: Any = (),
        learned: Learned | None = None,
        report: FitReport | None = None,
        refitted: Refitted | None = None,
    ) -> None:
        tables = list(cpts)
        if not tables or not all(isinstance(cpt, CPT) for cpt in tables):
            raise InputError("a network needs a list of one CPT or more")
        order = names.check_names([cpt.name for cpt in tables], len(tables), "variable")
        self.cpts, self.name, self.report = FrozenDict(zip(order, tables, strict=True)), name, report
        labels, bins = ({c.name: getattr(c, key) for c in tables if getattr(c, key)} for key in ("label", "bins"))
        self.variables = Variables(order, [cpt.states for cpt in tables], labels, bins, blank_marks(missing))
        self.learned = learned
        self.refitted = refitted
        index = {variable: v for v, variable in enumerate(order)}
        for cpt in tables:
            for axis, parent in enumerate(cpt.parents):
                if parent not in index:
                    raise InputError(f"for {cpt.name!r}, {names.unknown(parent, order, 'parent')}")
                cpt.check_parent(axis, self.cpts[parent].states)
        self.dag = DAG([[index[parent] for parent in cpt.parents] for cpt in tables], order)
        scopes = make_scopes(
            self.variables.cardinalities, [[*parents, v] for v, parents in enumerate(self.dag.parents)]
        )
        values = np.concatenate([cpt.table.reshape(-1) for cpt in tables])
        self.factor_graph = FactorGraph(scopes, make_tables(scopes, log_of(values), values))

    def __repr__(self) -> str:
        return f"<BayesNet: {counted(len(self.variables), 'variable')}, {counted(len(self.edges), 'edge')}>"

    def relevant_factors(self, wanted: Bools, forced: Sequence[int]) -> tuple[Bools, Bools]:
        """The table of a variable with no wanted descendant sums to 1, and is dropped."""
        present = wanted.copy()
        if not wanted.all():
            present[list(self.dag.ancestors(np.flatnonzero(wanted).tolist(), set(forced)))] = True
        active = present.copy()
        active[list(forced)] = False
        return active, present

    def _log_normaliser(self, max_memory: float) -> float:
        return 0.0

    def _draw(self, count: int, rng: np.random.Generator, evidence: Evidence, max_memory: float) -> Ints:
        """With no evidence, parents first, which needs no junction tree."""
        fixed = evidence.fixed(len(self.variables))
        if evidence:
            return super()._draw(count, rng, evidence, max_memory)
        order = np.array([v for v in self.dag.order if fixed[v] < 0], np.int64)
        return ancestral.draw(self.factor_graph, order, fixed, count, rng)[0]

    def _approximate_normaliser(self, method: str, max_memory: float, options: dict[str, Any]) -> float:
        return 0.0

    def sampling_order(self) -> list[int]:
        return self.dag.order

    def to_mrf(self) -> "MRF":
        """The same law as a random field on the moral graph."""
        from sepset.models.mrf.model import MRF

        return MRF.from_bayesnet(self)

    def edge_positions(self) -> list[tuple[int, int]]:
        return [(parent, child) for child, parents in enumerate(self.dag.parents) for parent in parents]

    # Structure.

    @cached_property
    def edges(self) -> tuple[tuple[Name, Name], ...]:
        """Each (parent, child)."""
        return tuple((parent, cpt.name) for cpt in self.cpts.values() for parent in cpt.parents)

    @property
    def free_parameters(self) -> int:
        return sum(cpt.free_parameters for cpt in self.cpts.values())

    @property
    def joint_parameters(self) -> int:
        """The free parameters of the full joint table."""
        return math.prod(map(len, self.variables.states)) - 1

    def factorization(self) -> str:
        """Such as "P(rain) P(wet | rain)", parents first."""
        return " ".join(self.cpts[name].term for name in self.names_at(self.dag.order))

    def open_path(self, a: Any, b: Any, given: Any = ()) -> tuple[Name, ...] | None:
        """A shortest path between two variables or sets that `given` does not block; None if there is none."""
        path = self.dag.open_path(*self.variables.disjoint(a, b, given))
        return None if path is None else self.names_at(path)

    def d_separated(self, a: Any, b: Any, given: Any = ()) -> bool:
        """Whether the graph makes `a` and `b` independent, given `given`. `open_path` shows why not."""
        return self.open_path(a, b, given) is None

    def markov_blanket(self, variable: Name) -> tuple[Name, ...]:
        """Its parents, its children and their other parents."""
        return self.names_at(self.dag.blanket(self.variables.position(variable)))

    def moral_graph(self) -> tuple[tuple[Name, ...], ...]:
        """The undirected edges that join each variable to its parents, and those to one another."""
        return tuple(map(self.names_at, self.dag.moral_edges()))

    def undirected_edges(self) -> tuple[tuple[Name, Name], ...]:
        """The edges that point the other way in some graph with the same independences, so that no data can tell
        their direction. With the other edges, they are the equivalence class."""
        from sepset.engines.structure.equivalence import undirected
        from sepset.models.bayesnet.learning.structure import as_arcs

        pairs = undirected(as_arcs(self.variables, self.edges))
        return tuple((self.variables.names[a], self.variables.names[b]) for a, b in pairs)

    def independences(self) -> list[Independence]:
        """Each variable is independent of its other non-descendants, given its parents. All that the graph implies
        follows from these."""
        found = []
        for v, parents in enumerate(self.dag.parents):
            if others := sorted(set(range(len(self.variables))) - self.dag.descendants([v]) - set(parents)):
                found.append(Independence(self.variables.names[v], self.names_at(others), self.names_at(parents)))
        return found

    # Tables of cases. A blank is unobserved, and a column that names no variable is ignored.

    def resolve_evidence(self, evidence: Any, likelihoods: Any, do: Any) -> Evidence:
        found = super().resolve_evidence(evidence, likelihoods, do)
        if found.forced and self.learned and (doubt := self.learned.doubtful_cause(self.names_at(found.forced))):
            raise InputError(doubt)
        return found

    def caveats(self, asked: Sequence[int], evidence: Evidence) -> tuple[str, ...]:
        return unseen_row_notes(self, asked, evidence)

    def _row_weights(self, table: Any) -> Floats | float:
        from sepset.models.bayesnet.learning.columns import row_weights
        from sepset.models.bayesnet.learning.fitting import remembered_weights

        column = remembered_weights(self, (frame := Frame(table)).names)
        return 1.0 if column is None else row_weights(frame, column)

    def unseen_shares(
        self, table: Any, variable: Name, *, unknown: str = "error", max_memory: float = MAX_MEMORY
    ) -> Floats:
        """For each row, the share of its `predict_proba` that rests on parent combinations with no case in the data."""
        target = self.variables.position(variable)
        codes = self.variables.encode(table, names.skips_unknown(unknown), [target])
        return shares_by_row(self, codes, target, max_memory)

    def fill(self, table: Any, *, unknown: str = "error", max_memory: float = MAX_MEMORY) -> Any:
        """The table with each blank given its own likeliest state, and that state's probability in a column `p_NAME`.

        A variable with no column is added. A blank among numbers that were cut into bins gets its bin's median.
        """
        from sepset.models.bayesnet.filling import fillings

        frame, new = Frame(table), dict[Name, Array]()
        columns = self.variables.match_columns(frame.names)
        for each in fillings(self, self.variables.encode(table, names.skips_unknown(unknown)), max_memory):
            if (column := columns.get(self.variables.position(each.variable))) is None:
                new[each.variable] = each.values
            else:
                old = frame[column].astype(object)
                truths = not each.blank.all() and isinstance(old[each.blank.argmin()], bool)
                new[column] = np.where(each.blank, each.values.astype(bool if truths else object).astype(object), old)
            new[names.unused(f"p_{each.variable}", {*map(str, [*frame.names, *new])})] = each.probabilities
        return frame.with_columns(new)

    def evaluate(
        self,
        table: Any,
        target: Name | None = None,
        *,
        folds: int | None = None,
        seed: int | None = 0,
        unknown: str = "error",
        callback: Callback = None,
    ) -> "Predictions":
        """Accuracy, log loss and calibration in predicting `target` from the rest of each row.

        With `folds`, each part of the table is predicted by a network learned from the rest as this one was. By
        default there are ten on the table that this network was learned from, and on any other it is used as it is.
        """
        from sepset.models.bayesnet.validation import evaluate

        return evaluate(self, table, target, folds, seed, unknown, callback)

    # Learning.

    @classmethod
    def fit(
        cls, table: Any, edges: Any = None, *, weights: Any = None, callback: Callback = None, **options: Any
    ) -> "BayesNet":
        """Learn a network from a table, blanks and all. `edges` are (parent, child) pairs; None learns them too.

        The structure: `method` ("hill-climbing", "pc", "chow-liu", or with a `target`, "naive-bayes" or "tan"),
        `score` ("bic" or "bdeu"), `required`, `forbidden`, `tiers`, `max_parents`, `tabu`, `restarts`, `alpha` and
        `bootstrap`. The tables: `smoothing` or `prior_size`, `hidden`, `max_iter` and `tol`. The data: `columns`,
        `states`, `bins`, `missing`, and `weights`, a column's name or a number for each row. And `seed`.

        Unless `bins` is given, each numeric column's cuts are chosen by the score, together with the structure.
        """
        from sepset.models.bayesnet.learning.fitting import fit

        column = weights if isinstance(weights, str | int) else None
        return fit(table, Recipe.of(options | {"edges": edges, "weights": column}), weights, callback)

    def refit(
        self,
        table: Any,
        *,
        freeze: Any = (),
        smoothing: float | None = None,
        prior_size: float | None = None,
        weights: Any = None,
        max_iter: int = Recipe.max_iter,
        tol: float | None = Recipe.tol,
        unknown: str = "error",
        callback: Callback = None,
    ) -> "BayesNet":
        """Learn the tables anew, by EM from these. Zeros stay zero, and so stay the tables of the variables in
        `freeze`. A variable with no column is hidden."""
        from sepset.models.bayesnet.learning.fitting import Prior, refit

        recipe, skip = Recipe.of({"smoothing": smoothing, "prior_size": prior_size}), names.skips_unknown(unknown)
        prior, stopping = Prior(recipe.smoothing, recipe.prior_size), Stopping.checked(max_iter, tol)
        return refit(self, table, prior, weights, freeze, stopping, skip, callback)

    def update(
        self,
        table: Any,
        *,
        freeze: Any = (),
        prior_size: float | None = None,
        weights: Any = None,
        unknown: str = "error",
        callback: Callback = None,
    ) -> "BayesNet":
        """Add more rows to what the tables were learned from. With `prior_size`, they count as that many rows."""
        from sepset.models.bayesnet.learning.fitting import as_prior, refit

        stopping, skip = Stopping(Recipe.max_iter, Recipe.tol), names.skips_unknown(unknown)
        return refit(self, table, as_prior(self, prior_size), weights, freeze, stopping, skip, callback)
