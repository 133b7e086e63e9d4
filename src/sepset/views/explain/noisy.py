"""The working of a query on a network whose noisy nodes are too wide to be written out as tables."""

import math
from collections.abc import Sequence

from sepset.core.names import Name, counted
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.evidence import Evidence
from sepset.views.bayesnet import noisy
from sepset.views.document import GAP, ends
from sepset.views.explain import exact
from sepset.views.explain.nodes import in_full
from sepset.views.explain.parts import Blocks, formula, terms

_MOST_CELLS = 4096  # in the table of a noisy node, for the elimination to be shown on it
_MOST_NODES = 3  # whose parameters are shown
_MOST_ROWS = 12
_MOST_CAUSES = 3  # whose sums are written out
_PRODUCT_RULE = "P(y ≤ k | causes) = P(leak ≤ k) Π_c P(effect_c ≤ k)"


def is_wide(net: BayesNet) -> bool:
    """Whether the network has a noisy node whose table would be too large to follow."""
    return net.is_noisy and sum(math.prod(cpt.shape) for cpt in net.cpts.values() if cpt.noisy) > _MOST_CELLS


def working(net: BayesNet, asked: int, known: Evidence) -> Blocks:
    """The rule of the noisy nodes that bear on a variable, and what each finding on one of them does."""
    bearing = net.dag.ancestors([asked, *known.informed])
    nodes = [net.cpts[name] for name in net.names_at(sorted(bearing & net.lowering.chains.keys()))]
    if not nodes:
        yield "No noisy node bears on this question, so each sums to 1 and is dropped."
        return
    yield "No table is made for a noisy node. Its causes act apart, so the chance of no higher state is a product:"
    yield formula(_PRODUCT_RULE)
    for node in nodes[:_MOST_NODES]:
        yield from _rule(net, node, fractions=False)
        yield _treatment(node, known.observed.get(net.variables.position(node.name)))
        yield from _causes_summed_out(net, node, net.variables.names[asked])
    if len(nodes) > _MOST_NODES:
        yield f"The same goes for {counted(len(nodes) - _MOST_NODES, 'more noisy node')}."


def rules(net: BayesNet, cpts: Sequence[CPT], fractions: bool) -> Blocks:
    """How the tables of the noisy ones among some nodes follow from their parameters."""
    nodes = [cpt for cpt in cpts if cpt.noisy is not None]
    if nodes:
        yield "A noisy node's causes act apart, so the chance of no higher state is a product:"
        yield formula(_PRODUCT_RULE)
    for node in nodes[:_MOST_NODES]:
        yield from _rule(net, node, fractions)


def _rule(net: BayesNet, node: CPT, fractions: bool) -> Blocks:
    """A node's parameters, and the chance of its lowest state with each cause at its strongest."""
    assert node.noisy is not None
    yield from in_full(noisy.blocks(net.variables, node, _MOST_ROWS), fractions)
    lowest = node.noisy.lowest
    factors = [float(node.noisy.leak[lowest]), *(float(effect[:, lowest].min()) for effect in node.noisy.effects)]
    if fractions:
        factors = exact.rationals(factors, node.term).tolist()
    notation, values = terms([[factor] for factor in factors], " × ")
    event = f"{node.name}={node.states[lowest]}"
    yield formula(f"P(# | #) = {notation} = #", event, "every cause at its strongest", *values, math.prod(factors))


def _causes_summed_out(net: BayesNet, node: CPT, asked: Name) -> Blocks:
    """The chance of a node's lowest state given the first state of one cause, if its causes are independent."""
    assert node.noisy is not None
    if asked not in node.parents or any(net.cpts[cause].parents for cause in node.parents):
        return
    lowest = node.noisy.lowest
    no_effect = {cause: effect[:, lowest] for cause, effect in zip(node.parents, node.noisy.effects, strict=True)}
    fixed = [float(node.noisy.leak[lowest]), float(no_effect.pop(asked)[0])]
    sums = [list(zip(net.cpts[cause].table, chances, strict=True)) for cause, chances in no_effect.items()]
    averages = [float(net.cpts[cause].table @ chances) for cause, chances in no_effect.items()]

    values: list[object] = [*fixed]
    factors = ["#", "#"]
    for place in ends(len(sums), _MOST_CAUSES):
        if place is None:
            factors.append(GAP)
        else:
            notation, numbers = terms(sums[place])
            factors.append(f"({notation})")
            values += numbers
    yield "The causes are independent, so each of the others gives one factor: its chance of no effect, on average."
    event = f"{node.name}={node.states[lowest]} | {asked}={net.variables[asked][0]}"
    yield formula(f"P(#) = {' × '.join(factors)} = #", event, *values, math.prod(fixed + averages))


def _treatment(node: CPT, state: int | None) -> str:
    assert node.noisy is not None
    if state == node.noisy.lowest:
        lowest: Name = node.states[state]
        return f"It is seen to be {lowest}, so no cause had an effect: that is one small factor on each cause."
    return (
        f"Its {counted(len(node.parents), 'cause')} are summed out one at a time, and only the distribution of the "
        "highest effect so far is carried along."
    )
