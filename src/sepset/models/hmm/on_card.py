"""`Observations` whose passes run on a CUDA device."""

from functools import cached_property
from typing import Any

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.distributions.backends import check_data_for_gpu, gpu_densities
from sepset.engines.trellis.gpu import passes
from sepset.engines.trellis.gpu.device import GpuDensity, GpuSequences
from sepset.models.hmm.observations import Observations, Sums
from sepset.models.hmm.parameters import Parameters


class _CardTrellis:
    def __init__(self, card: GpuSequences, *model: Any) -> None:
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
    def _card(self) -> GpuSequences:
        return GpuSequences(self.x, self.lengths, self.states, self.labels)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_card"}

    def _model(self, parameters: Parameters) -> tuple[Floats, Floats, list[GpuDensity]]:
        if parameters.effects is not None or self.states > passes.THREADS:
            raise InputError(f"the card takes up to {passes.THREADS} states, and no covariates; use the cpu")
        if "_card" not in vars(self):
            check_data_for_gpu(parameters.emissions, self.x)
        return parameters.initial, parameters.transitions, gpu_densities(parameters.emissions)

    def trellis(self, parameters: Parameters) -> Any:
        model = self._model(parameters)
        return _CardTrellis(self._card, *model)

    def expect(self, parameters: Parameters) -> Sums:
        model = self._model(parameters)
        log_z, counts, statistics = self._card.expect(*model)
        return Sums(log_z, counts[-1], counts[:-1], statistics.reshape(parameters.emissions.statistics_shape()))
