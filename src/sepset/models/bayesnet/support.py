"""How much of an answer rests on rows of learned tables for which the data had no case.

The share is the posterior probability that some table is read at such a row. It is 1 - P'(evidence) / P(evidence),
where P' is the network with those rows set to 0. Only the tables that bear on the question count.
"""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Array, Floats, log_of
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import TooLarge
from sepset.core.names import listed
from sepset.engines.factors.graph import FactorGraph, make_tables
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.junction import Junction, Question

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet

MOSTLY = 0.5
_MOST_TABLES = 20  # that are looked at one by one


def unseen_row_notes(net: "BayesNet", asked: Sequence[int], evidence: Evidence) -> tuple[str, ...]:
    cpts = list(net.cpts.values())
    thin = [v for v in _bearing_tables(net, asked, evidence) if cpts[v].unseen_rows().any()]
    if not thin:
        return ()
    try:
        if (share := _share(net, thin, asked, evidence)) <= MOSTLY:
            return ()
        shares = {v: _share(net, [v], asked, evidence) for v in thin[:_MOST_TABLES]}
    except TooLarge:
        return ()
    mostly = [v for v, own in shares.items() if own > MOSTLY]
    if not mostly and len(asked) + len(evidence.observed) + len(evidence.forced) >= len(cpts) > 2:
        return ()  # Small shares of many separate answers do not add up.
    names = listed([cpts[v].name for v in mostly or [v for v, own in shares.items() if own > 0.01]])
    return (
        f"{share:.0%} of this answer rests on parent combinations of {names} that were never seen in the data. "
        "Those rows have no case of their own, so it is mostly a guess",
    )


def _bearing_tables(net: "BayesNet", asked: Sequence[int], evidence: Evidence) -> list[int]:
    """The tables that are joined to an asked variable through variables that are not known."""
    graph = net.dag
    known = evidence.observed.keys() | evidence.forced.keys()
    relevant = graph.ancestors([*asked, *evidence.observed, *evidence.likelihoods], evidence.forced.keys())
    relevant -= evidence.forced.keys()
    waiting = [v for v in asked if v not in known]
    met = set(waiting)
    tables: set[int] = set()
    while waiting:
        variable = waiting.pop()
        for owner in relevant.intersection([variable, *graph.children[variable]]) - tables:
            tables.add(owner)
            new = {owner, *graph.parents[owner]} - known - met
            met |= new
            waiting += new
    return sorted(tables)


def _without_unseen_rows(net: "BayesNet", tables: Collection[int]) -> Junction:
    parts = [
        cpt.table * ~cpt.unseen_rows()[..., None] if v in tables else cpt.table
        for v, cpt in enumerate(net.cpts.values())
    ]
    values = np.concatenate([part.reshape(-1) for part in parts])
    scopes = net.factor_graph.scopes
    return Junction(FactorGraph(scopes, make_tables(scopes, log_of(values), values)), net.relevant_factors)


def _share(net: "BayesNet", tables: Collection[int], asked: Sequence[int], evidence: Evidence) -> float:
    question = Question(asked)
    log_part = _without_unseen_rows(net, tables).run(question, evidence, MAX_MEMORY).log_z
    return float(-np.expm1(log_part - net.junction.run(question, evidence, MAX_MEMORY).log_z))


def shares_by_row(net: "BayesNet", codes: Array, target: int, max_memory: float) -> Floats:
    """The share for each row's prediction of `target`, through that variable's table and those of its children."""
    cpts = list(net.cpts.values())
    thin = [v for v in (target, *net.dag.children[target]) if cpts[v].unseen_rows().any()]
    if not thin:
        return np.zeros(len(codes))
    log_part = net.log_joints(codes, [target], max_memory, _without_unseen_rows(net, thin))
    log_whole = net.log_joints(codes, [target], max_memory)
    net.require_possible(log_whole.max(axis=1), codes, max_memory)
    return np.asarray(0.0 - np.expm1(np.logaddexp.reduce(log_part, axis=1) - np.logaddexp.reduce(log_whole, axis=1)))
