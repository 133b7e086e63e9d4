"""Choosing the back end for a trellis."""

from sepset.core.allowance import is_short_lived
from sepset.engines.trellis.choosing import runs_in_turn, varying_runs_in_turn
from sepset.engines.trellis.lanes.inference import LaneInference
from sepset.engines.trellis.protocol import Inference
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.serial.inference import SerialInference
from sepset.engines.trellis.serial.varying import VaryingSerialInference
from sepset.engines.trellis.sparse.inference import SparseInference
from sepset.engines.trellis.trellis import Trellis

_TEXTBOOK_ENTRIES = 300  # of the matrices of all steps. The reference is as quick on so few, and compiles sooner.
_ENTRIES_OF_A_SMALL_COMMAND = 5000  # On these it takes longer, but a whole fit loses less than the compiler saves.
_MANY_SEQUENCES = 128  # With matrices from a table, so many are some three times as quick side by side.
_MOST_VARYING_STATES = 128  # The lanes hold a matrix for each lane of several rows.


def infer(trellis: Trellis, device: str = "cpu") -> Inference:
    """The back end that suits a trellis's shape. The GPU is used only where `device` is "cuda"."""
    if trellis.durations is not None:
        from sepset.engines.trellis.semi_markov import infer_with_durations  # Other models need not import it.

        return infer_with_durations(trellis, device)
    if device == "cuda":
        from sepset.engines.trellis.gpu.inference import GpuInference  # Its toolchain is an optional extra.

        return GpuInference(trellis)
    if trellis.links is not None:
        return SparseInference(trellis)
    if trellis.has_shared_transitions:
        return SerialInference(trellis) if runs_in_turn(trellis) else LaneInference(trellis)
    batch = trellis.batch
    most_plain_entries = _ENTRIES_OF_A_SMALL_COMMAND if is_short_lived() else _TEXTBOOK_ENTRIES
    if batch.states > _MOST_VARYING_STATES or batch.steps * batch.states**2 <= most_plain_entries:
        return ReferenceInference(trellis)
    if trellis.index is not None and len(batch.lengths) >= _MANY_SEQUENCES and not batch.layout.cut_blocks:
        return LaneInference(trellis)
    return VaryingSerialInference(trellis) if varying_runs_in_turn(batch) else LaneInference(trellis)
