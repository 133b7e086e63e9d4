"""The recursions over a trellis, with their numbers put in: one cell of each, and each as a section of a document.

Steps are counted from 0 in the code, and from 1 in what is shown. The explorer page shows the cells too.
"""

import numpy as np

from sepset.core.arrays import Ints
from sepset.core.names import counted
from sepset.views.document import Heading, Log, number
from sepset.views.explain.parts import Blocks, by_step, formula, log_matrix, logs, terms
from sepset.views.explain.working import TrellisWorking
from sepset.views.formula import Formula

_WHOLE_PATH = 24  # steps; of a longer path, the two ends are spelt out
_PATH_HEAD = 12
_PATH_TAIL = 6
_BACKTRACE_STEPS = 3


# One cell.


def forward_cell(work: TrellisWorking, t: int, j: int) -> Formula:
    """alpha_t(j)."""
    if t == 0:
        return _first_cell("α", work, j)
    products = [logs(*factors) for factors in zip(work.alpha[t - 1], work.transitions[t, :, j], strict=True)]
    notation, values = terms(products)
    result = logs(work.scores[t, j], work.alpha[t, j])
    return formula(f"α_{{{t + 1}}}(#) = ({notation}) × # = #", work.states[j], *values, *result)


def backward_cell(work: TrellisWorking, t: int, i: int) -> Formula:
    """beta_t(i)."""
    if t == work.steps - 1:
        return formula(f"β_{{{t + 1}}}(#) = 1", work.states[i])
    onward = zip(work.transitions[t + 1, i], work.scores[t + 1], work.beta[t + 1], strict=True)
    notation, values = terms([logs(*factors) for factors in onward])
    return formula(f"β_{{{t + 1}}}(#) = {notation} = #", work.states[i], *values, Log(work.beta[t, i]))


def posterior_cell(work: TrellisWorking, t: int, i: int) -> Formula:
    """gamma_t(i)."""
    values = logs(work.alpha[t, i], work.beta[t, i], work.log_z, work.gamma[t, i])
    return formula(f"γ_{{{t + 1}}}(#) = # × # / # = #", work.states[i], *values)


def viterbi_cell(work: TrellisWorking, t: int, j: int) -> Formula:
    """delta_t(j) and psi_t(j)."""
    if t == 0:
        return _first_cell("δ", work, j)
    delta, psi, _ = work.viterbi
    products = [logs(*factors) for factors in zip(delta[t - 1], work.transitions[t, :, j], strict=True)]
    notation, values = terms(products, ", ")
    result = logs(work.scores[t, j], delta[t, j])
    source = work.states[psi[t, j]]
    return formula(f"δ_{{{t + 1}}}(#) = max({notation}) × # = #,  ψ = #", work.states[j], *values, *result, source)


def _first_cell(name: str, work: TrellisWorking, k: int) -> Formula:
    if not work.is_hmm:
        return formula(f"{name}_1(#) = #", work.states[k], Log(work.first_scores[k]))
    values = logs(work.start[k], work.scores[0, k], work.first_scores[k])
    return formula(f"{name}_1(#) = # × # = #", work.states[k], *values)


# A section. `total` is what Z is called.


def forward_section(work: TrellisWorking, total: str) -> Blocks:
    """The forward algorithm."""
    yield Heading("Forward")
    if work.is_hmm:
        yield formula("α_1(j) = π_j b_j(o_1),  α_{t+1}(j) = (Σ_i α_t(i) a_{ij}) b_j(o_{t+1})")
    else:
        yield formula("α_1(j) = exp s_1(j),  α_t(j) = Σ_i α_{t-1}(i) M_t(i, j)")
    for t in range(min(work.steps, 2)):
        yield forward_cell(work, t, 0)
    yield by_step("α", work.label, work.states, lambda t: logs(*work.alpha[t]), work.steps)
    notation, values = terms([logs(value) for value in work.alpha[-1]])
    yield formula(f"{total} = Σ_j α_T(j) = {notation} = #,  log {total} = #", *values, Log(work.log_z), work.log_z)


def backward_section(work: TrellisWorking, total: str) -> Blocks:
    """The backward algorithm, and that it agrees with the forward one at every step."""
    onward = "a_{ij} b_j(o_{t+1})" if work.is_hmm else "M_{t+1}(i, j)"
    first = "π_i b_i(o_1)" if work.is_hmm else "exp s_1(i)"
    yield Heading("Backward")
    yield formula(f"β_T(i) = 1,  β_t(i) = Σ_j {onward} β_{{t+1}}(j)")
    yield backward_cell(work, max(work.steps - 2, 0), 0)
    yield by_step("β", work.label, work.states, lambda t: logs(*work.beta[t]), work.steps)
    notation, values = terms([logs(*factors) for factors in zip(work.first_scores, work.beta[0], strict=True)])
    log_z = np.logaddexp.reduce(work.first_scores + work.beta[0])
    yield formula(f"{total} = Σ_i {first} β_1(i) = {notation} = #", *values, Log(log_z))

    def products_and_sum(t: int) -> list[Log]:
        products = work.alpha[t] + work.beta[t]
        return logs(*products, np.logaddexp.reduce(products))

    title = f"α × β, whose sum is {total} at every step"
    yield by_step(title, work.label, [*work.states, "sum"], products_and_sum, work.steps)


def posterior_section(work: TrellisWorking, total: str) -> Blocks:
    """gamma, and posterior decoding."""
    likeliest = work.gamma.argmax(axis=1)

    def row(t: int) -> list[object]:
        return [*logs(*work.gamma[t]), work.states[likeliest[t]]]

    yield Heading("Posteriors")
    yield formula(f"γ_t(i) = α_t(i) β_t(i) / {total}")
    yield posterior_cell(work, 0, 0)
    yield by_step("γ", work.label, [*work.states, "likeliest"], row, work.steps)
    yield f"Posterior decoding takes the likeliest state at each step: {_spelt(work, likeliest)}."


def pair_posterior_section(work: TrellisWorking) -> Blocks:
    """An HMM's xi, for the first two transitions and the last."""
    if work.steps < 2:
        return
    states = work.states
    yield formula("ξ_t(i, j) = α_t(i) a_{ij} b_j(o_{t+1}) β_{t+1}(j) / P(O)")
    factors = logs(work.alpha[0, 0], work.transitions[1, 0, 0], work.scores[1, 0], work.beta[1, 0])
    yield formula(
        "ξ_1(#, #) = # × # × # × # / # = #", states[0], states[0], *factors, *logs(work.log_z, work.xi(0)[0, 0])
    )
    last = work.steps - 2
    shown = sorted({0, min(1, last), last})
    for t in shown:
        yield log_matrix(f"ξ at t = {t + 1:,}, from row to column", states, states, work.xi(t))
    left_out = work.steps - 1 - len(shown)
    if left_out:
        yield f"ξ at the other {counted(left_out, 'step')} is left out."


def viterbi_section(work: TrellisWorking) -> Blocks:
    """Viterbi's algorithm, and the start of its backtrace."""
    delta, psi, path = work.viterbi
    states = work.states
    last = work.steps - 1
    step = "(max_i δ_t(i) a_{ij}) b_j(o_{t+1})" if work.is_hmm else "max_i δ_t(i) M_{t+1}(i, j)"
    yield Heading("Viterbi")
    yield formula(f"δ_1(j) = α_1(j),  δ_{{t+1}}(j) = {step}")
    yield "ψ is the state i that gave each maximum."
    yield viterbi_cell(work, min(last, 1), 0)
    yield by_step("δ", work.label, states, lambda t: logs(*delta[t]), work.steps)
    if work.steps > 1:
        yield by_step("ψ", work.label, states, lambda t: [states[k] for k in psi[t]], work.steps, first=1)
    yield formula("q_T = argmax_j δ_T(j) = #", states[path[-1]])
    for t in range(last, max(last - _BACKTRACE_STEPS, 0), -1):
        yield formula(f"q_{{{t}}} = ψ_{{{t + 1}}}(#) = #", states[path[t]], states[path[t - 1]])
    yield f"The backtrace gives {_spelt(work, path)}."


def _spelt(work: TrellisWorking, path: Ints) -> str:
    if len(path) <= _WHOLE_PATH:
        return ", ".join(work.states[k] for k in path)
    between = number(len(path) - _PATH_HEAD - _PATH_TAIL)
    return f"{_spelt(work, path[:_PATH_HEAD])}, {between} more, and then {_spelt(work, path[-_PATH_TAIL:])}"
