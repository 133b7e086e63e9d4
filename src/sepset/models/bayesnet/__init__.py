"""Bayesian networks. `model.py` has the network, `cpt.py` its tables, and `learning/` fits both to data.

A network inherits its queries: `marginals` and the like from `factored/model.py`, and those on a table of cases from
`factored/cases.py`.
"""
