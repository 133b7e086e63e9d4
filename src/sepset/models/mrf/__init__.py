"""Markov random fields.

`model` has the field itself, whose queries come from `sepset.models.factored`. It is built from the tables of `factor`,
or from the arrays of `pairs` or `grid`, whose variables are `alike`. Its graph is an `undirected.UndirectedGraph`.
`learning` fits one to a table, by the losses of `likelihood`. `markov` checks the Hammersley-Clifford theorem on a
small joint table.
"""
