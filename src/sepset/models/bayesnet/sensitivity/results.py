"""The sensitivity of a posterior, and the changes in one parameter that bring it to a value."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Array, Floats, Ints, frozen
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.names import Name
from sepset.engines.sensitivity.curves import changes_at, curve_derivatives, curve_ranges, entries_that_reach
from sepset.engines.sensitivity.passes import Response
from sepset.models.bayesnet.sensitivity.intervals import Interval
from sepset.models.bayesnet.sensitivity.parameters import Label, Parameters
from sepset.models.bayesnet.sensitivity.tornado import Tornado
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.ranges import Between
from sepset.models.shown import Shown

if TYPE_CHECKING:
    from sepset.models.bayesnet.sensitivity.analysis import Analyser, Target

_EVEN = 0.5


class Sensitivity(Tornado):
    """How a posterior depends on each parameter of a network."""

    posterior: float
    evidence: Evidence
    _analyser: "Analyser"
    _target: "Target"
    _curves: Array
    _max_memory: float

    def __init__(
        self,
        analyser: "Analyser",
        target: "Target",
        evidence: Evidence,
        response: Response,
        interval: Interval,
        max_memory: float,
    ) -> None:
        fields = self.__dict__  # Setting them through `Immutable` would take as long as a small network's arithmetic.
        fields["posterior"], fields["_curves"] = response
        fields["evidence"] = evidence
        fields["interval"] = interval
        fields["_analyser"] = analyser
        fields["_target"] = target
        fields["_max_memory"] = max_memory

    @property
    def parameters(self) -> Parameters:
        """The names of the parameters."""
        return self._analyser.tables.parameters

    @property
    def answer(self) -> float:
        """The posterior."""
        return self.posterior

    @property
    def question(self) -> str:
        """Such as "P(Flu=yes | Fever=yes)"."""
        return self._in_words(self._target.words)

    def _in_words(self, event: str) -> str:
        given = self.evidence.describe(self._analyser.network.variables)
        return f"P({event} | {given})" if given else f"P({event})"

    @property
    def terms(self) -> tuple[str, ...]:
        """How to read the figures."""
        network = self._analyser.network
        others = [name for name in network.nodes if name not in network.cpts]
        if others:
            return (*super().terms, f"The nodes that are not tables are held as they are: {names.listed(others)}.")
        return super().terms

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Reasons not to rely on the posterior itself, as `marginals` gives them."""
        network = self._analyser.network
        return network.doubtful_findings(self.evidence) + network.caveats([self._target.variable], self.evidence)

    @property
    def _entries(self) -> Floats:
        return self._analyser.tables.layout.entries

    @cached_property
    def derivatives(self) -> Floats:
        """The posterior's derivative in each parameter, with the rest of its row scaled in proportion."""
        by_entry = curve_derivatives(self._curves, len(self._entries))
        return frozen(by_entry[self.parameters.places])

    def _find_ranges(self) -> Floats:
        ranges = curve_ranges(self._curves, self._entries, self.posterior, self.interval.share, self.interval.step)
        return ranges[:, self.parameters.places]

    def shifts(self) -> Floats:
        """`at_lower` and `at_upper` less the posterior, as two rows."""
        by_entry = [changes_at(self._curves, self._entries, ends) for ends in self.interval.ends(self._entries)]
        return np.stack(by_entry)[:, self.parameters.places]

    def to_reach(self, posterior: float) -> "Changes":
        """Each change in one parameter that would bring the posterior to this value, the smallest first."""
        goal = checks.non_negative(posterior, "the posterior to reach")
        if goal > 1:
            raise InputError(f"the posterior to reach is a probability, from 0 to 1, not {goal:g}")
        aim = f"bring {self.question} from {self.posterior:.6g} to {goal:.6g}"
        return Changes.least_first(self.parameters, aim, self._needed(self._curves, goal))

    def to_flip(self) -> "Changes":
        """Each change in one parameter at which another state would overtake the variable's likeliest.

        It takes one more pass for each state.
        """
        variable = self._target.variable
        variables = self._analyser.network.variables
        name = variables.names[variable]
        states = variables.states[variable]
        if isinstance(self._target.sides, Between):
            raise InputError(f"{name!r} is a number, and has no likeliest state; use `to_reach`")
        leader = 0
        for rival in range(1, len(states)):
            contest = self._contest(leader, rival)
            if contest is not None and contest.posterior < _EVEN:
                leader = rival

        values = self.parameters.values
        needed = np.full(len(values), np.inf)
        winners = np.full(len(values), None, object)
        for rival, state in enumerate(states):
            contest = None if rival == leader else self._contest(leader, rival)
            if contest is not None:
                to_tie = self._needed(contest.curves, _EVEN)
                is_nearer = np.abs(to_tie - values) < np.abs(needed - values)
                needed[is_nearer] = to_tie[is_nearer]
                winners[is_nearer] = state
        aim = f"make another state as likely as {self._in_words(f'{name}={states[leader]}')}"
        return Changes.least_first(self.parameters, aim, needed, winners)

    def _contest(self, state: int, rival: int) -> Response | None:
        """The posterior of one state, given that the variable has it or its rival."""
        variable = self._target.variable
        sides = np.zeros((2, len(self._analyser.network.variables.states[variable])))
        sides[0, state] = sides[1, rival] = 1.0
        return self._analyser.respond(self._target._replace(sides=sides), self.evidence, self._max_memory)

    def _needed(self, curves: Array, goal: float) -> Floats:
        """The value at which each parameter brings a posterior to the goal; infinite where there is none."""
        places, entries = entries_that_reach(curves, goal)
        needed = np.full(len(self._entries), np.inf)
        needed[places] = entries
        return np.asarray(needed[self.parameters.places])


class Change(NamedTuple):
    """A new value for one parameter."""

    label: Label
    value: float
    needed: float
    rival: Name | None  # the state that then ties with the likeliest, if that was the aim


@dataclass(frozen=True, eq=False, repr=False)
class Changes(Shown):
    """The changes, each in one parameter alone, that would meet an aim. The smallest is first: `changes[0]`.

    The rest of the parameter's row is scaled in proportion. A row of two states is listed once.
    """

    kind = "sensitivity"

    parameters: Parameters
    aim: str  # words that follow "would"
    numbers: Ints  # of the parameters
    needed: Floats
    rivals: Array | None

    @classmethod
    def least_first(cls, parameters: Parameters, aim: str, needed: Floats, rivals: Array | None = None) -> Self:
        """From what each parameter would need to be, which is infinite if nothing would do."""
        is_able = np.isfinite(needed)
        numbers = np.flatnonzero(is_able & parameters.worth_listing(is_able.astype(float)))
        numbers = numbers[np.argsort(np.abs(needed - parameters.values)[numbers], kind="stable")]
        return cls(parameters, aim, numbers, frozen(needed[numbers]), None if rivals is None else rivals[numbers])

    def __repr__(self) -> str:
        return str(self)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rank: int) -> Change:
        number = int(self.numbers[rank])
        value = float(self.parameters.values[number])
        rival = None if self.rivals is None else self.rivals[rank]
        return Change(self.parameters.label(number), value, float(self.needed[rank]), rival)

    def to_frame(self, kind: str = "polars") -> Any:
        """A "polars", "pandas" or "pyarrow" frame with a row for each change."""
        values = self.parameters.values[self.numbers]
        columns = self.parameters.columns(self.numbers)
        columns |= {"value": values, "needed": self.needed, "change": self.needed - values}
        if self.rivals is not None:
            columns["rival"] = np.array(list(map(str, self.rivals)), object)
        return make_frame(columns, kind)
