"""One cell of each recursion over a trellis, with its numbers put in. The explorer page shows these too."""

from sepset.views.document import Log
from sepset.views.explain.parts import formula, logs, terms
from sepset.views.formula import Formula
from sepset.views.unfolded import Unfolded


def _first(name: str, work: Unfolded, k: int) -> Formula:
    if work.start is None or work.emitted is None:
        return formula(f"{name}_1(#) = #", work.states[k], Log(work.scores[0, k]))
    return formula(
        f"{name}_1(#) = # × # = #", work.states[k], *logs(work.start[k], work.emitted[0, k], work.scores[0, k])
    )


def forward(work: Unfolded, t: int, j: int) -> Formula:
    if not t:
        return _first("α", work, j)
    inside, values = terms([logs(*pair) for pair in zip(work.alpha[t - 1], work.moves[t, :, j], strict=True)])
    return formula(
        f"α_{{{t + 1}}}(#) = ({inside}) × # = #", work.states[j], *values, *logs(work.scores[t, j], work.alpha[t, j])
    )


def backward(work: Unfolded, t: int, i: int) -> Formula:
    if t + 1 == len(work.scores):
        return formula(f"β_{{{t + 1}}}(#) = 1", work.states[i])
    inside, values = terms(
        [logs(*each) for each in zip(work.moves[t + 1, i], work.scores[t + 1], work.beta[t + 1], strict=True)]
    )
    return formula(f"β_{{{t + 1}}}(#) = {inside} = #", work.states[i], *values, Log(work.beta[t, i]))


def posterior(work: Unfolded, t: int, i: int) -> Formula:
    values = logs(work.alpha[t, i], work.beta[t, i], work.log_z, work.gamma[t, i])
    return formula(f"γ_{{{t + 1}}}(#) = # × # / # = #", work.states[i], *values)


def viterbi(work: Unfolded, t: int, j: int) -> Formula:
    if not t:
        return _first("δ", work, j)
    delta, psi, _ = work.viterbi
    inside, values = terms([logs(*pair) for pair in zip(delta[t - 1], work.moves[t, :, j], strict=True)], ", ")
    ends = *logs(work.scores[t, j], delta[t, j]), work.states[psi[t, j]]
    return formula(f"δ_{{{t + 1}}}(#) = max({inside}) × # = #,  ψ = #", work.states[j], *values, *ends)
