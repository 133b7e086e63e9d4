"""One step of Baum-Welch: from expected counts, through the three terms of Q, to new parameters."""

from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.names import Name
from sepset.core.sequences import Sequences
from sepset.engines.trellis import Expectations, Trellis, infer
from sepset.models.hmm.model import HMM
from sepset.views.document import Heading, Log, Table, matrix_table
from sepset.views.explain.parts import Blocks, formula
from sepset.views.hmm.summary import emission_tables


def one_step(model: HMM, data: Sequences, unknown: str) -> Blocks:
    """The derivation of the update, with this data's numbers, and what it gains."""
    query = model.prepare(data, unknown)
    expected = infer(query.trellis().dense()).expectations()
    gamma = query.infer().smooth().probabilities
    new = model.refit(data, max_iter=1, tol=None, unknown=unknown)

    yield Heading("One step of Baum-Welch")
    yield "EM raises Q, the expected log probability of the data with its path, where γ and ξ are from the old model."
    yield formula("Q = Σ_i γ_1(i) log π_i + Σ_t Σ_{ij} ξ_t(i, j) log a_{ij} + Σ_t Σ_j γ_t(j) log b_j(o_t)")
    yield "The three terms share no parameter, so each is maximised alone. A multiplier λ holds each sum at 1."
    yield from _chain_terms(new, expected)
    yield from _emission_term(new, expected, gamma)

    yield Heading("Before and after")
    before = _terms_of_q(query.trellis(), expected, gamma)
    after = _terms_of_q(new.prepare(data, unknown).trellis(), expected, gamma)
    rows: list[list[object]] = [[f"Q, {name} term", before[name], after[name]] for name in before]
    rows.append(["Q", sum(before.values()), sum(after.values())])
    log_likelihoods = float(expected.log_partition.sum()), new.log_likelihood(data, unknown=unknown)
    rows.append(["log P(O)", *log_likelihoods])
    rows.append(["P(O)", *map(Log, log_likelihoods)])
    yield Table("", ["", "before", "after"], rows)


def _chain_terms(new: HMM, expected: Expectations) -> Blocks:
    states = new.states
    if new.rates is not None:
        yield "The transition term has no closed form, so the log rates take one step of Newton's method."
        yield matrix_table("New rates", states, states, new.rates)
        yield matrix_table("New π", [""], states, new.initial[None])
        return
    if not new.parameters.chain.counting_is_exact:
        yield (
            "Here the first two terms have no closed form: the initial distribution is stationary, or there are "
            "covariates."
        )
        yield matrix_table("New a", states, states, new.transitions)
        return
    yield Heading("The initial term")
    yield formula("∂/∂π_i (Σ_i γ_1(i) log π_i + λ (1 - Σ_i π_i)) = γ_1(i) / π_i - λ = 0")
    yield formula("π_i = γ_1(i) / λ,  λ = Σ_i γ_1(i)")
    yield from _normalised_counts("π", [""], states, expected.first[None], new.initial[None])
    yield Heading("The transition term")
    yield formula("∂/∂a_{ij} (Σ_t Σ_j ξ_t(i, j) log a_{ij} + λ_i (1 - Σ_j a_{ij})) = Σ_t ξ_t(i, j) / a_{ij} - λ_i = 0")
    yield formula("a_{ij} = Σ_t ξ_t(i, j) / λ_i,  λ_i = Σ_t Σ_j ξ_t(i, j)")
    yield from _normalised_counts("a", states, states, expected.pairs, new.transitions)


def _emission_term(new: HMM, expected: Expectations, gamma: Floats) -> Blocks:
    yield Heading("The emission term")
    table = new.emissions.symbol_table()
    if table is not None:
        yield formula("∂/∂b_j(k) (Σ_k n_j(k) log b_j(k) + λ_j (1 - Σ_k b_j(k))) = n_j(k) / b_j(k) - λ_j = 0")
        yield "Here n is the sum of γ over the steps at which symbol k was seen."
        yield formula("b_j(k) = n_j(k) / λ_j,  λ_j = Σ_k n_j(k)")
        yield from _normalised_counts("b", new.states, table.symbols, expected.statistics.T, table.probabilities)
        return
    yield (
        "Each state's distribution is fitted to all the steps, weighted by γ. A Gaussian or Poisson mean needs no "
        "multiplier:"
    )
    yield formula("μ_j = Σ_t γ_t(j) o_t / Σ_t γ_t(j),  σ_j^2 = Σ_t γ_t(j) (o_t - μ_j)^2 / Σ_t γ_t(j)")
    yield matrix_table("Expected steps in each state", [""], new.states, gamma.sum(axis=0)[None])
    yield from emission_tables(new)


def _normalised_counts(name: str, rows: Sequence[Name], columns: Sequence[Name], counts: Floats, new: Floats) -> Blocks:
    """The rows of a probability table, each maximised with its own multiplier, and one cell worked out."""
    totals = counts.sum(axis=1)
    yield matrix_table("Expected counts, and λ, their sum", rows, [*columns, "λ"], np.column_stack([counts, totals]))
    if totals.any():
        row = int(np.argmax(totals > 0))
        place = [str(label) for label in (rows[row], columns[0]) if label != ""]
        slots = ", ".join("#" for _ in place)
        yield formula(f"new {name}({slots}) = # / # = #", *place, counts[row, 0], totals[row], new[row, 0])
    yield matrix_table(f"New {name}", rows, columns, new)
    if not totals.all():
        yield "A row with no counts stays as it was."


def _terms_of_q(trellis: Trellis, expected: Expectations, gamma: Floats) -> dict[str, float]:
    """The expected counts of the old model, times the log probabilities in a trellis."""
    return {
        "initial": _weighted_sum(expected.first, trellis.start),
        "transition": _weighted_sum(expected.pairs, trellis.dense().transitions),
        "emission": _weighted_sum(gamma, trellis.scores.flat()),
    }


def _weighted_sum(weights: Floats, log_values: Floats) -> float:
    """With 0 log 0 = 0."""
    return float(weights[weights > 0] @ log_values[weights > 0])
