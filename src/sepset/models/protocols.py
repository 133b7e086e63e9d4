"""What the verbs of the command ask of a family of models. `sepset.kinds` says which kinds belong to each family."""

from typing import Protocol

from sepset.core.arrays import Floats
from sepset.core.sequences import Sequences


class SequenceModel(Protocol):
    """A distribution over whole sequences."""

    def log_likelihoods(self, x: Sequences, /, *, unknown: str = "error") -> Floats:
        """log P(sequence) for each sequence. With `unknown="missing"`, a symbol that the model lacks is a blank."""
