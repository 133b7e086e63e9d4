"""Exact inference on a factor graph by the junction tree algorithm.

This is the engine of Bayesian networks, random fields and graph CRFs. It sums or maximises a product of tables over
discrete variables, and the product need not be normalised.

One query goes through these modules, in this order:

1. `graph` holds the product as flat arrays, the `FactorGraph`.
2. `ordering.find_order` chooses an elimination order by greedy rules such as min-fill. That triangulates the graph.
3. `junction_tree.build_junction_tree` makes a clique for each eliminated variable, joins the cliques into a tree, and
   assigns each factor to one of them.
4. `collect.collect` passes messages from the leaves to the root. This is variable elimination, and gives log Z.
5. One of two passes then goes back from the root to the leaves. `distribute.distribute` gives every marginal.
   `backtrack` gives the most probable assignment, or exact samples.

`plan.make_plan` does steps 2 and 3, which depend only on which variables are observed. `propagation.Propagation` does
steps 4 and 5 for the observed values. Read that class first: it is short, and calls the rest. `clique` has the
arithmetic on one clique's table that the passes share. `sepset.models.factored.junction` is where a user's query
enters, and `sepset.explain` prints the messages of a small one.

A query on a few thousand cells would spend most of its time between those steps. `listing` does them in two compiled
calls, on cells that `places` spells out, and leaves to the steps above whatever is large or could underflow.

Three modules serve Bayesian networks only. `rows` runs both passes for many rows of evidence at once, `batch` chooses
between that and a tree for each row, and `ancestral` samples parents first, with no tree.

Where the junction tree is too large, `sepset.engines.approximate` takes over.

Lauritzen, S. L. and Spiegelhalter, D. J. (1988). Local computations with probabilities on graphical structures and
their application to expert systems. Journal of the Royal Statistical Society B 50(2), 157-224.

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques. MIT Press. Chapters 9,
10 and 13.
"""
