"""The quick way to the kernels for one short sequence, which is what services and backtests ask about.

It checks and encodes the data as `observations.encode` does. Whatever is unusual or wrong it leaves to the general way,
which has the messages.
"""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.sequences import Sequences
from sepset.distributions.backends import lane_kernels
from sepset.engines.trellis.serial.lone import LoneSequence
from sepset.engines.trellis.sparse.choosing import longest_dense_sequence
from sepset.models.hmm.inference import trellis_of
from sepset.models.hmm.observations import encode
from sepset.models.hmm.parameters import Parameters

_SINGLE_CELLS = (str, float, int, type(None))


class Shortcut:
    """`engine` answers for whatever `encoded` gives."""

    def __init__(self, parameters: Parameters) -> None:
        emissions = parameters.emissions
        self._encode = emissions.encode
        self._columns = emissions.n_columns
        trellis = trellis_of(encode(Sequences.single(np.zeros(0)), parameters), parameters)
        self.engine = LoneSequence(trellis, lane_kernels(emissions).score)
        is_dense_and_shared = trellis.links is None and trellis.has_shared_transitions
        applies = is_dense_and_shared and emissions.width == emissions.n_columns and not parameters.n_covariates
        self._most_steps: float = self.engine.most_steps if applies else 0
        if applies and parameters.chain.on_links is not None:
            links, _ = parameters.chain.on_links
            self._most_steps = min(self._most_steps, longest_dense_sequence(links))

    def encoded(self, data: Sequences, unknown: str, device: str = "cpu") -> Floats | None:
        """What the emission reads, (steps, columns); None if the data must go the general way."""
        values = data.steps
        if len(data.lengths) != 1 or not 0 < len(values) <= self._most_steps or type(values) is not np.ndarray:
            return None
        if device != "cpu" or unknown not in ("error", "missing"):
            return None
        if values.ndim == 1:
            values = values[:, None]
        if values.shape[1:] != (self._columns,):
            return None
        if values.dtype.hasobject and not isinstance(values[0, 0], _SINGLE_CELLS):
            return None
        try:
            return self._encode(values, unknown == "missing")
        except InputError:
            return None
