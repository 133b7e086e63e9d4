"""Choosing the back end for a trellis."""

from sepset.engines.trellis.lanes.inference import LaneInference
from sepset.engines.trellis.protocol import Inference
from sepset.engines.trellis.reference.inference import ReferenceInference
from sepset.engines.trellis.trellis import Trellis


def infer(trellis: Trellis, device: str = "cpu") -> Inference:
    """The back end that suits a trellis's shape. The GPU is used only where `device` is "cuda"."""
    if device == "cuda":
        from sepset.engines.trellis.gpu.inference import GpuInference  # Its toolchain is an optional extra.

        return GpuInference(trellis)
    if trellis.has_shared_transitions:
        return LaneInference(trellis)
    # A matrix for each step needs an exponential for each of its entries, which is all that the reference costs.
    return ReferenceInference(trellis)
