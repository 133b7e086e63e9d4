"""Checking the hidden chain that a user gives to `HMM`, in any of the forms that it may take."""

from collections.abc import Iterable
from functools import partial

from sepset.core import checks, names
from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.frames import in_order, labelled_matrix
from sepset.core.names import Name, counted
from sepset.models.hmm.effects import TransitionEffects
from sepset.models.hmm.naming import check_state_count
from sepset.models.hmm.transitions.dense import Transitions
from sepset.models.hmm.transitions.logit import LogitTransitions
from sepset.models.hmm.transitions.stationary import StationaryTransitions


def checked_chain(
    initial: object,
    transitions: object,
    effects: TransitionEffects | None,
    states: Iterable[Name] | None,
    emitting_states: int,
) -> tuple[tuple[Name, ...], Transitions]:
    """The states' names and the transitions. With no `states`, a frame's labels name them, or else their numbers."""
    given_names = None if states is None else list(states)
    values, labels = labelled_matrix(transitions, given_names)
    given_names = given_names or labels
    matrix = checks.as_numbers(values, "transitions", [2])
    is_stationary = isinstance(initial, str) and initial == "stationary"
    first = _stationary(matrix, given_names) if is_stationary else _initial_numbers(initial, len(matrix), given_names)

    count = check_state_count(len(first))
    if matrix.shape != (count, count) or emitting_states != count:
        raise InputError(
            f"initial has {counted(count, 'state')}, so transitions must be {count} x {count} and the emissions "
            f"must have {count}; they have shape {matrix.shape} and {emitting_states}"
        )
    if effects is not None and (effects.slopes.shape[:2] != (count, count) or is_stationary):
        raise InputError(
            f"effects need slopes for {count} x {count} transitions, and an initial distribution that is given"
        )
    state_names = names.check_names(given_names, count, "state")
    first = checks.checked_distributions(first, "initial")
    matrix = checks.checked_distributions(matrix, "transitions", lambda row: f", row {state_names[row]!r},")

    if is_stationary:
        return state_names, StationaryTransitions(first, matrix)
    if effects is not None:
        return state_names, LogitTransitions(first, matrix, effects.slopes, effects.centre, effects.covariates)
    return state_names, Transitions(first, matrix)


def _stationary(matrix: Floats, states: list[Name] | None) -> Floats:
    """Refuses a matrix that has several stationary distributions."""
    from sepset.models.chain.model import MarkovChain  # Chains take long to import.

    return MarkovChain(matrix, states).stationary()


def _initial_numbers(initial: object, count: int, states: list[Name] | None) -> Floats:
    """From a state's name, a dict by state, a labelled series, or plain numbers."""
    if isinstance(initial, str | int | dict):
        known = names.check_names(states, count, "state")
        position = partial(names.position, index=names.name_index(known), names=known, what="state")
        return checks.as_distribution(initial, position, count, "initial")
    return checks.as_numbers(in_order(initial, states or ()), "initial", [1])
