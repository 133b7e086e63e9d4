"""Learning a dynamic network. Everything here returns `Slices`; `DynamicNet` builds itself from them.

fitting.py      a whole fit, step by step: start here
columns.py      the variables, and which of them are shared
steps.py        the data as tables: of steps, of subjects, and of each step beside the one before
skips.py        the times that a series skips
graph.py        the edges, by the learner of `BayesNet` on those tables; tied_bins.py gives both slices one set of bins
hidden.py       the edges and the starts of variables that have no column
nodes.py        the nodes of a graph, from steps whose values are known
openings.py     which variables start otherwise than they go on
tables.py       the counts of the tables, and the prior of the first slice
parameters.py   all the parameters of a given graph
noisy.py        the refit of noisy nodes
numbers.py      EM for a network with numbers; parts.py has its sorts of node, and anchors.py a hidden number's scale
"""
