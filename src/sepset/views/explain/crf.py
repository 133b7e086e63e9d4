"""A CRF on one input: the features that fired, the score matrices, and Z(x)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.core.sequences import Sequences, as_sequences
from sepset.models.crf import features
from sepset.models.crf.functions import FunctionCRF
from sepset.views.document import Heading, Log, Table, ends, matrix_table
from sepset.views.explain import recursions
from sepset.views.explain.parts import STEPS, Blocks, by_step, formula, log_matrix, terms
from sepset.views.explain.working import TrellisWorking

_FIRED = 10
_Fired = tuple[
    str, int | None, int, float, float
]  # a feature, the label before if it has one, its label, value, weight


def _of_functions(crf: FunctionCRF, x: Any, t: int) -> Iterator[_Fired]:
    for j, label in enumerate(crf.labels):
        for n, (function, weight) in enumerate(crf.state, 1):
            yield f"s{n}", None, j, float(function(label, x, t) or 0), weight
        for n, (function, weight) in enumerate(crf.transition if t else (), 1):
            yield from (
                (f"t{n}", i, j, float(function(before, label, x, t) or 0), weight)
                for i, before in enumerate(crf.labels)
            )


def _of_rows(crf: Any, rows: Any, t: int) -> Iterator[_Fired]:
    weights, size = crf._weights, len(crf.labels)
    for entry in range(rows.starts[t], rows.starts[t + 1]):
        attribute, value = int(rows.columns[entry]), float(rows.values[entry]) if len(rows.values) else 1.0
        for pairs, own in zip(
            (weights.states, weights.moves)[: 1 + bool(t)], weights.parts(weights.values), strict=False
        ):
            for at in range(pairs.first[attribute], pairs.first[attribute + 1]):
                before, label = divmod(int(pairs.labels[at]), size)
                yield (
                    crf._spelt(np.array([attribute]))[0],
                    before if pairs is weights.moves else None,
                    label,
                    value,
                    float(own[at]),
                )


def _firing(model: Any, data: Any) -> Any:
    """From a step to its features; None for a model that has none."""
    x = data[0] if isinstance(data, Sequences) else data
    if isinstance(model, FunctionCRF):
        return lambda t: _of_functions(model, x, t)
    if model.kind == "crf":
        rows = features.encode(as_sequences(x), model._index, grow=False)
        return lambda t: _of_rows(model, rows, t)
    if model.model == "hmm":
        return None
    rows = model._model.rows(*model.prepared_sentence(data)[:2])
    return lambda t: _of_rows(model.crf, rows, t)


def _features(work: TrellisWorking, firing: Any) -> Blocks:
    yield Heading("The features that fired")
    for t in ends(len(work.scores), STEPS // 2):
        if t is None:
            yield f"{len(work.scores) - STEPS // 2:,} steps are left out."
            continue
        fired = sorted((each for each in firing(t) if each[3] and each[4]), key=lambda each: -abs(each[3] * each[4]))
        rows = [
            [name, ("" if i is None else f"{work.states[i]} → ") + work.states[j], value, weight]
            for name, i, j, value, weight in fired[:_FIRED]
        ]
        more = f" (the {_FIRED} strongest of {len(fired):,})" if len(fired) > _FIRED else ""
        title = f"Step {t + 1}{f', {work.label(t)}' if work.label(t) else ''}"
        yield Table(title + more, ["feature", "label", "value", "weight"], rows) if rows else f"{title}: none."
    best = int(work.scores[0].argmax())
    notation, values = terms(
        [(weight, value) for _, i, j, value, weight in firing(0) if i is None and j == best and value]
    )
    yield formula(f"s_1(#) = {notation or '0'} = #", work.states[best], *values, work.scores[0, best])


def explain(model: Any, data: Any) -> Blocks:
    if data is None:
        raise InputError(f"a {model.kind} is explained on one input; give it")
    work, firing = TrellisWorking(model.named_trellis(data)), _firing(model, data)
    count, states = len(work.scores), work.states
    yield Heading(
        f"A {'linear-chain CRF' if firing else 'tagging HMM'} with {counted(len(states), 'label')}, on "
        f"{counted(count, 'step')}"
    )
    yield formula("P(y | x) = exp(Σ_t s_t(y_t) + Σ_t m_t(y_{t-1}, y_t)) / Z(x)")
    if firing:
        yield "Each score s and m is a sum of weights times features. Steps count from 1, and -inf is ruled out."
        yield from _features(work, firing)
    else:
        yield (
            "Here s is log P(word | tag), but for a term that no tag changes, and m is the log of a transition's "
            "probability."
        )
    yield Heading("The score matrices")
    yield by_step("s", work.label, states, lambda t: work.scores[t], count)
    yield formula("M_t(i, j) = exp(m_t(i, j) + s_t(j))")
    for t in sorted({1, count - 1}) if count > 1 else ():
        if t == 1 or work.transitions_vary:
            yield matrix_table(
                "m" + f" at t = {t + 1}" * (work.transitions_vary) + ", from row to column",
                states,
                states,
                work.transitions[t],
            )
        yield log_matrix(f"M at t = {t + 1}", states, states, work.transitions[t] + work.scores[t])
    yield from [f"M at the other {counted(count - 3, 'step')} is left out."] * (count > 3)
    yield from recursions.forward_section(work, "Z(x)")
    yield from recursions.backward_section(work, "Z(x)")
    yield from recursions.posterior_section(work, "Z(x)")
    yield from recursions.viterbi_section(work)
    score = float(work.viterbi[0][-1].max())
    yield formula("P(y | x) = exp(#) / # = #", score, Log(work.log_z), Log(score - work.log_z))
