"""What kind of HMM is asked for, and the model of that kind from which a fit starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats
from sepset.core.errors import InputError
from sepset.core.frames import find_column
from sepset.core.names import Name, counted
from sepset.core.sequences import Source
from sepset.core.shards import Stretch, Stretches
from sepset.distributions.choice import Choice
from sepset.models.hmm.effects import TransitionEffects
from sepset.models.hmm.observations import as_covariates
from sepset.models.hmm.parameters import Parameters


@dataclass(frozen=True)
class Shape:
    choice: Choice
    pattern: Any = None
    stationary: bool = False
    covariates: tuple[Name, ...] = ()  # of the emissions
    transition_covariates: tuple[Name, ...] = ()

    def _inputs(self, columns: Sequence[Name]) -> tuple[list[Name], list[Name]]:
        return [find_column(name, columns) for name in self.covariates], [
            find_column(name, columns) for name in self.transition_covariates
        ]

    def modelled(self, columns: Sequence[Name]) -> int:
        return len(columns) - len({name for group in self._inputs(columns) for name in group})

    def arranged(self, data: Stretches) -> Stretches:
        """With the covariates last."""
        if not (self.covariates or self.transition_covariates):
            return data
        shards = data.shards.map(self._arranged)
        return data._replace(shards=shards, source=shards.gather(_source)[0])

    def _arranged(self, stretch: Stretch) -> Stretch:
        data = stretch.data
        columns = data.columns or tuple(range(data.steps.shape[1] if data.steps.ndim > 1 else 1))
        inputs = {name for group in self._inputs(columns) for name in group}
        order = sorted(range(len(columns)), key=lambda d: columns[d] in inputs)
        if len(inputs) == len(columns):
            raise InputError("every column is a covariate, which leaves none to model")
        if data.columns is None and order != sorted(order):
            raise InputError("in an array, the covariates must be the last columns")
        return stretch._replace(data=data.like(data.steps[:, order], data.columns and tuple(columns[d] for d in order)))

    def blank(self, states: int, values: Array, columns: Sequence[Name]) -> Parameters:
        """For `arranged` (steps, columns) values: even over all that the pattern allows, and alike in every state."""
        groups, size = self._inputs(columns), self.modelled(columns)
        own, moving = (tuple(dict.fromkeys(columns.index(name) - size for name in group)) for group in groups)
        covariates = as_covariates(values, size)
        for name, column in zip(columns[size:], covariates.T, strict=True):
            if len(np.unique(column[~np.isnan(column)])) < 2:
                raise InputError(f"the covariate {name!r} never varies, so its effect cannot be learned")
        emissions = replace(self.choice, covariates=own).blank(states, values[:, :size], columns[:size])
        effects = None
        if moving:
            checks.check_memory(
                24 * states**3 * (1 + len(moving)) ** 2, f"transitions with covariates among {states:,} states"
            )
            effects = TransitionEffects(
                np.zeros((states, states, len(moving))), np.nanmean(covariates[:, moving], axis=0), moving
            )
        initial, transitions = self._chain(states)
        return Parameters(initial, transitions, emissions, effects, self.stationary).replaced({})

    def _chain(self, states: int) -> tuple[Floats, Floats]:
        first, allowed = np.ones(states), np.ones((states, states))
        if isinstance(self.pattern, str):
            names.choose(self.pattern, ("left-to-right",), "pattern")
            first, allowed = np.eye(states)[0], np.eye(states) + np.eye(states, k=1)
        elif self.pattern is not None:
            allowed = (checks.as_numbers(self.pattern, "the pattern", [2]) != 0).astype(float)
            if allowed.shape != (states, states) or not allowed.any(axis=1).all():
                raise InputError(
                    f"the pattern must be {states} x {states}, for {counted(states, 'state')}, with a move in each row"
                )
        if self.stationary and (self.transition_covariates or not _connected(allowed)):
            raise InputError(
                "a stationary start needs transitions that are constant, and that lead from each state to all"
            )
        return first / first.sum(), allowed / allowed.sum(axis=1, keepdims=True)


def _connected(allowed: Floats) -> bool:
    if allowed.all():
        return True
    from scipy.sparse.csgraph import connected_components

    return bool(connected_components(allowed, connection="strong")[0] == 1)


def _source(stretch: Stretch) -> Source | None:
    return stretch.data.source
