"""Learners that know no model: EM, with its acceleration, restarts and checkpoints, and the gradient optimiser."""
