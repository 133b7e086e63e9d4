"""The recursions over a trellis, with their numbers put in: one cell of each, and each as a section of a document.

Steps are counted from 0 in the code, and from 1 in what is shown. The explorer page shows the cells too.
"""

from collections.abc import Callable, Sequence

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.names import counted
from sepset.views.document import GAP, Heading, Log, Table, cell_text, matrix_table
from sepset.views.explain import arithmetic
from sepset.views.explain.parts import TERMS, Blocks, by_step, formula, logs, spelt, terms
from sepset.views.explain.working import TrellisWorking
from sepset.views.formula import Formula

HMM_NOTATION = (
    "O is what was seen, and steps count from 1. A blank has b = 1. For a real number b is a density, and then so are "
    "P(O) and each joint probability."
)

_BACKTRACE_STEPS = 3


def _largest_terms(
    products: Sequence[Sequence[object]], log_sizes: Floats, between: str = " + "
) -> tuple[str, list[object]]:
    """`terms`; but of many, the largest, and none that is 0."""
    if len(products) <= TERMS:
        return terms(products, between)
    count = int(np.count_nonzero(log_sizes > -np.inf))
    largest = np.argsort(-log_sizes, kind="stable")[: min(max(count, 1), TERMS)]
    notation, values = terms([products[place] for place in sorted(largest)], between)
    if count > TERMS:
        notation += between + GAP
    return notation, values


def state_table(
    work: TrellisWorking,
    title: str,
    row: Callable[[int], Sequence[object]],
    last_column: str | None = None,
    first: int = 0,
) -> Table:
    """A row for each step, with a column for each state that is shown, and perhaps one more."""
    header = list(work.states)
    columns = list(work.chosen_states)
    if last_column is not None:
        columns.append(len(header))
        header.append(last_column)
    return by_step(title, work.label, header, row, work.steps, first, columns)


def pair_table(work: TrellisWorking, title: str, values: Array, kind: type[float] = Log) -> Table:
    """A matrix over the states that are shown."""
    chosen = work.chosen_states
    states = [work.states[state] for state in chosen]
    if len(chosen) < len(work.states):
        title += f" (for {len(chosen)} of {len(work.states):,} states)"
    return matrix_table(title, states, states, values[np.ix_(chosen, chosen)], kind)


# One cell.


def forward_cell(work: TrellisWorking, t: int, j: int) -> Formula:
    """alpha_t(j)."""
    if t == 0:
        return _first_cell("α", work, j)
    shown = work.shown
    products = [logs(*factors) for factors in zip(shown.alpha[t - 1], shown.transitions[t, :, j], strict=True)]
    notation, values = _largest_terms(products, work.alpha[t - 1] + work.transitions[t, :, j])
    result = logs(shown.scores[t, j], shown.alpha[t, j])
    return formula(f"α_{{{t + 1}}}(#) = ({notation}) × # = #", work.states[j], *values, *result)


def backward_cell(work: TrellisWorking, t: int, i: int) -> Formula:
    """beta_t(i)."""
    if t == work.steps - 1:
        return formula(f"β_{{{t + 1}}}(#) = 1", work.states[i])
    shown = work.shown
    onward = zip(shown.transitions[t + 1, i], shown.scores[t + 1], shown.beta[t + 1], strict=True)
    log_sizes = work.transitions[t + 1, i] + work.scores[t + 1] + work.beta[t + 1]
    notation, values = _largest_terms([logs(*factors) for factors in onward], log_sizes)
    return formula(f"β_{{{t + 1}}}(#) = {notation} = #", work.states[i], *values, *logs(shown.beta[t, i]))


def posterior_cell(work: TrellisWorking, t: int, i: int) -> Formula:
    """gamma_t(i)."""
    shown = work.shown
    values = logs(shown.alpha[t, i], shown.beta[t, i], shown.total, shown.gamma[t, i])
    return formula(f"γ_{{{t + 1}}}(#) = # × # / # = #", work.states[i], *values)


def viterbi_cell(work: TrellisWorking, t: int, j: int) -> Formula:
    """delta_t(j) and psi_t(j). An HMM's probabilities are multiplied, and a CRF's scores are added."""
    if not work.is_hmm:
        return _best_score_cell(work, t, j)
    if t == 0:
        return _first_cell("δ", work, j)
    shown = work.shown
    products = [logs(*factors) for factors in zip(shown.delta[t - 1], shown.transitions[t, :, j], strict=True)]
    notation, values = _largest_terms(products, work.delta[t - 1] + work.transitions[t, :, j], ", ")
    result = logs(shown.scores[t, j], shown.delta[t, j])
    source = work.states[work.viterbi.psi[t, j]]
    return formula(f"δ_{{{t + 1}}}(#) = max({notation}) × # = #,  ψ = #", work.states[j], *values, *result, source)


def _best_score_cell(work: TrellisWorking, t: int, j: int) -> Formula:
    delta, psi, _ = work.viterbi
    if t == 0:
        return formula("δ_1(#) = #", work.states[j], delta[0, j])
    pairs = list(zip(delta[t - 1], work.transitions[t, :, j], strict=True))
    notation, values = _largest_terms(pairs, delta[t - 1] + work.transitions[t, :, j], ", ")
    sums = notation.replace("×", "+")
    result = [work.scores[t, j], delta[t, j], work.states[psi[t, j]]]
    return formula(f"δ_{{{t + 1}}}(#) = max({sums}) + # = #,  ψ = #", work.states[j], *values, *result)


def _first_cell(name: str, work: TrellisWorking, k: int) -> Formula:
    if not work.is_hmm:
        return formula(f"{name}_1(#) = exp(#) = #", work.states[k], work.first_scores[k], Log(work.first_scores[k]))
    shown = work.shown
    values = logs(shown.start[k], shown.scores[0, k], shown.first_scores[k])
    return formula(f"{name}_1(#) = # × # = #", work.states[k], *values)


# A section. `total` is what Z is called.


def forward_section(work: TrellisWorking, total: str, title: str = "Forward") -> Blocks:
    """The forward algorithm."""
    shown = work.shown
    yield Heading(title)
    if work.is_hmm:
        yield formula("α_1(j) = π_j b_j(o_1),  α_{t+1}(j) = (Σ_i α_t(i) a_{ij}) b_j(o_{t+1})")
    else:
        yield formula(
            "α_1(j) = exp s_1(j),  α_t(j) = Σ_i α_{t-1}(i) M_t(i, j) = (Σ_i α_{t-1}(i) exp m_t(i, j)) exp s_t(j)"
        )
    for t in range(min(work.steps, 2)):
        yield forward_cell(work, t, work.example_state(t))
    yield state_table(work, "α", lambda t: logs(*shown.alpha[t]))
    notation, values = _largest_terms([logs(value) for value in shown.alpha[-1]], work.alpha[-1])
    yield formula(f"{total} = Σ_j α_T(j) = {notation} = #,  log {total} = #", *values, *logs(shown.total), work.log_z)


def backward_section(work: TrellisWorking, total: str) -> Blocks:
    """The backward algorithm, and that it agrees with the forward one at every step."""
    onward = "a_{ij} b_j(o_{t+1})" if work.is_hmm else "exp m_{t+1}(i, j) exp s_{t+1}(j)"
    first = "π_i b_i(o_1)" if work.is_hmm else "exp s_1(i)"
    shown = work.shown
    yield Heading("Backward")
    yield formula(f"β_T(i) = 1,  β_t(i) = Σ_j {onward} β_{{t+1}}(j)")
    before_last = max(work.steps - 2, 0)
    yield backward_cell(work, before_last, work.example_state(before_last))
    yield state_table(work, "β", lambda t: logs(*shown.beta[t]))
    products = [logs(*factors) for factors in zip(shown.first_scores, shown.beta[0], strict=True)]
    notation, values = _largest_terms(products, work.first_scores + work.beta[0])
    backward_total = arithmetic.total(arithmetic.times(shown.first_scores, shown.beta[0]))
    yield formula(f"{total} = Σ_i {first} β_1(i) = {notation} = #", *values, *logs(backward_total))

    def products_and_sum(t: int) -> list[object]:
        products = arithmetic.times(shown.alpha[t], shown.beta[t])
        return [*logs(*products, arithmetic.total(products))]

    title = f"α × β, whose sum is {total} at every step"
    yield state_table(work, title, products_and_sum, "sum")


def posterior_section(work: TrellisWorking, total: str) -> Blocks:
    """gamma, and posterior decoding."""
    likeliest = work.gamma.argmax(axis=1)

    def row(t: int) -> list[object]:
        return [*logs(*work.shown.gamma[t]), work.states[likeliest[t]]]

    yield Heading("Posteriors")
    yield formula(f"γ_t(i) = α_t(i) β_t(i) / {total}")
    yield posterior_cell(work, 0, work.example_state(0))
    yield state_table(work, "γ", row, "likeliest")
    yield f"Posterior decoding takes the likeliest state at each step: {spelt(work.states, likeliest)}."


def pair_posterior_section(work: TrellisWorking) -> Blocks:
    """An HMM's xi, for the first two transitions and the last."""
    if work.steps < 2:
        return
    states = work.states
    yield formula("ξ_t(i, j) = α_t(i) a_{ij} b_j(o_{t+1}) β_{t+1}(j) / P(O)")
    numbers = work.shown
    i = work.example_state(0)
    j = work.example_state(1)
    if work.xi(0)[i, j] == -np.inf:
        i, j = work.viterbi.path[:2]
    factors = logs(numbers.alpha[0, i], numbers.transitions[1, i, j], numbers.scores[1, j], numbers.beta[1, j])
    result = logs(numbers.total, numbers.xi(0)[i, j])
    yield formula("ξ_1(#, #) = # × # × # × # / # = #", states[i], states[j], *factors, *result)
    last = work.steps - 2
    shown = sorted({0, min(1, last), last})
    for t in shown:
        yield pair_table(work, f"ξ at t = {t + 1:,}, from row to column", numbers.xi(t))
    left_out = work.steps - 1 - len(shown)
    if left_out:
        yield f"ξ at the other {counted(left_out, 'step')} is left out."


def viterbi_section(work: TrellisWorking) -> Blocks:
    """Viterbi's algorithm, the start of its backtrace, and the probability of the path that it finds."""
    delta, psi, path = work.viterbi
    states = work.states
    last = work.steps - 1
    letter = "q" if work.is_hmm else "y"

    def row(t: int) -> list[object]:
        return [*logs(*work.shown.delta[t])] if work.is_hmm else list(delta[t])

    def sources(t: int) -> list[object]:
        """A state that cannot be reached has none."""
        return [states[source] if best > -np.inf else "-" for source, best in zip(psi[t], delta[t], strict=True)]

    yield Heading("Viterbi")
    if work.is_hmm:
        yield formula("δ_1(j) = α_1(j),  δ_{t+1}(j) = (max_i δ_t(i) a_{ij}) b_j(o_{t+1})")
        yield "δ is the joint probability of the best path to j and of what was seen so far."
    else:
        yield formula("δ_1(j) = s_1(j),  δ_t(j) = max_i (δ_{t-1}(i) + m_t(i, j)) + s_t(j)")
        yield "δ is the score of the best labelling that ends in j. Scores are added, and Z(x) is not needed."
    yield "ψ is the i that gave each maximum."
    second = min(last, 1)
    yield viterbi_cell(work, second, work.example_state(second))
    yield state_table(work, "δ", row)
    if work.steps > 1:
        yield state_table(work, "ψ", sources, first=1)
    yield formula(f"{letter}_T = argmax_j δ_T(j) = #", states[path[-1]])
    for t in range(last, max(last - _BACKTRACE_STEPS, 0), -1):
        yield formula(f"{letter}_{{{t}}} = ψ_{{{t + 1}}}(#) = #", states[path[t]], states[path[t - 1]])
    yield f"The backtrace gives {spelt(states, path)}."
    yield from _best_joint(work) if work.is_hmm else _best_score(work)


def _best_joint(work: TrellisWorking) -> Blocks:
    shown = work.shown
    best = shown.delta[-1].max()
    joint, total, conditional = logs(best, shown.total, arithmetic.over(best, shown.total))
    yield formula("P(O, q) = max_j δ_T(j) = #", joint)
    yield formula("P(q | O) = P(O, q) / P(O) = # / # = #", joint, total, conditional)
    yield (
        f"So the best path's joint probability with O is {cell_text(joint)}, and its conditional probability given O "
        f"is {cell_text(conditional)}."
    )


def _best_score(work: TrellisWorking) -> Blocks:
    best = float(work.delta[-1].max())
    yield formula("score(y) = max_j δ_T(j) = #", best)
    yield formula("P(y | x) = exp(score(y)) / Z(x) = exp(#) / # = #", best, *logs(work.log_z, best - work.log_z))
