"""`Observations` whose passes run on a CUDA device."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.engines.cuda import densities, passes
from sepset.engines.cuda.card import Card, Density
from sepset.models.hmm.emissions.categorical import Categorical
from sepset.models.hmm.emissions.gaussian import Gaussian
from sepset.models.hmm.emissions.poisson import Poisson
from sepset.models.hmm.observations import Observations, Sums
from sepset.models.hmm.parameters import Parameters


def _density(part: Any, columns: list[int]) -> Density:
    """By exact type, as a subclass may score differently."""
    cells = math.prod(part.statistics_shape())
    if type(part) is Categorical:
        return Density(columns, (densities.score_symbols, part._log_table), (densities.sum_symbols,), cells)
    if type(part) is Poisson:
        return Density(
            columns,
            (densities.score_counts, part._rates, part._log_rates),
            (densities.sum_moments, 0 * part._rates),
            cells,
        )
    if type(part) is not Gaussian:
        raise InputError(
            f"the card runs Gaussian, Poisson and categorical emissions, and not {type(part).__name__}; use the cpu"
        )
    score, add = (
        (densities.score_diagonal, densities.sum_moments)
        if part.covariance == "diagonal"
        else (densities.score_full, densities.sum_scatter)
    )
    return Density(columns, (score, part._means, *part._whitened), (add, part._means), cells)


class _CardTrellis:
    def __init__(self, card: Card, *model: Any) -> None:
        self._card, self._model = card, model

    def log_partition(self) -> Floats:
        return self._card.log_partition(*self._model)

    def marginals(self) -> tuple[Floats, Floats]:
        return self._card.marginals(*self._model)

    def best_path(self) -> tuple[Ints, Floats]:
        return self._card.best_path(*self._model)

    def likeliest_states(self) -> tuple[Ints, Floats]:
        gamma, log_z = self.marginals()
        return gamma.argmax(axis=1), log_z


class CardObservations(Observations):
    @cached_property
    def _card(self) -> Card:
        return Card(self.x, self.lengths, self.states, self.labels)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_card"}

    def _model(self, parameters: Parameters) -> tuple[Floats, Floats, list[Density]]:
        if parameters.effects is not None or self.states > passes.THREADS:
            raise InputError(f"the card takes up to {passes.THREADS} states, and no covariates; use the cpu")
        leaves = list(parameters.emissions.leaves(range(self.columns)))
        for part, columns in leaves if "_card" not in vars(self) else ():
            if (
                getattr(part, "covariance", "diagonal") != "diagonal"
                and np.ptp(np.isnan(self.x[:, columns]).view(np.int8), axis=1).any()
            ):
                raise InputError("the card cannot take a row that is partly blank under a full covariance; use the cpu")
        return parameters.initial, parameters.transitions, [_density(*leaf) for leaf in leaves]

    def trellis(self, parameters: Parameters) -> Any:
        model = self._model(parameters)
        return _CardTrellis(self._card, *model)

    def expect(self, parameters: Parameters) -> Sums:
        model = self._model(parameters)
        log_z, counts, statistics = self._card.expect(*model)
        return Sums(log_z, counts[-1], counts[:-1], statistics.reshape(parameters.emissions.statistics_shape()))
