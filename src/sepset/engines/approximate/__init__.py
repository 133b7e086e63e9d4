"""Approximate inference, on a factor graph that is too large for the junction tree of `sepset.engines.factors`.

For marginals and log Z:

    belief_propagation      loopy sum-product message passing, with the Bethe estimate of log Z
    pairwise_propagation    the same for factors of one or two variables, on the lanes that `batches` lays out
    mean_field              the closest product of marginals, with a lower bound on log Z
    gibbs                   Gibbs sampling, with diagnostics of mixing
    minibuckets             weighted mini-bucket elimination, for an upper bound on log Z or on the best score

For the most probable assignment:

    graph_cuts              one minimum cut, which is exact for binary submodular fields; and alpha-expansion
    mplp                    max-product message passing on the dual of the linear relaxation, with an upper bound
    beam_search             a search guided by the mini-bucket tables
    neighbourhood_search    solving one region at a time exactly; and simulated annealing
    icm                     iterated conditional modes, which polishes the others' answers

For learning, `pseudo_likelihood` is a loss that needs no log Z.

`local` applies the evidence, and has the two steps that most of these share: a factor's message to one of its
variables, and one variable's distribution given all the others. `pairwise` is the plainer form of a field that has only
pairs. `sepset.models.factored.approximate` turns a user's `method` into calls on this package.
"""
