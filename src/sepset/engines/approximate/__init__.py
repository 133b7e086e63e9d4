"""Inference on a factor graph that is too large for a junction tree."""
