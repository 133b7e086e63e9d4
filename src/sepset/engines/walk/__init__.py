"""Solves and walks on a stochastic matrix: the engine of Markov chains and PageRank."""
