"""What kind of HMM is asked for, and the template of that kind from which a fit starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Array, Bools, Floats
from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.names import Name, counted
from sepset.core.sequences import Source
from sepset.core.shards import SequenceShard, ShardedSequences
from sepset.distributions.choice import EmissionOptions
from sepset.models.hmm.observations import as_covariates
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.transitions.dense import Transitions
from sepset.models.hmm.transitions.logit import LogitTransitions
from sepset.models.hmm.transitions.stationary import StationaryTransitions


@dataclass(frozen=True)
class ModelForm:
    """Everything about a model but its number of states and its numbers."""

    emissions: EmissionOptions
    pattern: ArrayLike | None  # "left-to-right", or a matrix with 0 for each transition that is ruled out
    stationary: bool
    covariates: tuple[Name, ...]  # of the emissions
    transition_covariates: tuple[Name, ...]

    def covariates_among(self, columns: Sequence[Name]) -> set[Name]:
        """The columns that are covariates of either kind."""
        return {find_column(name, columns) for name in (*self.covariates, *self.transition_covariates)}

    def modelled_count(self, columns: Sequence[Name]) -> int:
        """How many of the columns are not covariates."""
        return len(columns) - len(self.covariates_among(columns))

    def with_covariates_last(self, data: ShardedSequences) -> ShardedSequences:
        """The data with its columns in the order that a model reads."""
        if not self.covariates and not self.transition_covariates:
            return data
        shards = data.shards.map(self._reordered)
        return data._replace(shards=shards, source=shards.gather(_source)[0])

    def template(self, states: int, values: Array, columns: Sequence[Name]) -> Parameters:
        """A model for these (steps, columns) values, with the covariates last, from which every start is made.

        It is even over all that the pattern allows, and alike in every state.
        """
        modelled = self.modelled_count(columns)
        covariates = as_covariates(values, modelled)
        for name, column in zip(columns[modelled:], covariates.T, strict=True):
            if len(np.unique(column[~np.isnan(column)])) < 2:
                raise InputError(f"the covariate {name!r} never varies, so its effect cannot be learned")
        choice = replace(self.emissions, covariates=_positions(self.covariates, columns, modelled))
        emissions = choice.template(states, values[:, :modelled], columns[:modelled])
        positions = _positions(self.transition_covariates, columns, modelled)
        return Parameters(self._transitions(states, covariates, positions), emissions)

    def _reordered(self, shard: SequenceShard) -> SequenceShard:
        data = shard.data
        width = data.steps.shape[1] if data.steps.ndim > 1 else 1
        columns = data.columns or tuple(range(width))
        covariates = self.covariates_among(columns)
        if len(covariates) == len(columns):
            raise InputError("every column is a covariate, which leaves none to model")
        order = sorted(range(len(columns)), key=lambda position: columns[position] in covariates)
        if data.columns is not None:
            return shard._replace(data=data.like(data.steps[:, order], tuple(columns[place] for place in order)))
        if order != sorted(order):
            raise InputError("in an array, the covariates must be the last columns")
        return shard

    def _transitions(self, states: int, covariates: Floats, positions: tuple[int, ...]) -> Transitions:
        """`positions` are those of the covariates that the transitions read."""
        may_start, allowed = self._allowed(states)
        initial = may_start / may_start.sum()
        matrix = allowed / allowed.sum(axis=1, keepdims=True)
        if self.stationary:
            if positions or not _is_irreducible(allowed):
                raise InputError(
                    "a stationary start needs transitions that are constant, and that lead from each state to all"
                )
            return StationaryTransitions.of(matrix)
        if positions:
            newton_systems = 24 * states**3 * (1 + len(positions)) ** 2
            checks.check_memory(newton_systems, f"transitions with covariates among {states:,} states")
            slopes = np.zeros((states, states, len(positions)))
            centre = np.nanmean(covariates[:, positions], axis=0)
            return LogitTransitions(initial, matrix, slopes, centre, positions)
        return Transitions(initial, matrix)

    def _allowed(self, states: int) -> tuple[Bools, Bools]:
        """The states that may come first, and the transitions that may occur."""
        if self.pattern is None:
            return np.ones(states, bool), np.ones((states, states), bool)
        if isinstance(self.pattern, str):
            names.choose(self.pattern, ("left-to-right",), "pattern")
            return np.arange(states) == 0, np.eye(states, dtype=bool) | np.eye(states, k=1, dtype=bool)
        allowed = checks.as_numbers(self.pattern, "the pattern", [2]) != 0
        if allowed.shape != (states, states) or not allowed.any(axis=1).all():
            raise InputError(
                f"the pattern must be {states} x {states}, for {counted(states, 'state')}, "
                "with a transition in each row"
            )
        return np.ones(states, bool), allowed


def _positions(covariates: Sequence[Name], columns: Sequence[Name], modelled: int) -> tuple[int, ...]:
    """Where some covariates stand among all, each once."""
    positions = [columns.index(find_column(name, columns)) - modelled for name in covariates]
    return tuple(dict.fromkeys(positions))


def _is_irreducible(allowed: Bools) -> bool:
    if allowed.all():
        return True
    from scipy.sparse.csgraph import connected_components

    classes, _ = connected_components(allowed, connection="strong")
    return bool(classes == 1)


def _source(shard: SequenceShard) -> Source | None:
    return shard.data.source
