"""The families of model that the verbs of the command take. `sepset.kinds` says which kinds belong to each."""

from typing import TYPE_CHECKING, Protocol, TypeAlias

from sepset.core.arrays import Floats
from sepset.core.sequences import Sequences

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.crf.model import CRF
    from sepset.models.mrf.model import MRF
    from sepset.models.tagging.segmenter import Segmenter
    from sepset.models.tagging.tagger import Tagger


class SequenceModel(Protocol):
    """A distribution over whole sequences."""

    def log_likelihoods(self, x: Sequences, /, *, unknown: str = "error") -> Floats:
        """log P(sequence) for each sequence. With `unknown="missing"`, a symbol that the model lacks is a blank."""


TableModel: TypeAlias = "BayesNet | MRF"
TextModel: TypeAlias = "Tagger | Segmenter | CRF"
