"""What Bayesian networks and random fields share: named variables, evidence, and the queries on them.

A query starts in `model.FactorModel`, which turns names into numbers with `variables` and `evidence`. Its steps are
those of `product`. An exact one goes on to `junction`, which plans and runs the junction tree algorithm of
`sepset.engines.factors`, or if it is small to `listings`. Any other goes to `approximate`, and one on a network with
numbers to `mixed`. The answer is one of the classes of `results`. `cases` has the queries on a table of rows.
"""
