"""What is known when a query is asked: observations, likelihoods and interventions. Each is a *finding*."""

import math
import sys
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Bools, Floats, Ints, log_of
from sepset.core.errors import InputError
from sepset.core.labels import in_order
from sepset.engines.factors.graph import FactorGraph, make_graph
from sepset.engines.mixed.findings import Findings
from sepset.models.factored.events import Event, range_event, set_event
from sepset.models.factored.ranges import Between, in_full
from sepset.models.factored.variables import Variables, is_marked

_MAX_DESCRIBED = 12  # findings
_NOTHING: Mapping[int, Any] = {}  # shared by all evidence that lacks a sort of finding, and never written to
_Finding = TypeVar("_Finding")


class ByVariable(Protocol):
    """A value for each of some variables, by name: a dict, or a row of a pandas frame."""

    def items(self) -> Iterable[tuple[Any, Any]]:
        """Each variable's name, with its value."""


class Evidence(NamedTuple):
    """Findings, with variables and states by number. It is false if it has nothing but interventions.

    A range or a set of states is an *event*. On a discrete variable, it is also among the likelihoods.
    """

    observed: dict[int, int]
    likelihoods: dict[int, Floats]  # a weight for each state
    forced: dict[int, int]  # by an intervention
    numbers: Mapping[int, float] = _NOTHING  # observed, of numeric variables
    forced_numbers: Mapping[int, float] = _NOTHING
    ranges: Mapping[int, Between] = _NOTHING  # of numeric variables
    events: Mapping[int, str] = _NOTHING  # in words, for the discrete variables whose likelihood is only an event
    within_bins: Mapping[int, Between] = _NOTHING  # the number or the range that was given for a variable with bins

    @classmethod
    def parse(cls, variables: Variables, observed: object, likelihoods: object, forced: object) -> Self:
        """Check and number a user's findings. Each argument is a `ByVariable` or None. Blanks are left out."""
        states = _exact_states(variables, observed)
        if states is not None and likelihoods is None and forced is None:
            # This takes half the time of the class's own constructor.
            return tuple.__new__(cls, (states, {}, {}, _NOTHING, _NOTHING, _NOTHING, _NOTHING, _NOTHING))

        weights = {}
        if likelihoods is not None:
            for variable, given in _by_number(variables, likelihoods).items():
                weights[variable] = _likelihood(variables, variable, given)
        forced_states = {} if forced is None else _exact_states(variables, forced)
        if states is not None and forced_states is not None and forced_states.keys().isdisjoint(states):
            return tuple.__new__(
                cls, (states, weights, forced_states, _NOTHING, _NOTHING, _NOTHING, _NOTHING, _NOTHING)
            )

        seen = _Sorted.of(variables, observed, states)
        done = _Sorted.of(variables, forced, forced_states)
        if vague := [*done.ranges, *done.events]:
            raise InputError(f"`do` sets {variables.names[vague[0]]!r} to one value, not to a range or a set")
        both = {*done.states, *done.numbers} & {*seen.states, *seen.numbers, *seen.ranges, *seen.events}
        if both:
            raise InputError(f"{variables.names[min(both)]!r} is both observed and set by `do`; choose one")
        events = {variable: event.words for variable, event in seen.events.items() if variable not in weights}
        for variable, event in seen.events.items():
            weights[variable] = event.weights * weights.get(variable, 1.0)
        within_bins = seen.within_bins | done.within_bins
        return cls(seen.states, weights, done.states, seen.numbers, done.numbers, seen.ranges, events, within_bins)

    @classmethod
    def from_row(cls, row: Array) -> Self:
        """Observe each variable at its entry of `row`, except where that is a blank, -1."""
        return cls({variable: state for variable, state in enumerate(row.tolist()) if state >= 0}, {}, {})

    def __bool__(self) -> bool:
        return bool(self.observed or self.likelihoods or self.numbers or self.ranges)

    @property
    def informed(self) -> list[int]:
        """The variables that are observed or have a likelihood or a range."""
        return [*self.observed, *self.likelihoods, *self.numbers, *self.ranges]

    @property
    def known(self) -> set[int]:
        """The variables that are observed or set."""
        return {*self.observed, *self.forced, *self.numbers, *self.forced_numbers}

    def without(self, variable: int) -> "Evidence":
        """Return this evidence with no observation of one variable, and no likelihood on it."""
        return self._replace(
            observed=_without(self.observed, variable),
            likelihoods=_without(self.likelihoods, variable),
            numbers=_without(self.numbers, variable),
            ranges=_without(self.ranges, variable),
            events=_without(self.events, variable),
            within_bins=_without(self.within_bins, variable),
        )

    def interventions(self) -> "Evidence":
        """Return only what is set by `do`."""
        return Evidence({}, {}, self.forced, forced_numbers=self.forced_numbers)

    def require_values(self, variables: Variables, what: str) -> None:
        """Refuse a range or a set of states. `what` is the thing that cannot take one."""
        if vague := [*self.ranges, *self.likelihoods]:
            raise InputError(f"{what} takes one value for {variables.names[vague[0]]!r}, not a range or a set")

    def at_most_certain(self, log_evidence: float) -> float:
        """Cap log P(evidence) at 0. A ratio of two estimates may pass 1, which only a likelihood or a density can."""
        if self.numbers or len(self.likelihoods) > len(self.events):
            return log_evidence
        return min(log_evidence, 0.0)

    def arrays(self, variable_count: int) -> Findings:
        """Return the findings as the engines of mixed networks take them."""
        values = np.full(variable_count, np.nan)
        known = {**self.observed, **self.forced, **self.numbers, **self.forced_numbers}
        values[list(known)] = list(known.values())
        forced = np.zeros(variable_count, bool)
        forced[[*self.forced, *self.forced_numbers]] = True
        ranges = {variable: between.closed_ends for variable, between in self.ranges.items()}
        return Findings(values, forced, ranges, self.likelihoods)

    def fixed(self, variable_count: int) -> Ints:
        """Return the state of each variable that is observed or set, and -1 for the others."""
        states = np.empty(variable_count, np.int64)
        states.fill(-1)
        for variable, state in (self.observed | self.forced).items():
            states[variable] = state
        return states

    def certain(self, cardinalities: Ints) -> Ints:
        """Return `fixed`, with 0 also for each variable that has only one state."""
        return np.where(cardinalities == 1, 0, self.fixed(len(cardinalities)))

    def added_to(self, graph: FactorGraph) -> FactorGraph:
        """Return `graph` with one more factor for each likelihood."""
        if not self.likelihoods:
            return graph
        scopes = [[variable] for variable in self.likelihoods]
        log_tables = [log_of(weights) for weights in self.likelihoods.values()]
        return graph.joined(make_graph(graph.scopes.cardinalities, scopes, log_tables))

    def with_likelihoods_active(self, active: Bools) -> Bools:
        """Extend the marks of a graph's active factors to the factors that `added_to` adds."""
        if not self.likelihoods:
            return active
        return np.append(active, np.ones(len(self.likelihoods), bool))

    def describe(self, variables: Variables) -> str:
        """Return the findings as text, such as "do(drug=yes), age >=65"."""
        parts = [f"do({_describe_state(variables, variable, state)})" for variable, state in self.forced.items()]
        parts += [f"do({variables.names[v]}={in_full(number)})" for v, number in self.forced_numbers.items()]
        parts += [_describe_state(variables, variable, state) for variable, state in self.observed.items()]
        parts += [f"{variables.names[variable]}={in_full(number)}" for variable, number in self.numbers.items()]
        parts += [between.describe(variables.names[variable]) for variable, between in self.ranges.items()]
        parts += [self.events.get(v) or f"a likelihood on {variables.names[v]}" for v in self.likelihoods]
        text = ", ".join(parts[:_MAX_DESCRIBED])
        if len(parts) > _MAX_DESCRIBED:
            text += f" and {len(parts) - _MAX_DESCRIBED:,} more"
        return text


NO_EVIDENCE = Evidence({}, {}, {})


def _describe_state(variables: Variables, variable: int, state: int) -> str:
    name = variables.names[variable]
    value = str(variables.states[variable][state])
    return f"{name} {value}" if value.startswith(("<", ">")) else f"{name}={value}"


def _without(findings: Mapping[int, _Finding], variable: int) -> dict[int, _Finding]:
    return {other: finding for other, finding in findings.items() if other != variable}


def _exact_states(variables: Variables, given: object) -> dict[int, int] | None:
    """Number a user's findings, if each is exactly a variable's own name with one of its own states."""
    if given is None:
        return {}
    return variables.exact_findings(given) if type(given) is dict else None


class _Sorted(NamedTuple):
    """A user's findings by their sorts, with the blanks left out."""

    states: dict[int, int]
    numbers: dict[int, float]
    ranges: dict[int, Between]
    events: dict[int, Event]
    within_bins: dict[int, Between]

    @classmethod
    def of(cls, variables: Variables, given: object, exact_states: dict[int, int] | None) -> Self:
        if exact_states is not None:
            return cls(exact_states, {}, {}, {}, {})
        found = cls({}, {}, {}, {}, {})
        for variable, value in _by_number(variables, given).items():
            if variables.states[variable]:
                found._add_discrete(variables, variable, value)
            else:
                found._add_numeric(variables, variable, value)
        return found

    def _add_discrete(self, variables: Variables, variable: int, value: object) -> None:
        if isinstance(value, Between):
            self.events[variable] = range_event(variables, variable, value)
            if variables.names[variable] in variables.bins:
                self.within_bins[variable] = value
        elif isinstance(value, Set):
            self.events[variable] = set_event(variables, variable, value)
        else:
            self.states[variable] = variables.state(variable, value)
            number = variables.binned_number(variable, value)
            if number is not None:
                self.within_bins[variable] = Between(number, number)

    def _add_numeric(self, variables: Variables, variable: int, value: object) -> None:
        if not isinstance(value, Between):
            self.numbers[variable] = variables.number(variable, value)
        elif value.low == value.high:
            self.numbers[variable] = value.low
        elif math.isfinite(value.low) or math.isfinite(value.high):
            self.ranges[variable] = value


def _by_number(variables: Variables, given: object) -> dict[int, object]:
    """Key a user's findings by the variables' numbers, and leave out the blanks."""
    if not hasattr(given, "items"):
        raise InputError(f"evidence is a dict from variable to state, not a {type(given).__name__}")
    by_number = {}
    numbers = set()
    for name, value in given.items():
        number = variables.position(name)
        if number in numbers:
            raise InputError(f"{variables.names[number]!r} is named twice")
        numbers.add(number)
        if type(value) is list or not _is_blank(variables, value):
            by_number[number] = value
    return by_number


def _is_blank(variables: Variables, value: object) -> bool:
    if names.is_missing(value):
        return True
    if not variables.missing or isinstance(value, tuple) or not isinstance(value, Hashable):
        return False
    return bool(is_marked([value], variables.missing)[0])


def _is_a_weight(value: object) -> bool:
    return isinstance(value, (float, int)) and 0 <= value <= sys.float_info.max


def _likelihood(variables: Variables, variable: int, given: object) -> Floats:
    """Check a weight for each state, given as a list or as a dict."""
    states = variables.states[variable]
    if not states:
        raise InputError(f"{variables.names[variable]!r} is a number, and takes no likelihood; give a value or a range")
    plain = given.tolist() if type(given) is np.ndarray and given.dtype.kind == "f" else given
    if type(plain) is list and len(plain) == len(states) and all(map(_is_a_weight, plain)):
        return np.array(plain, float)

    what = f"the likelihood of {variables.names[variable]!r}"
    if isinstance(given, Mapping):
        by_state = {variables.state(variable, state): weight for state, weight in given.items()}
        ordered = [by_state[state] for state in sorted(by_state)]
    else:
        ordered = in_order(given, states, what)
    weights = checks.as_numbers(ordered, what, [1])
    if len(weights) != len(states) or weights.min() < 0:
        raise InputError(f"{what} needs a weight of 0 or more for each of {names.listed(states)}")
    return weights
