"""The queries that every product of tables answers, whether it is a Bayesian network or a random field."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sepset.core import checks
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.models.factored.evidence import ByVariable
from sepset.models.factored.options import AUTO, DEFAULT_SEED, given_options, is_exact
from sepset.models.factored.product import ProductOfTables
from sepset.models.factored.results import Assignment, Cost, Draws, Estimate, Joint, Marginals
from sepset.models.factored.variables import VariableNames

if TYPE_CHECKING:
    from sepset.models.factored.information.results import InformationValues

_MAX_JOINT_VARIABLES = 60  # A NumPy array has at most 64 axes.
_BYTES_PER_JOINT_CELL = 24  # The table is held three times on its way out.
_BYTES_PER_SAMPLED_STATE = 32  # as a number, as a name, and in the frame
_MIN_GIBBS_SWEEPS = 200  # however few draws are wanted, so that the diagnostics mean something


class FactorModel(ProductOfTables):
    """A distribution in which P(x) is in proportion to a product of tables.

    Every query takes what is known in three ways. `evidence` maps variables to their observed states, `likelihoods`
    maps them to a weight for each state, and `do` maps them to the states that an intervention sets. In `evidence`, a
    set stands for one of several states, and a `Between` for a range of numbers.

    An exact query runs the junction tree algorithm, in time that is in proportion to the tree's cells. If its messages
    would take over `max_memory` bytes, it raises `TooLarge` before it allocates them.
    """

    # The approximate methods are imported only when they are chosen, as they bring in SciPy. So is what only a mixed
    # network needs.

    def marginals(
        self,
        variables: VariableNames = None,
        evidence: ByVariable | None = None,
        likelihoods: ByVariable | None = None,
        do: ByVariable | None = None,
        method: str = AUTO,
        *,
        max_memory: float = MAX_MEMORY,
        damping: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        samples: int | None = None,
        chains: int | None = None,
        seed: int | None = DEFAULT_SEED,
    ) -> Marginals:
        """Return P(variable | evidence) for each of `variables`; by default, for all.

        `method` is "exact", "bp" (loopy belief propagation), "meanfield", "gibbs" or, for a network, "weighting"
        (likelihood weighting). Each takes only its own options:

        - `damping` (bp): the share of its old log that a message keeps. By default, 0.3.
        - `max_iter` (bp, meanfield): the most iterations. By default, 500.
        - `tol` (bp, meanfield): it has converged when no probability moves by more. By default, 1e-8.
        - `samples` (gibbs, weighting): the sweeps of each chain, 2,000 by default; or the draws, 100,000 by default.
        - `chains` (gibbs): how many chains to run. By default, 4.
        - `seed` (meanfield, gibbs, weighting): of the random numbers. None takes fresh ones.

        The default, "auto", is "exact" for tables. On a network with numeric or softmax nodes it is exact where it can
        be, and otherwise samples. There the other methods are "exact", "weighting" and "annealing", and all but "exact"
        take `samples` and `seed`.
        """
        known = self.resolve_evidence(evidence, likelihoods, do)
        wanted = None if variables is None else self.variables.positions(variables)
        asked = range(len(self.variables.names)) if wanted is None else wanted
        has_defaults = seed == DEFAULT_SEED and damping is max_iter is tol is samples is chains is None
        options = {}
        if not has_defaults:
            options = given_options(seed, damping=damping, max_iter=max_iter, tol=tol, samples=samples, chains=chains)
        if self.is_mixed:
            from sepset.models.factored import mixed

            return mixed.marginals(self, asked, known, method, options, max_memory)
        if is_exact(method, options):
            log_z, probabilities = self._posteriors(wanted, known, max_memory)
            log_normaliser = partial(self._log_normaliser, max_memory)
            return Marginals.exactly(self, known, asked, log_z, log_normaliser, probabilities)

        from sepset.models.factored.approximate import methods

        result = self._approximate(methods.FOR_MARGINALS, method, options, known, wanted, max_memory)
        probabilities = self._normalised(result.marginals, known)
        log_normaliser = partial(self._approximate_normaliser, method, max_memory, options)
        return Marginals(self, known, asked, result.log_value, log_normaliser, probabilities, **result.quality(method))

    def joint(
        self,
        variables: VariableNames,
        evidence: ByVariable | None = None,
        likelihoods: ByVariable | None = None,
        do: ByVariable | None = None,
        *,
        max_memory: float = MAX_MEMORY,
    ) -> Joint:
        """Return P(variables | evidence), as one table with an axis for each of `variables`."""
        known = self.resolve_evidence(evidence, likelihoods, do)
        asked = self.variables.positions(variables)
        if self.is_mixed:
            from sepset.models.factored import mixed

            return mixed.joint(self, asked, known, max_memory)
        if not 0 < len(asked) <= _MAX_JOINT_VARIABLES:
            raise InputError(f"a joint takes from 1 to {_MAX_JOINT_VARIABLES} variables")
        cells = math.prod(float(len(self.variables.states[variable])) for variable in asked)
        checks.check_memory(_BYTES_PER_JOINT_CELL * cells, f"a table over these {len(asked)} variables", max_memory)
        log_partition, table = self._joint_table(asked, known, max_memory)
        return Joint(self, known, asked, log_partition, partial(self._log_normaliser, max_memory), table)

    def most_probable(
        self,
        variables: VariableNames = None,
        evidence: ByVariable | None = None,
        likelihoods: ByVariable | None = None,
        do: ByVariable | None = None,
        method: str = AUTO,
        *,
        max_memory: float = MAX_MEMORY,
        max_iter: int | None = None,
        tol: float | None = None,
        table_cells: int | None = None,
        moves: int | None = None,
        seed: int | None = DEFAULT_SEED,
    ) -> Assignment:
        """Return the likeliest states of `variables` together, with the others summed out (marginal MAP).

        By default it is of all the variables that are not known: the most probable explanation. For that, `method` may
        also be "search", "mplp", "minibucket", "graphcut" or "expansion". Each takes only its own options:

        - `max_iter` (mplp, expansion): the most iterations, 500 by default; or rounds over the states, 20 by default.
        - `tol` (mplp): it has converged when two iterations lower its bound by a smaller share. By default, 1e-7.
        - `table_cells` (minibucket): the most cells in one table. By default, 2 ** 20.
        - `moves` (search): how many regions each search solves. By default, 200.
        - `seed` (search): of the random numbers. None takes fresh ones.
        """
        known = self.resolve_evidence(evidence, likelihoods, do)
        options = given_options(seed, max_iter=max_iter, tol=tol, table_cells=table_cells, moves=moves)
        if self.is_mixed:
            from sepset.models.factored import mixed

            wanted = None if variables is None else self.variables.positions(variables)
            return mixed.most_probable(self, wanted, known, method, options, max_memory)
        fixed = known.fixed(len(self.variables))
        # A range stands for all the variables, of which an image has too many to list.
        unknown = np.flatnonzero(fixed < 0).tolist() if known.known else range(len(fixed))
        asked = unknown if variables is None else self.variables.positions(variables)
        log_partition = partial(self._log_partition, known, max_memory)
        if is_exact(method, options):
            return Assignment(self, known, asked, *self._best_states(asked, known, max_memory), log_partition)

        from sepset.models.factored.approximate import methods

        if variables is not None and not set(unknown) <= set(asked):
            raise InputError("only the exact method can sum some variables out; ask about all of them")
        result = self._approximate(methods.FOR_BEST_STATES, method, options, known, None, max_memory)
        states = np.where(fixed < 0, result.states, fixed) if known.known else result.states
        return Assignment(self, known, asked, states, result.log_value or 0.0, log_partition, **result.quality(method))

    def log_evidence(
        self,
        evidence: ByVariable | None = None,
        likelihoods: ByVariable | None = None,
        do: ByVariable | None = None,
        method: str = AUTO,
        *,
        max_memory: float = MAX_MEMORY,
        damping: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        table_cells: int | None = None,
        samples: int | None = None,
        seed: int | None = DEFAULT_SEED,
    ) -> Estimate:
        """Return log P(evidence), which is -inf if the evidence is impossible.

        `method` is "exact", "bp", "meanfield", "minibucket" or, for a network, "weighting". `damping`, `max_iter`,
        `tol`, `samples` and `seed` are as in `marginals`, and `table_cells` as in `most_probable`.
        """
        known = self.resolve_evidence(evidence, likelihoods, do)
        options = given_options(
            seed, damping=damping, max_iter=max_iter, tol=tol, table_cells=table_cells, samples=samples
        )
        if self.is_mixed:
            from sepset.models.factored import mixed

            return mixed.log_evidence(self, known, method, options, max_memory)
        with_evidence = self.estimate_log_partition(known, method, max_memory, options)
        without_evidence = self.estimate_log_partition(known.interventions(), method, max_memory, options)
        if without_evidence == -np.inf:
            raise self._all_zero(max_memory)
        exact = with_evidence.exact
        diagnostics = dict(with_evidence.diagnostics)
        if not self.is_normalised:
            exact = exact and without_evidence.exact
            diagnostics.pop("log_partition_is", None)  # The difference of two bounds is no bound.
        converged = with_evidence.converged and without_evidence.converged
        return Estimate(known.at_most_certain(with_evidence - without_evidence), exact, converged, diagnostics)

    def sample(
        self,
        count: int,
        seed: int | None = None,
        evidence: ByVariable | None = None,
        likelihoods: ByVariable | None = None,
        do: ByVariable | None = None,
        *,
        kind: str = "polars",
        max_memory: float = MAX_MEMORY,
    ) -> Any:
        """Return `count` independent, exact draws given the evidence, with a column for each variable.

        `kind` is that of the frame: "polars", "pandas" or "pyarrow". On a network with numeric or softmax nodes,
        evidence whose probability has no exact answer gives approximate draws, by annealing. If that does not converge,
        it raises `CannotSolve`.
        """
        row_count = checks.whole_number(count, "count", 1)
        known = self.resolve_evidence(evidence, likelihoods, do)
        memory = _BYTES_PER_SAMPLED_STATE * row_count * len(self.variables)
        checks.check_memory(memory, f"a sample of {row_count:,} rows", checks.MAX_RESULT)
        if self.is_mixed:
            from sepset.models.factored import mixed

            cases = mixed.sample(self, row_count, checks.generator(seed), known, max_memory)
            return make_frame(self.variables.named_columns(cases), kind)
        drawn = self.draw_states(row_count, checks.generator(seed), known, max_memory)
        return make_frame(self.variables.decode(drawn), kind)

    def gibbs(
        self,
        count: int,
        seed: int | None = None,
        evidence: ByVariable | None = None,
        likelihoods: ByVariable | None = None,
        do: ByVariable | None = None,
        *,
        thin: int = 10,
        chains: int = 4,
    ) -> Draws:
        """Return `count` approximate draws by Gibbs sampling, for a model that is too large for `sample`.

        They are shared among `chains` chains, each of which keeps one for every `thin` sweeps.
        """
        from sepset.models.factored.approximate.summing import run_gibbs

        self.require_tables("Gibbs sampling", "use `sample`")
        known = self.resolve_evidence(evidence, likelihoods, do)
        count = checks.whole_number(count, "count", 1)
        chains = checks.whole_number(chains, "chains", 2)
        draws_per_chain = (count + chains - 1) // chains
        sweeps = max(draws_per_chain * checks.whole_number(thin, "thin", 1), _MIN_GIBBS_SWEEPS)
        problem = self._problem_for_gibbs(known)
        result = run_gibbs(problem, sweeps, chains, seed, draws_per_chain)
        probabilities = self._normalised(problem.expand_marginals(result.marginals), known)
        drawn = np.where(problem.held < 0, result.states[:count], problem.held)
        asked = range(len(self.variables))
        return Draws(self, known, asked, None, None, probabilities, drawn, **result.quality("gibbs"))

    def value_of_information(
        self,
        target: VariableNames,
        evidence: ByVariable | None = None,
        likelihoods: ByVariable | None = None,
        do: ByVariable | None = None,
        *,
        candidates: VariableNames = None,
        costs: ByVariable | None = None,
        unit: str = "bits",
        max_memory: float = MAX_MEMORY,
        samples: int | None = None,
        seed: int | None = DEFAULT_SEED,
    ) -> "InformationValues":
        """Rank what is not yet observed by its mutual information with `target`, given the evidence.

        That is how far observing it is expected to lower the target's entropy. It takes one propagation for each state
        of the target, however many the candidates are.

        Args:
            target: The variable that you want to know about; or several, taken together.
            evidence: As for `marginals`.
            likelihoods: As for `marginals`.
            do: As for `marginals`.
            candidates: What could be observed. By default, the variables in `costs`, or else all.
            costs: What observing each candidate costs. The ranking is then by information for each unit of cost.
            unit: "bits" or "nats".
            max_memory: As for `marginals`.
            samples: As for `marginals`, where a network with numbers has no exact answer.
            seed: For those samples.
        """
        from sepset.models.factored.information.asking import Asker
        from sepset.models.factored.information.ranking import rank

        asker = Asker(self, evidence, likelihoods, do, max_memory, samples, seed)
        return rank(asker, target, candidates, costs, unit)

    def cost(self, evidence: ByVariable | None = None) -> Cost:
        """Return what all the exact marginals would take, given this evidence. Nothing large is allocated."""
        known = self.resolve_evidence(evidence, None, None)
        if self.is_mixed:
            found = self.queries.cost(known.arrays(len(self.variables)))
            largest_first = sorted(found.cliques, key=len, reverse=True)
            return Cost(found.cells, found.memory, tuple(map(self.names_at, largest_first)))
        return self._cost_of_tables(known)
