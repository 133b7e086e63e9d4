"""Sums and maxima along a chain: the engine of hidden Markov models and linear-chain CRFs."""

from sepset.engines.trellis.layout import Block, Layout, pack, unpack
from sepset.engines.trellis.trellis import Expectations, Trellis

__all__ = ["Block", "Expectations", "Layout", "Trellis", "pack", "unpack"]
