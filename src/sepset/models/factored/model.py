"""The queries that every product of tables answers."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import ImpossibleEvidence, InputError, TooLarge
from sepset.core.frames import make_frame
from sepset.core.immutable import Immutable
from sepset.core.names import Name
from sepset.engines.factors.exact import Propagation
from sepset.engines.factors.graph import FactorGraph
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.junction import Junction, Question
from sepset.models.factored.problem import Problem
from sepset.models.factored.results import Assignment, Cost, Draws, Estimate, Joint, Marginals
from sepset.models.factored.variables import Variables
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.engines.approximate.cuts import Pairwise

_EXPLAINED_CELLS = 3e8  # The search for the findings that conflict stops after this much work.


class FactorModel(Immutable, Shown):
    """P(x) is in proportion to a product of tables.

    `evidence` maps variables to their states, and `likelihoods` to a weight for each state. An exact query costs
    time in proportion to the cells of its junction tree, and raises `TooLarge` before it allocates if its messages
    would take over `max_memory` bytes.
    """

    variables: Variables
    factor_graph: FactorGraph

    def relevant_factors(self, wanted: Bools, forced: Sequence[int]) -> tuple[Bools, Bools]:
        """The factors and the variables that bear on the wanted variables."""
        return np.ones(len(self.factor_graph.scopes.offsets), bool), np.ones(len(wanted), bool)

    def edge_positions(self) -> list[tuple[int, int]]:
        """The edges of the graph, by number."""
        raise NotImplementedError

    def names_at(self, variables: Iterable[int]) -> tuple[Name, ...]:
        return tuple(self.variables.names[v] for v in variables)

    def pairwise_field(self) -> "Pairwise | None":
        """The model as graph cuts take it, where that can be had without building its factor graph."""
        return None

    def sampling_order(self) -> list[int]:
        raise InputError("likelihood weighting draws parents first, so it is for Bayesian networks only")

    def _log_normaliser(self, max_memory: float) -> float:
        """log Z with no evidence."""
        return self.junction.run(Question(), Evidence({}, {}, {}), max_memory).log_z

    def resolve_evidence(self, evidence: Any, likelihoods: Any, do: Any) -> Evidence:
        return Evidence.parse(self.variables, evidence, likelihoods, do)

    def caveats(self, asked: Sequence[int], evidence: Evidence) -> tuple[str, ...]:
        """What weakens an answer, apart from its method."""
        return ()

    @cached_property
    def junction(self) -> Junction:
        return Junction(self.factor_graph, self.relevant_factors)

    def _run(self, question: Question, evidence: Evidence, max_memory: float) -> Propagation:
        run = self.junction.run(question, evidence, checks.positive(max_memory, "max_memory"))
        if run.log_z == -np.inf:
            raise self._impossible(evidence, max_memory)
        return run

    def _impossible(self, evidence: Evidence, max_memory: float) -> ImpossibleEvidence:
        """Name findings that conflict, none of which can be spared: each is dropped in turn, if the rest still do."""
        spent = 0.0
        for variable in [*evidence.observed, *evidence.likelihoods]:
            observed, soft = (
                {v: x for v, x in each.items() if v != variable} for each in (evidence.observed, evidence.likelihoods)
            )
            fewer = Evidence(observed, soft, evidence.forced)  # type: ignore[arg-type]
            try:
                spent += self.junction.plan(Question(), fewer, max_memory)[0].cells.sum() + 1000 * len(self.variables)
            except TooLarge:
                continue
            if spent > _EXPLAINED_CELLS:
                break
            if self.junction.run(Question(), fewer, max_memory).log_z == -np.inf:
                evidence = fewer
        if not evidence:
            return self._all_zero(max_memory)
        return ImpossibleEvidence(
            f"the evidence has probability zero: the model rules out {evidence.describe(self.variables)}"
        )

    def _all_zero(self, max_memory: float) -> ImpossibleEvidence:
        return ImpossibleEvidence("the model gives every assignment a weight of zero")

    def _log_partition(self, evidence: Evidence, max_memory: float) -> float:
        return self.junction.run(Question(), evidence, max_memory).log_z

    def marginals(
        self,
        variables: Any = None,
        evidence: Any = None,
        likelihoods: Any = None,
        do: Any = None,
        method: str = "exact",
        *,
        max_memory: float = MAX_MEMORY,
        **options: Any,
    ) -> Marginals:
        """P(variable | evidence) for each of `variables`; by default, all.

        `method` may also be "bp", "meanfield", "gibbs" or, for a network, "weighting", each with its `options`.
        """
        known = self.resolve_evidence(evidence, likelihoods, do)
        asked = None if variables is None else self.variables.positions(variables)
        shown = range(len(self.variables)) if asked is None else asked
        if _is_exact(method, options):
            run, whole = self._run(Question(asked), known, max_memory), partial(self._log_normaliser, max_memory)
            return Marginals(self, known, shown, run.log_z, whole, self._normalised(run.marginals(), known))
        from sepset.models.factored import summing

        problem = Problem(self, known, asked, max_memory)
        found = problem.solve(summing.FOR_MARGINALS, method, options)
        whole = partial(self._approximate_normaliser, method, max_memory, options)
        laws = self._normalised(problem.all_laws(found.laws), known)
        return Marginals(self, known, shown, found.log_value, whole, laws, **found.standing(method))

    def approximate(self, evidence: Evidence, method: str, max_memory: float, options: dict[str, Any]) -> Estimate:
        """log Z, given the evidence."""
        if _is_exact(method, options):
            return Estimate(self._log_partition(evidence, max_memory))
        from sepset.models.factored import summing

        try:
            found = Problem(self, evidence, (), max_memory).solve(summing.FOR_LOG_Z, method, options)
        except ImpossibleEvidence:
            return Estimate(-np.inf)
        return Estimate(found.log_value or 0.0, **found.standing(method))

    def _approximate_normaliser(self, method: str, max_memory: float, options: dict[str, Any]) -> float:
        return self.approximate(Evidence({}, {}, {}), method, max_memory, options)

    def _normalised(self, weights: Floats, evidence: Evidence) -> Floats:
        """Each variable's weights as a law, with certainty for one that is known."""
        cardinalities, first = self.variables.cardinalities, self.variables.first_state[:-1]
        fixed = np.where(cardinalities == 1, 0, evidence.fixed(len(cardinalities)))
        weights[(first + fixed)[fixed >= 0]] = 1
        return np.asarray(weights / np.repeat(np.maximum(np.add.reduceat(weights, first), 1e-300), cardinalities))

    def joint(
        self,
        variables: Any,
        evidence: Any = None,
        likelihoods: Any = None,
        do: Any = None,
        *,
        max_memory: float = MAX_MEMORY,
    ) -> Joint:
        """P(variables | evidence), as one table."""
        known, asked = self.resolve_evidence(evidence, likelihoods, do), self.variables.positions(variables)
        if not 0 < len(asked) <= 60:
            raise InputError("a joint takes from 1 to 60 variables")
        cardinalities = self.variables.cardinalities
        checks.check_memory(
            24 * cardinalities[asked].prod(dtype=float), f"a table over these {len(asked)} variables", max_memory
        )
        run, table = self._run(Question(kept=asked), known, max_memory), np.zeros(cardinalities[asked])
        weights, fixed = np.exp(run.log_table()), np.where(cardinalities == 1, 0, known.fixed(len(cardinalities)))
        free: Any = tuple(slice(None) if fixed[v] < 0 else fixed[v] for v in asked)
        table[free] = (weights / weights.sum()).reshape(table[free].shape)
        return Joint(
            self,
            known,
            asked,
            run.log_z + float(np.log(weights.sum())),
            partial(self._log_normaliser, max_memory),
            table,
        )

    def most_probable(
        self,
        variables: Any = None,
        evidence: Any = None,
        likelihoods: Any = None,
        do: Any = None,
        method: str = "exact",
        *,
        max_memory: float = MAX_MEMORY,
        **options: Any,
    ) -> Assignment:
        """The likeliest states of `variables` together, with the others summed out. By default, of all that are not
        known: the most probable explanation.

        For that, `method` may also be "search", "mplp", "minibucket", "graphcut" or "expansion".
        """
        known = self.resolve_evidence(evidence, likelihoods, do)
        fixed, later = known.fixed(len(self.variables)), partial(self._log_partition, known, max_memory)
        free = np.flatnonzero(fixed < 0).tolist() if fixed.max() >= 0 else range(len(fixed))
        asked = free if variables is None else self.variables.positions(variables)
        if _is_exact(method, options):
            run = self._run(Question(maximised=asked), known, max_memory)
            return Assignment(self, known, asked, run.best(), run.log_z, later)
        from sepset.models.factored import maximising

        if variables is not None and not set(free) <= set(asked):
            raise InputError("only the exact method can sum some variables out; ask about all of them")
        found = Problem(self, known, None, max_memory).solve(maximising.METHODS, method, options)
        states = np.where(fixed < 0, found.states, fixed)
        return Assignment(self, known, asked, states, found.log_value or 0.0, later, **found.standing(method))

    def log_evidence(
        self,
        evidence: Any = None,
        likelihoods: Any = None,
        do: Any = None,
        method: str = "exact",
        *,
        max_memory: float = MAX_MEMORY,
        **options: Any,
    ) -> Estimate:
        """log P(evidence); -inf if it is impossible. `method` may also be "bp", "meanfield", "minibucket" or, for a
        network, "weighting"."""
        known = self.resolve_evidence(evidence, likelihoods, do)
        part, whole = (
            self.approximate(each, method, max_memory, options) for each in (known, Evidence({}, {}, known.forced))
        )
        if whole == -np.inf:
            raise self._all_zero(max_memory)
        # The difference of two bounds is no bound.
        diagnostics = {
            key: value for key, value in part.diagnostics.items() if key != "log_partition_is" or self.kind != "mrf"
        }
        return Estimate(
            known.at_most_certain(part - whole),
            part.exact and (whole.exact or self.kind != "mrf"),
            part.converged and whole.converged,
            diagnostics,
        )

    def gibbs(
        self,
        count: int,
        seed: int | None = None,
        evidence: Any = None,
        likelihoods: Any = None,
        do: Any = None,
        *,
        thin: int = 10,
        chains: int = 4,
    ) -> Draws:
        """Approximate draws, for a model too large for `sample`: one for every `thin` sweeps of each chain."""
        from sepset.models.factored import summing

        known, kept = (
            self.resolve_evidence(evidence, likelihoods, do),
            -(-checks.whole_number(count, "count", 1) // checks.whole_number(chains, "chains", 2)),
        )
        problem = Problem(self, known, None, MAX_MEMORY)
        found = summing.run_gibbs(problem, max(kept * checks.whole_number(thin, "thin", 1), 200), chains, seed, kept)
        laws, drawn = (
            self._normalised(problem.all_laws(found.laws), known),
            np.where(problem.held < 0, found.states[:count], problem.held),
        )
        return Draws(self, known, range(len(self.variables)), None, float, laws, drawn, **found.standing("gibbs"))

    def sample(
        self,
        count: int,
        seed: int | None = None,
        evidence: Any = None,
        likelihoods: Any = None,
        do: Any = None,
        *,
        kind: str = "polars",
        max_memory: float = MAX_MEMORY,
    ) -> Any:
        """Independent, exact draws given the evidence, as a frame with a column for each variable."""
        rows, known = checks.whole_number(count, "count", 1), self.resolve_evidence(evidence, likelihoods, do)
        checks.check_memory(32 * rows * len(self.variables), f"a sample of {rows:,} rows", checks.MAX_RESULT)
        return make_frame(self.variables.decode(self._draw(rows, checks.generator(seed), known, max_memory)), kind)

    def _draw(self, count: int, rng: np.random.Generator, evidence: Evidence, max_memory: float) -> Ints:
        return self._run(Question(None), evidence, max_memory).sample(count, rng)

    def cost(self, evidence: Any = None) -> Cost:
        """What all the marginals would take, given these findings. Nothing large is allocated."""
        plan = self.junction.plan(Question(None), self.resolve_evidence(evidence, None, None), np.inf)[0]
        cliques = sorted(plan.cliques(), key=lambda clique: -self.variables.cardinalities[clique].prod(dtype=float))
        named = tuple(tuple(self.variables.names[v] for v in sorted(clique)) for clique in cliques)
        return Cost(float(plan.cells.sum()), plan.memory, named)


def _is_exact(method: str, options: dict[str, Any]) -> bool:
    if method == "exact" and options:
        raise InputError(f"the exact method has no option {next(iter(options))!r}")
    return method == "exact"
