"""The three problems of an HMM: the probability of what was seen, the states behind it, and learning."""

from itertools import product
from typing import Any

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.core.sequences import as_sequences
from sepset.models.hmm.model import HMM
from sepset.views.document import Heading, Log, Table, number
from sepset.views.explain import recursions
from sepset.views.explain.baum_welch import one_step
from sepset.views.explain.parts import Blocks, by_step, formula, log_matrix, logs, terms
from sepset.views.unfolded import Unfolded, unfold

_PATHS = 32


def explain(model: HMM, data: Any, unknown: str = "error") -> Blocks:
    if data is None:
        raise InputError("an HMM is explained on a sequence; give one")
    work, every = unfold(model, data, unknown), as_sequences(data, model.source)
    assert work.start is not None and work.emitted is not None
    count, states, emitted = len(work.scores), work.states, work.emitted
    yield Heading(f"A hidden Markov model with {counted(len(states), 'state')}, on {counted(count, 'step')}")
    yield "O is what was seen, and steps count from 1. A blank has b = 1; for a real number, b is a density."
    if len(every) > 1:
        yield f"This is the first of {len(every):,} sequences. The others count only in Baum-Welch."
    yield log_matrix("π, the initial law", [""], states, work.start[None])
    varying = ", into step 2; it changes with the covariates" if len(work.shared) > 1 else ""
    yield log_matrix(f"a, the transitions from row to column{varying}", states, states, work.moves[min(1, count - 1)])
    yield by_step(
        "b, the probability of what was seen in each state", work.label, states, lambda t: logs(*emitted[t]), count
    )
    yield from _direct(work)
    yield from sums(work, "P(O)")
    yield from posteriors(work, "P(O)")
    yield from best_path(work)
    yield (
        f"The likeliest path has probability {Log(work.viterbi[0][-1].max())} with O, and "
        f"{Log(work.viterbi[0][-1].max() - work.log_z)} given O."
    )
    yield from one_step(model, every, unknown)


def _direct(work: Unfolded) -> Blocks:
    assert work.start is not None and work.emitted is not None
    count, size = work.scores.shape
    yield Heading("The direct sum over paths")
    yield formula("P(O) = Σ_q π(q_1) b(q_1, o_1) a(q_1, q_2) b(q_2, o_2) …")
    if count * np.log(size) > np.log(_PATHS + 0.5) or count > 6:
        yield f"There are {size}^{count:,} paths, too many to list. The forward recursion gives the same sum."
        return
    rows: list[list[object]] = []
    for path in product(range(size), repeat=count):
        chain = [work.start[path[0]], *(work.moves[t, path[t - 1], path[t]] for t in range(1, count))]
        seen = work.emitted[np.arange(count), path]
        if not rows:
            notation, values = terms([logs(*(value for pair in zip(chain, seen, strict=True) for value in pair))])
            yield formula(
                f"P(O, #) = {notation} = #",
                ", ".join(work.states[k] for k in path),
                *values,
                Log(sum(chain) + seen.sum()),
            )
        rows.append([", ".join(work.states[k] for k in path), *logs(sum(chain), seen.sum(), sum(chain) + seen.sum())])
    total = Log(np.logaddexp.reduce(np.array([row[-1] for row in rows], float)))
    yield Table(
        f"All {len(rows)} paths", ["path", "P(path)", "P(O | path)", "product"], [*rows, ["sum", None, None, total]]
    )


def sums(work: Unfolded, total: str) -> Blocks:
    count, states, is_hmm = len(work.scores), work.states, work.start is not None
    yield Heading("Forward")
    yield formula(
        "α_1(j) = π_j b_j(o_1),  α_{t+1}(j) = (Σ_i α_t(i) a_{ij}) b_j(o_{t+1})"
        if is_hmm
        else "α_1(j) = exp s_1(j),  α_t(j) = Σ_i α_{t-1}(i) M_t(i, j)"
    )
    yield from (recursions.forward(work, t, 0) for t in range(min(count, 2)))
    yield by_step("α", work.label, states, lambda t: logs(*work.alpha[t]), count)
    notation, values = terms([logs(value) for value in work.alpha[-1]])
    yield formula(f"{total} = Σ_j α_T(j) = {notation} = #,  log {total} = #", *values, Log(work.log_z), work.log_z)
    yield Heading("Backward")
    yield formula("β_T(i) = 1,  β_t(i) = Σ_j " + ("a_{ij} b_j(o_{t+1})" if is_hmm else "M_{t+1}(i, j)") + " β_{t+1}(j)")
    yield recursions.backward(work, max(count - 2, 0), 0)
    yield by_step("β", work.label, states, lambda t: logs(*work.beta[t]), count)
    notation, values = terms([logs(*pair) for pair in zip(work.scores[0], work.beta[0], strict=True)])
    first = "π_i b_i(o_1)" if is_hmm else "exp s_1(i)"
    yield formula(
        f"{total} = Σ_i {first} β_1(i) = {notation} = #",
        *values,
        Log(np.logaddexp.reduce(work.scores[0] + work.beta[0])),
    )

    def both(t: int) -> list[Log]:
        return logs(*(cells := work.alpha[t] + work.beta[t]), np.logaddexp.reduce(cells))

    yield by_step(f"α × β, whose sum is {total} at every step", work.label, [*states, "sum"], both, count)


def posteriors(work: Unfolded, total: str) -> Blocks:
    count, states = len(work.scores), work.states
    yield Heading("Posteriors")
    yield formula(f"γ_t(i) = α_t(i) β_t(i) / {total}")
    yield recursions.posterior(work, 0, 0)
    yield by_step(
        "γ",
        work.label,
        [*states, "likeliest"],
        lambda t: [*logs(*work.gamma[t]), states[int(work.gamma[t].argmax())]],
        count,
    )
    yield f"Posterior decoding takes the likeliest state at each step: {_spelt(work, work.gamma.argmax(axis=1))}."
    if count < 2 or work.start is None:
        return
    yield formula("ξ_t(i, j) = α_t(i) a_{ij} b_j(o_{t+1}) β_{t+1}(j) / P(O)")
    values = logs(
        work.alpha[0, 0], work.moves[1, 0, 0], work.scores[1, 0], work.beta[1, 0], work.log_z, work.xi(0)[0, 0]
    )
    yield formula("ξ_1(#, #) = # × # × # × # / # = #", states[0], states[0], *values)
    for t in sorted({0, min(1, count - 2), count - 2}):
        yield log_matrix(f"ξ at t = {t + 1:,}, from row to column", states, states, work.xi(t))
    yield from [f"ξ at the other {counted(count - 4, 'step')} is left out."] * (count > 4)


def best_path(work: Unfolded) -> Blocks:
    (delta, psi, path), count, states = work.viterbi, len(work.scores), work.states
    yield Heading("Viterbi")
    step = "(max_i δ_t(i) a_{ij}) b_j(o_{t+1})" if work.start is not None else "max_i δ_t(i) M_{t+1}(i, j)"
    yield formula(f"δ_1(j) = α_1(j),  δ_{{t+1}}(j) = {step}")
    yield "ψ is the state i that gave each maximum."
    yield recursions.viterbi(work, min(count - 1, 1), 0)
    yield by_step("δ", work.label, states, lambda t: logs(*delta[t]), count)
    if count > 1:
        yield by_step("ψ", work.label, states, lambda t: [states[k] for k in psi[t]], count, 1)
    yield formula("q_T = argmax_j δ_T(j) = #", states[path[-1]])
    for t in range(count - 1, max(count - 4, 0), -1):
        yield formula(f"q_{{{t}}} = ψ_{{{t + 1}}}(#) = #", states[path[t]], states[path[t - 1]])
    yield f"The backtrace gives {_spelt(work, path)}."


def _spelt(work: Unfolded, path: Any) -> str:
    if len(path) <= 24:
        return ", ".join(work.states[k] for k in path)
    return f"{_spelt(work, path[:12])}, {number(len(path) - 18)} more, and then {_spelt(work, path[-6:])}"
