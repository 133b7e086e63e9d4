"""The trellis and its emissions on an NVIDIA card, in float64. Sums are taken in a fixed order, with no atomics."""
