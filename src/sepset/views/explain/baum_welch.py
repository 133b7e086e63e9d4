"""One step of Baum-Welch: from expected counts, through the three terms of Q, to new parameters."""

from typing import Any

import numpy as np

from sepset.core.arrays import Floats, log_of
from sepset.core.sequences import Sequences
from sepset.distributions.categorical import Categorical
from sepset.models.hmm.model import HMM
from sepset.views.document import Heading, Log, Table, matrix_table
from sepset.views.explain.parts import Blocks, formula
from sepset.views.hmm.summary import emission_tables


def _weighted(weights: Floats, log_values: Floats) -> float:
    return float(weights[weights > 0] @ np.broadcast_to(log_values, weights.shape)[weights > 0])


def _table(name: str, rows: Any, columns: Any, counts: Floats, new: Floats) -> Blocks:
    """The rows of a probability table, each maximised with its own multiplier."""
    first = int(np.argmax(counts.sum(axis=1) > 0))
    place = [str(each) for each in (rows[first], columns[0]) if each != ""]
    yield matrix_table(
        "Expected counts, and λ, their sum", rows, [*columns, "λ"], np.column_stack([counts, counts.sum(axis=1)])
    )
    if counts.any():
        yield formula(
            f"new {name}({', '.join('#' * len(place))}) = # / # = #",
            *place,
            counts[first, 0],
            counts[first].sum(),
            new[first, 0],
        )
    yield matrix_table(f"New {name}", rows, columns, new)
    yield from ["A row with no counts stays as it was."] * (not counts.sum(axis=1).all())


def one_step(model: HMM, data: Sequences, unknown: str) -> Blocks:
    data, observed = model._observe(data, unknown)
    sums, new, states = (
        observed.expect(model.parameters),
        model.refit(data, max_iter=1, tol=None, unknown=unknown),
        model.states,
    )
    gamma = model.smooth(data, unknown=unknown).steps
    xi = sums.pairs if model.effects is None else observed.trellis(model.parameters).expectations()[2]  # type: ignore[call-arg, index]
    yield Heading("One step of Baum-Welch")
    yield "EM raises Q, the expected log probability of the data with its path, where γ and ξ are from the old model."
    yield formula("Q = Σ_i γ_1(i) log π_i + Σ_t Σ_{ij} ξ_t(i, j) log a_{ij} + Σ_t Σ_j γ_t(j) log b_j(o_t)")
    yield "The three terms share no parameter, so each is maximised alone. A multiplier λ holds each sum at 1."
    if model.is_stationary or model.effects:
        yield "Here the first two terms have no closed form: the initial law is stationary, or there are covariates."
        yield matrix_table("New a", states, states, new.transitions)
    else:
        yield Heading("The initial term")
        yield formula("∂/∂π_i (Σ_i γ_1(i) log π_i + λ (1 - Σ_i π_i)) = γ_1(i) / π_i - λ = 0")
        yield formula("π_i = γ_1(i) / λ,  λ = Σ_i γ_1(i)")
        yield from _table("π", [""], states, sums.first[None], new.initial[None])
        yield Heading("The transition term")
        yield formula(
            "∂/∂a_{ij} (Σ_t Σ_j ξ_t(i, j) log a_{ij} + λ_i (1 - Σ_j a_{ij})) = Σ_t ξ_t(i, j) / a_{ij} - λ_i = 0"
        )
        yield formula("a_{ij} = Σ_t ξ_t(i, j) / λ_i,  λ_i = Σ_t Σ_j ξ_t(i, j)")
        yield from _table("a", states, states, sums.pairs, new.transitions)
    yield Heading("The emission term")
    if isinstance(model.emissions, Categorical) and isinstance(new.emissions, Categorical):
        yield formula("∂/∂b_j(k) (Σ_k n_j(k) log b_j(k) + λ_j (1 - Σ_k b_j(k))) = n_j(k) / b_j(k) - λ_j = 0")
        yield "Here n is the sum of γ over the steps at which symbol k was seen."
        yield formula("b_j(k) = n_j(k) / λ_j,  λ_j = Σ_k n_j(k)")
        yield from _table("b", states, model.emissions.symbols, sums.statistics.T, new.emissions.table)
    else:
        yield (
            "Each state's law is fitted to all the steps, weighted by γ. A Gaussian or Poisson mean needs no "
            "multiplier:"
        )
        yield formula("μ_j = Σ_t γ_t(j) o_t / Σ_t γ_t(j),  σ_j^2 = Σ_t γ_t(j) (o_t - μ_j)^2 / Σ_t γ_t(j)")
        yield matrix_table("Expected steps in each state", [""], states, gamma.sum(axis=0)[None])
        yield from emission_tables(new)
    yield Heading("Before and after")
    q = np.array(
        [
            [
                _weighted(sums.first, log_of(each.initial)),
                _weighted(xi, observed.log_moves(each.parameters)),
                _weighted(gamma, observed.scores(each.parameters)),
            ]
            for each in (model, new)
        ]
    ).T
    rows: list[list[object]] = [
        [f"Q, {name} term", *pair] for name, pair in zip(("initial", "transition", "emission"), q, strict=True)
    ]
    scores = sums.log_likelihood, new.log_likelihood(data, unknown=unknown)
    yield Table(
        "", ["", "before", "after"], [*rows, ["Q", *q.sum(axis=0)], ["log P(O)", *scores], ["P(O)", *map(Log, scores)]]
    )
