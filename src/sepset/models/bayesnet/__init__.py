"""Bayesian networks. `model.py` has the network, `cpt.py` its tables, and `learning/` fits both to data."""
