"""An effect by the network's own nodes: E[outcome | do(value)] - E[outcome | do(baseline)]."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.names import listed
from sepset.models.bayesnet.causal import contrasts
from sepset.models.bayesnet.causal.contrasts import Measures, Values
from sepset.models.bayesnet.causal.question import Question
from sepset.models.bayesnet.causal.results import Contrast, Effect
from sepset.models.bayesnet.regressions import Linear
from sepset.models.factored.options import DEFAULT_SEED
from sepset.models.factored.results import Marginals

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet


def effect(
    net: "BayesNet", question: Question, given: Sequence[object] | None, state: object, seed: int | None
) -> Effect:
    """Return the contrasts that the network implies, if the observed variables could have settled them."""
    variables = net.variables
    treatment, outcome = question.names([question.treatment, question.outcome])
    if variables[treatment]:
        values = contrasts.states_compared(question, given, range(len(variables[treatment])))
    else:
        values = contrasts.numbers_compared(question, given)
    measures = contrasts.measures_of(question, state, is_number=not variables[outcome])
    if question.may_miss_an_effect():
        raise InputError(
            f"the search found no path from {treatment!r} to {outcome!r}, but a search misses weak edges, so that is "
            "no ground to call the effect 0. Give `data`, to estimate it from the rows themselves"
        )
    if not question.graph.causal:
        return contrasts.no_effect(question, values, measures)
    if question.graph.optimal_set() is None and not question.graph.is_identified():
        raise InputError(question.not_identified())

    if question.learned is not None:
        # `do` refuses any unsettled arrow at the treatment, and the question has found that none bears on this outcome.
        net = type(net)(net.nodes.values(), missing=variables.missing)
    if not net.is_mixed:
        seed = DEFAULT_SEED  # Tables are answered exactly, and that method takes no other.
    evidence = {question.name(variable): value for variable, value in question.evidence.items()}
    settings = values.labels or _ends_of_a_slope(net, question, seed)
    answers = [net.marginals([outcome], evidence, do={treatment: value}, seed=seed) for value in settings]
    for answer in answers:
        if caveats := net.caveats(answer.asked, answer.evidence):
            raise InputError(
                f"the network's own tables cannot support this effect: {caveats[0]}. Give `data`, to estimate it "
                "from the rows themselves"
            )
    means = np.array([_measured(answer, question, measures) for answer in answers])
    notes = [note for answer in answers for note in answer.notes] if values.labels else []
    return Effect(
        treatment,
        outcome,
        tuple(_contrasts(values, measures, means) if values.labels else [_slope(settings, means)]),
        method="model",
        exact=all(answer.exact for answer in answers),
        among=contrasts.evidence_in_words(question),
        notes=(*dict.fromkeys(notes), *_notes_on_bins(question), *question.graph_notes()),
    )


def _measured(answer: Marginals, question: Question, measures: Measures) -> Floats:
    outcome = question.name(question.outcome)
    if measures.scores is None:
        return np.array([answer[outcome].mean])
    return measures.scores @ answer.vector(outcome)


def _contrasts(values: Values, measures: Measures, means: Floats) -> list[Contrast]:
    baseline, *others = values.labels
    return [
        Contrast(baseline, value, state, after - before, at_baseline=before, at_value=after)
        for value, at_value in zip(others, means[1:].tolist(), strict=True)
        for state, before, after in zip(measures.labels, means[0].tolist(), at_value, strict=True)
    ]


def _ends_of_a_slope(net: "BayesNet", question: Question, seed: int | None) -> list[float]:
    """Two values of a numeric treatment, in its own units. The outcome's mean must be a straight line in it."""
    curved = [name for name in question.names(sorted(question.graph.causal)) if not isinstance(net.nodes[name], Linear)]
    treatment = question.name(question.treatment)
    if curved:
        raise InputError(
            f"the effect of {treatment!r} through {listed(curved)} is not a straight line; give two `values` of it to "
            "compare, or give data"
        )
    usual = net.marginals([treatment], seed=seed)[treatment]
    return [usual.mean, usual.mean + (usual.sd or 1.0)]


def _slope(ends: Sequence[object], means: Floats) -> Contrast:
    (run,) = np.diff(np.array(ends, float))
    return Contrast(None, None, None, float((means[1, 0] - means[0, 0]) / run))


def _notes_on_bins(question: Question) -> list[str]:
    bearing = question.names(sorted(question.dag.ancestors([question.outcome])))
    binned = [name for name in bearing if name in question.variables.bins]
    if not binned:
        return []
    return [f"the network has {listed(binned)} only in bins, which blurs an effect; give `data` to use the numbers"]
