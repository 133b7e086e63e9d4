"""A hidden semi-Markov model, worked as the plain HMM whose states also say how long the stay has lasted."""

from itertools import groupby

import numpy as np

from sepset.core.arrays import Array, Floats, Ints, log_of
from sepset.core.names import counted
from sepset.core.sequences import Sequences
from sepset.models.hmm.durations.public import Durations
from sepset.models.hmm.model import HMM
from sepset.views.document import Heading
from sepset.views.explain import arithmetic, exact, given_path, recursions
from sepset.views.explain.given_path import GivenPath
from sepset.views.explain.parts import Blocks, by_step, formula, log_matrix, logs
from sepset.views.explain.working import TrellisWorking
from sepset.views.hmm.summary import emission_tables


def explain_durations(
    model: HMM, durations: Durations, sequences: Sequences, unknown: str, path: GivenPath | None, fractions: bool
) -> Blocks:
    """The working on the first sequence."""
    work = TrellisWorking(model.named_trellis(sequences, unknown), fractions=fractions)

    def shown(log_values: Floats) -> Array:
        return exact.from_logs(log_values, "the model's tables") if fractions else log_values

    states = [str(state) for state in model.states]
    yield Heading(f"A hidden semi-Markov model with {counted(len(states), 'state')}, on {counted(work.steps, 'step')}")
    yield recursions.HMM_NOTATION
    if len(sequences) > 1:
        yield f"This is the first of {len(sequences):,} sequences."
    yield log_matrix("π, the initial distribution", [""], states, shown(log_of(model.initial))[None])
    yield log_matrix(
        "A, the state that comes next, from row to column", states, states, shown(log_of(model.transitions))
    )
    lengths = [str(length) for length in range(1, work.steps + 1)]
    table = durations.parameters.table.log_probabilities(work.steps)
    yield log_matrix("d, the probability that a stay lasts so many steps", lengths, states, shown(table.T))

    yield Heading("The same model as a plain HMM")
    yield (
        "Write i@u for step u of a stay in state i, and S(i, u) for the probability that such a stay lasts u steps or "
        "more. A sequence starts at some i@1, and may end anywhere, so its last stay counts as S and not as d."
    )
    yield formula("S(i, u) = 1 - d(i, 1) - … - d(i, u - 1)")
    yield formula("a(i@u, i@(u + 1)) = S(i, u + 1) / S(i, u)")
    yield formula("a(i@u, j@1) = A(i, j) d(i, u) / S(i, u)")
    if durations.max_duration is None and durations.parameters.width <= work.steps:
        yield f"Here i@{durations.parameters.width} stands for any later step too, so it may follow itself."
    yield log_matrix("a, the transitions from row to column", work.states, work.states, work.shown.transitions[0])
    if model.emissions.symbol_table() is None:
        yield from emission_tables(model)
    title = "b, the probability of what was seen in each state"
    state_of_phase = np.array([states.index(phase.rpartition("@")[0]) for phase in work.states])
    first_phases = [int(np.argmax(state_of_phase == state)) for state in range(len(states))]
    yield by_step(title, work.label, states, lambda t: logs(*work.shown.scores[t, first_phases]), work.steps)
    yield from recursions.forward_section(work, "P(O)")
    yield from recursions.backward_section(work, "P(O)")
    yield from recursions.posterior_section(work, "P(O)")
    by_state = [arithmetic.total(work.shown.gamma[:, state_of_phase == state], axis=1) for state in range(len(states))]
    smoothed = np.column_stack(by_state)
    title = "γ, summed over the steps of a stay in each state"
    yield by_step(title, work.label, states, lambda t: logs(*smoothed[t]), work.steps)
    yield from recursions.viterbi_section(work)
    if path is not None:
        codes = given_path.codes_of(path, model.states, work.steps, "state")
        yield from given_path.joint_section(work, _phases_of(codes, state_of_phase))


def _phases_of(path: Ints, state_of_phase: Ints) -> Ints:
    """The i@u of each step of a path. A stay that outlasts its state's phases remains in the last."""
    phases = []
    for state, stay in groupby(path.tolist()):
        (own,) = np.nonzero(state_of_phase == state)
        phases += [own[min(step, len(own) - 1)] for step, _ in enumerate(stay)]
    return np.array(phases)
