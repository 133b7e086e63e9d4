"""One variable's conditional probability table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Bools, Floats
from sepset.core.errors import InputError, TooLarge
from sepset.core.frames import frame_kind, in_order
from sepset.core.immutable import Immutable
from sepset.core.names import Name
from sepset.models.factored.bins import Bins
from sepset.models.factored.variables import check_states

MAX_CELLS = 100_000_000  # in all the tables of a model
MAX_PARENTS = 60


def check_size(name: Name, shape: Sequence[int]) -> int:
    """The cells of a table of this shape, if it is within the limits."""
    if math.prod(shape) > MAX_CELLS or len(shape) > MAX_PARENTS + 1:
        size = f"{len(shape)} axes" if len(shape) > MAX_PARENTS + 1 else f"{math.prod(shape):,} cells"
        raise TooLarge(
            f"the table of {name!r} would have {size}; the limits are {MAX_CELLS:,} cells and {MAX_PARENTS} parents"
        )
    return math.prod(shape)


def _is_on(state: Name) -> bool:
    return str(state).casefold() in ("yes", "y", "true", "t", "present", "on", "positive", "1")


class CPT(Immutable):
    """P(name | parents). `table` has an axis for each parent, in order, and the variable's own axis last.

    `label` is a name for display, which need not be unique. `parent_states` only serves to name a bad row. A learned
    table has `experience`, the number of cases behind each row, prior included, and the `counts` of the real ones in
    each cell. `backs_off` says that its prior leans on fewer parents. A numeric column's table has `bins`.
    """

    _switches: tuple[Name, ...] = ()  # the parents that `noisy_or` took to be off in their first state

    def __init__(
        self,
        name: Name,
        states: Iterable[Name],
        table: Any,
        parents: Name | Iterable[Name] = (),
        *,
        label: str | None = None,
        parent_states: Sequence[Sequence[Name]] | None = None,
        bins: Bins | None = None,
        experience: Any = None,
        counts: ArrayLike | None = None,
        observed_counts: ArrayLike | None = None,
        backs_off: bool = False,
    ) -> None:
        self.name, self.label = names.as_name(name, "variable"), label or None
        self.states = check_states(self.name, states)
        given = names.one_or_many(parents)
        self.parents = names.check_names(given, len(given), f"parent of {self.name!r}")
        what = f"the table of {self.name!r}"
        numbers = checks.as_numbers(in_order(table, self.states), what)
        if numbers.ndim != len(given) + 1 or numbers.shape[-1] != len(self.states) or not numbers.size:
            axes = "".join(f"one axis for {parent!r}, " for parent in self.parents)
            raise InputError(
                f"{what} has shape {numbers.shape}; it needs {axes}a last axis of {len(self.states)}, for its states"
            )

        labelled = frame_kind(table) == "pandas" and numbers.ndim == 2 and list(table.index) != list(range(len(table)))
        self._row_labels = list(map(str, table.index)) if labelled else None

        def row_name(row: int) -> str:
            places = np.unravel_index(row, numbers.shape[:-1]) if given else ()
            found = (f"state {i}" if parent_states is None else parent_states[d][int(i)] for d, i in enumerate(places))
            return "".join(
                f", {'given ' * (not d)}{parent}={state}"
                for d, (parent, state) in enumerate(zip(given, found, strict=True))
            ) + "," * bool(given)

        self.table = checks.as_distributions(numbers, what, row_name)
        self.bins = bins
        self.backs_off = backs_off
        self.experience = (
            None if experience is None else checks.as_numbers(experience, f"the experience of {self.name!r}")
        )
        if bins is not None and len(bins.medians) != len(self.states):
            raise InputError(f"{self.name!r} has {len(bins.medians)} bins and {len(self.states)} states")
        if self.experience is not None and (self.experience.shape != numbers.shape[:-1] or self.experience.min() < 0):
            raise InputError(f"the experience of {self.name!r} must be a count for each row of its table")
        self.counts = None if counts is None else checks.as_numbers(counts, f"the counts of {self.name!r}")
        if self.counts is not None and (self.counts.shape != numbers.shape or self.counts.min() < 0):
            raise InputError(f"the counts of {self.name!r} must have one from 0 up for each cell of its table")
        what = f"the observed counts of {self.name!r}"
        self.observed_counts = self.counts if observed_counts is None else checks.as_numbers(observed_counts, what)

    def unseen_rows(self) -> Bools:
        """The parent combinations for which a learned table had no case."""
        if self.counts is not None:
            return np.asarray(self.counts.sum(axis=-1) < min(0.5, self.counts.sum() / 100))
        if self.experience is None:
            return np.zeros(self.table.shape[:-1], bool)
        # With no counts, a row is known to be unseen if it is still the one imagined case, spread evenly.
        return np.asarray((np.ptp(self.table, axis=-1) < 1e-12) & (self.experience < 1 + 1e-9))

    def __repr__(self) -> str:
        return f"<CPT: {self.term}, {names.counted(len(self.states), 'state')}>"

    @property
    def term(self) -> str:
        """Its part of the factorisation, such as "P(wet | rain)"."""
        return f"P({self.name}{' | ' * bool(self.parents)}{', '.join(map(str, self.parents))})"

    @property
    def free_parameters(self) -> int:
        return int(self.table.size // len(self.states) * (len(self.states) - 1))

    @classmethod
    def noisy_or(cls, name: Name, states: Iterable[Name], causes: Mapping[Name, Any], leak: float = 0.0) -> Self:
        """A variable that is off unless a cause turns it on. Off is its first state, unless that is named like "yes".

        `causes` gives each parent's chance of doing so alone: one number for a parent whose first state is off and
        second on, or one for each of its states. `leak` is the chance that something else does.
        """
        chances = {parent: checks.as_numbers(p, f"the chance for {parent!r}", [0, 1]) for parent, p in causes.items()}
        rows = {parent: p if p.ndim else np.append(0.0, p) for parent, p in chances.items()}
        laws = {parent: np.column_stack([1 - p, p]) for parent, p in rows.items()}
        own = check_states(name, states)
        table = cls.noisy_max(name, own, laws, [1 - checks.non_negative(leak, "leak"), leak]).table
        cpt = cls(name, own, table[..., ::-1] if _is_on(own[0]) else table, list(causes))
        cpt._switches = tuple(parent for parent, p in chances.items() if not p.ndim)
        return cpt

    def check_parent(self, axis: int, states: Sequence[Name]) -> None:
        """Refuse a parent whose states are not those that the table was made for."""
        parent, size = self.parents[axis], self.table.shape[axis]
        if size != len(states):
            has = f"has {size} entries along its axis for {parent!r}"
            raise InputError(f"the table of {self.name!r} {has}, which has {names.counted(len(states), 'state')}")
        if self._row_labels not in (None, list(map(str, states))):
            raise InputError(f"the rows of the table of {self.name!r} must be {names.listed(states)}, as in {parent!r}")
        if parent in self._switches and _is_on(states[0]):
            raise InputError(
                f"the first state of {parent!r} is {states[0]!r}, so give noisy_or a chance for each: [p, 0]"
            )

    @classmethod
    def noisy_max(cls, name: Name, states: Iterable[Name], causes: Mapping[Name, Any], leak: Any = None) -> Self:
        """A graded variable, with `states` from lowest to highest, that takes the highest of its causes' effects.

        `causes` gives for each parent a row for each of its states: the law of the effect that it has alone. `leak`
        is the law of all other causes' effect; by default, always the lowest state.
        """
        levels = check_states(name, states)
        given = {"the leak": [np.eye(len(levels))[0] if leak is None else leak]} | {
            f"the effect of {p!r}": v for p, v in causes.items()
        }
        laws = [checks.as_distributions(checks.as_numbers(rows, what, [2]), what) for what, rows in given.items()]
        if any(law.shape[1] != len(levels) for law in laws):
            raise InputError(f"each effect on {name!r} must be a law over its {len(levels)} states")
        check_size(name, [*(len(law) for law in laws[1:]), len(levels)])
        table: Floats = laws[0][0]
        for law in laws[1:]:
            # P(max = k) = P(a = k) P(b <= k) + P(a < k) P(b = k), which subtracts nothing.
            below = np.zeros(table.shape)
            below[..., 1:] = np.cumsum(table, axis=-1)[..., :-1]
            table = table[..., None, :] * np.cumsum(law, axis=1) + below[..., None, :] * law
        return cls(name, levels, table, list(causes))
