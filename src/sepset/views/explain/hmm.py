"""The three problems of an HMM: the probability of what was seen, the states behind it, and learning."""

from itertools import product

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.core.sequences import SequenceData, Sequences, as_sequences
from sepset.models.hmm.model import HMM
from sepset.views.document import Heading, MatrixEntries, Table, matrix_table
from sepset.views.explain import arithmetic, given_path, recursions
from sepset.views.explain.baum_welch import one_step
from sepset.views.explain.durations import explain_durations
from sepset.views.explain.given_path import GivenPath
from sepset.views.explain.parts import Blocks, by_step, formula, log_matrix, logs, terms
from sepset.views.explain.working import TrellisWorking
from sepset.views.hmm.summary import emission_tables

_LISTED_PATHS = 32
_LISTED_STEPS = 6


def explain(
    model: HMM,
    data: SequenceData | None,
    unknown: str = "error",
    path: GivenPath | None = None,
    fractions: bool = False,
) -> Blocks:
    """The working on the first sequence of `data`, and one step of Baum-Welch on all of them."""
    if data is None:
        raise InputError("an HMM is explained on a sequence; give one")
    sequences = as_sequences(data, model.source)
    if model.durations is not None:
        yield from explain_durations(model, model.durations, sequences, unknown, path, fractions)
        return
    work = TrellisWorking(model.named_trellis(sequences, unknown), fractions=fractions)

    size = f"{counted(len(work.states), 'state')}, on {counted(work.steps, 'step')}"
    yield Heading(f"A hidden Markov model with {size}")
    yield recursions.HMM_NOTATION
    if len(sequences) > 1:
        yield f"This is the first of {len(sequences):,} sequences. The others count only in Baum-Welch."
    if model.rates is not None:
        yield from _rates(model, model.rates, sequences, work)
    yield from parameters(model, work)
    yield from _direct_sum(work)
    yield from recursions.forward_section(work, "P(O)")
    yield from recursions.backward_section(work, "P(O)")
    yield from recursions.posterior_section(work, "P(O)")
    yield from recursions.pair_posterior_section(work)
    yield from recursions.viterbi_section(work)
    if path is not None:
        yield from given_path.joint_section(work, given_path.codes_of(path, model.states, work.steps, "state"))
    if fractions:
        yield "Baum-Welch, which follows, takes logarithms, and so is in decimals."
    yield from one_step(model, sequences, unknown)


def _rates(model: HMM, rates: MatrixEntries, sequences: Sequences, work: TrellisWorking) -> Blocks:
    yield matrix_table("Q, the rates from row to column", work.states, work.states, rates)
    yield "The transitions into a row follow from Δ, the time since the row before."
    yield formula("a_t = exp(Q Δ_t)")
    if sequences.times is not None and work.steps > 1:
        gaps = np.diff(sequences.times[: work.steps])
        yield by_step("", work.label, ["Δ"], lambda t: [gaps[t - 1]], work.steps, first=1)
    if model.exact:
        yield (
            "A row with a value is in no exact state, so their columns are 0. A row that enters the exact state d has "
            "only that column, which is a density:"
        )
        yield formula("a_t(i, d) = Σ_{k≠d} exp(Q Δ_t)(i, k) Q(k, d)")


def parameters(model: HMM, work: TrellisWorking) -> Blocks:
    """The numbers that the recursions start from."""
    shown = work.shown
    chosen = work.chosen_states
    if len(chosen) < len(work.states):
        yield f"The tables show only the states that matter most here: {len(chosen)} of {len(work.states):,}."
    states = [work.states[state] for state in chosen]
    yield log_matrix("π, the initial distribution", [""], states, shown.start[None, chosen])
    title = "a, the transitions from row to column"
    if work.transitions_vary:
        yield "The transitions change from step to step, with the covariates or with the time between rows."
        for step in range(1, min(work.steps, _LISTED_STEPS)):
            yield recursions.pair_table(work, f"{title}, into step {step + 1}", shown.transitions[step])
        if work.steps > _LISTED_STEPS:
            yield f"Those into the other {counted(work.steps - _LISTED_STEPS, 'step')} are left out."
    else:
        yield recursions.pair_table(work, title, shown.transitions[0])
    if model.emissions.symbol_table() is None:
        yield from emission_tables(model)
    title = "b, the probability of what was seen in each state"
    yield recursions.state_table(work, title, lambda t: logs(*shown.scores[t]))


def _direct_sum(work: TrellisWorking) -> Blocks:
    """P(O) by listing every path, if there are few."""
    count = len(work.states)
    yield Heading("The direct sum over paths")
    yield formula("P(O) = Σ_q π(q_1) b(q_1, o_1) a(q_1, q_2) b(q_2, o_2) …")
    if work.steps > _LISTED_STEPS or count**work.steps > _LISTED_PATHS:
        yield formula(f"paths = {count}^{{{work.steps}}}")
        yield "They are too many to list. The forward recursion gives the same sum."
        return

    rows: list[list[object]] = []
    joints = []
    has_example = False
    for path in product(range(count), repeat=work.steps):
        entering, emitting = work.shown.path_factors(np.array(path))
        of_chain = arithmetic.product(entering)
        of_emissions = arithmetic.product(emitting)
        joint = arithmetic.times(of_chain, of_emissions)
        spelt = ", ".join(work.states[k] for k in path)
        if not has_example and np.isfinite(work.path_factors(np.array(path))).all():
            has_example = True
            in_turn = np.column_stack([entering, emitting]).reshape(-1)
            notation, values = terms([logs(*in_turn)])
            yield formula(f"P(O, #) = {notation} = #", spelt, *values, *logs(joint))
        rows.append([spelt, *logs(of_chain, of_emissions, joint)])
        joints.append(joint)
    total = ["sum", None, None, *logs(arithmetic.total(np.array(joints)))]
    yield Table(f"All {len(rows)} paths", ["path", "P(path)", "P(O | path)", "joint, P(O, path)"], [*rows, total])
