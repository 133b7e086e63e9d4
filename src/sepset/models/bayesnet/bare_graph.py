"""Causal questions that need a graph alone."""

from collections.abc import Iterable, Sequence

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.models.bayesnet.causal.results import AdjustmentSets
from sepset.models.bayesnet.causal.verbs import MOST_SETS
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning.options import as_edges
from sepset.models.bayesnet.model import BayesNet


def adjustment_sets(
    edges: Iterable[Sequence[Name]],
    treatment: Name,
    outcome: Name,
    *,
    hidden: Name | Iterable[Name] = (),
    limit: int = MOST_SETS,
) -> AdjustmentSets:
    """What to adjust for, as `BayesNet.adjustment_sets` gives it, from a graph with no probabilities.

    Args:
        edges: The graph, as (parent, child) pairs.
        treatment: The cause.
        outcome: What it may change.
        hidden: Variables that are not observed.
        limit: The most minimal sets to list. The result's `complete` says whether there are more.
    """
    pairs = as_edges(edges, "edges")
    if not pairs:
        raise InputError("the graph has no edges; give them as (parent, child) pairs")
    # The sets depend on no probability, so any network that has the graph's variables will do.
    variables = dict.fromkeys(name for pair in pairs for name in pair)
    net = BayesNet([CPT(name, ["no", "yes"], [0.5, 0.5]) for name in variables])
    return net.adjustment_sets(treatment, outcome, hidden=hidden, edges=pairs, limit=limit)
