"""What Bayesian networks and random fields share: named variables, evidence, and the queries on them.

A query starts in `model.FactorModel`, which turns names into numbers with `variables` and `evidence`. An exact one
goes on to `junction`, which plans and runs the junction tree algorithm of `sepset.engines.factors`. Any other goes to
`approximate`. The answer comes back as one of the classes of `results`. `cases` has the queries on a table of rows.
"""
