"""The working for a classifier of sequences: the forward algorithm under each class's HMM, and then Bayes' rule."""

import numpy as np

from sepset.core.arrays import log_of
from sepset.core.errors import ImpossibleEvidence, InputError
from sepset.core.names import counted
from sepset.core.sequences import SequenceData
from sepset.models.hmm.classifier import HMMClassifier
from sepset.models.named_trellis import first_sequence
from sepset.views.document import Heading, rows_table
from sepset.views.explain import arithmetic, exact, recursions
from sepset.views.explain.hmm import parameters
from sepset.views.explain.parts import TERMS, Blocks, formula, logs, terms
from sepset.views.explain.working import TrellisWorking


def explain(model: HMMClassifier, data: SequenceData | None, unknown: str = "error", fractions: bool = False) -> Blocks:
    """The working on the first sequence of `data`."""
    if data is None:
        raise InputError("a classifier is explained on a sequence; give one")
    sequence = first_sequence(data, model.source)
    model.predict_proba(sequence, unknown=unknown)  # It refuses a sequence that no class can give.
    classes = list(map(str, model.classes))
    yield Heading(f"A classifier with an HMM for each of {counted(len(classes), 'class')}")
    yield formula("P(c | O) = P(c) P(O | c) / P(O),  P(O) = Σ_c P(c) P(O | c)")

    likelihoods = []
    for place, (name, hmm) in enumerate(zip(classes, model.models.values(), strict=True)):
        try:
            work = TrellisWorking(hmm.named_trellis(sequence, unknown), fractions=fractions)
        except ImpossibleEvidence as error:
            likelihoods.append(exact.rational(0, name) if fractions else -np.inf)
            yield f"Under {name}, {error}."
            continue
        likelihoods.append(work.shown.total)
        if place < TERMS:
            if hmm.durations is None:
                yield Heading(f"The HMM for c = {name}")
                yield from parameters(hmm, work)
            yield from recursions.forward_section(work, "P(O | c)", f"Forward, for c = {name}")
    if len(classes) > TERMS:
        yield f"The forward tables of the other {counted(len(classes) - TERMS, 'class')} are left out."

    priors = exact.distributions(model.priors, "the priors") if fractions else log_of(model.priors)
    joints = arithmetic.times(priors, np.array(likelihoods))
    total = arithmetic.total(joints)
    yield Heading("Bayes' rule")
    notation, values = terms([logs(*factors) for factors in zip(priors, likelihoods, strict=True)])
    yield formula(f"P(O) = {notation} = #", *values, *logs(total))
    columns = [logs(*column) for column in (priors, likelihoods, joints, arithmetic.over(joints, total))]
    yield rows_table("", ["c", "P(c)", "P(O | c)", "joint, P(O, c)", "conditional, P(c | O)"], [classes, *columns])
    yield f"The likeliest class is {classes[int(joints.argmax())]}."
