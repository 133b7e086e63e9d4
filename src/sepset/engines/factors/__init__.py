"""Sums and maxima over a factor graph: the engine of Bayesian networks, random fields and graph CRFs."""
