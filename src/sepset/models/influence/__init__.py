"""Influence diagrams: Bayesian networks with decisions and utilities.

nodes.py         `Decision` and `Utility`
model.py         `InfluenceDiagram`, and its verbs
structure.py     its graph, and the order of its decisions
editing.py       its edits; `outline.py` has its graph for drawing
findings.py      which evidence has a meaning
layout.py        the arrays that `sepset.engines.decisions` takes
outcomes.py      what follows from any policy, and `distribution.py` the distribution of its total utility
solution.py      the best policy, and `policy.py` its table for one decision
rules.py         a policy that the user gives
information.py   what an observation is worth
sensitivity.py   how the expected utility depends on each number; `surprises.py` covers what a change makes possible
"""
