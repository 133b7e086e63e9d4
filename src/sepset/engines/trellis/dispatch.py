"""Choosing the back end for a trellis."""

from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.batch import SequenceBatch
from sepset.engines.trellis.costs import LANES_SET_UP, lane_row_cost, serial_step_cost
from sepset.engines.trellis.lanes.inference import LaneInference
from sepset.engines.trellis.protocol import Inference
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.serial.inference import SerialInference
from sepset.engines.trellis.sparse.inference import SparseInference
from sepset.engines.trellis.trellis import Trellis


def infer(trellis: Trellis, device: str = "cpu") -> Inference:
    """The back end that suits a trellis's shape. The GPU is used only where `device` is "cuda"."""
    if device == "cuda":
        from sepset.engines.trellis.gpu.inference import GpuInference  # Its toolchain is an optional extra.

        return GpuInference(trellis)
    if trellis.links is not None:
        return SparseInference(trellis)
    if trellis.has_shared_transitions:
        return SerialInference(trellis) if runs_in_turn(trellis.batch) else LaneInference(trellis)
    # A matrix for each step needs an exponential for each of its entries, which is all that the reference costs.
    return ReferenceInference(trellis)


def runs_in_turn(batch: SequenceBatch) -> bool:
    """Whether sequences under a shared dense matrix take less time one after another than side by side."""
    in_turn = batch.steps * serial_step_cost(batch.states)
    if in_turn < LANES_SET_UP:
        return True
    # A long sequence either holds up its group, or is cut. Its pieces cost K more passes if the chain forgets slowly.
    lane_share = batch.steps / LANES
    rows = max(lane_share, min(int(batch.lengths.max()), lane_share * (1 + batch.states / 2)))
    return in_turn < LANES_SET_UP + rows * lane_row_cost(batch.states)
