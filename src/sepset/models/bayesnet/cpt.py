"""One variable's conditional probability table, and the noisy-OR and noisy-MAX ways of filling one."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Bools, Floats, frozen
from sepset.core.axes import Axis, Labelled
from sepset.core.errors import InputError, TooLarge
from sepset.core.immutable import Immutable
from sepset.core.labels import labelled
from sepset.core.names import Name
from sepset.core.objects import as_doubles
from sepset.engines.mixed.network import TableNode
from sepset.models.bayesnet.noisy_max import NoisyMax
from sepset.models.bayesnet.polarity import starts_with_on
from sepset.models.bayesnet.sizes import check_size
from sepset.models.bayesnet.table_cells import holds_distributions
from sepset.models.bayesnet.typed.frames import table_frame
from sepset.models.bayesnet.typed.heading import Heading, ParentStates
from sepset.models.bayesnet.typed.reading import TableInput, read_table
from sepset.models.bayesnet.typed.tables import TypedTable
from sepset.models.factored.bins import Bins
from sepset.models.factored.variables import check_states

_Node = TypeVar("_Node", bound="CPT")

MAX_EXPANDED_CELLS = 1 << 22  # in the tables of all noisy nodes together, for what cannot do without them

# A row is unseen if its expected cases come to under half of one, and to under this share of all the table's.
LEAST_EXPECTED_CASES = 0.5
_UNSEEN_SHARE = 0.01


def check_expansion(cpts: Iterable["CPT"], what: str, advice: str) -> None:
    """Refuse to make the tables of noisy nodes if they are large. `what` is the thing that needs them."""
    noisy = [cpt for cpt in cpts if cpt.noisy is not None]
    if sum(math.prod(cpt.shape) for cpt in noisy) > MAX_EXPANDED_CELLS:
        widest = max(noisy, key=lambda cpt: math.prod(cpt.shape))
        raise TooLarge(
            f"{what} needs the full table of each noisy node, and {widest.name!r} has {len(widest.parents):,} causes; "
            f"the limit for all such tables is {MAX_EXPANDED_CELLS:,} cells, so {advice}"
        )


def term_of(name: Name, parents: Sequence[Name]) -> str:
    """A variable's part of the factorisation, such as "P(wet | rain)"."""
    if not parents:
        return f"P({name})"
    return f"P({name} | {', '.join(map(str, parents))})"


class CPT(Immutable):
    """The conditional probability table P(name | parents).

    Args:
        name: The variable's name.
        states: The names of its states.
        table: The probabilities, in one of four forms. A row is a list, a dict by state, or one state that is certain.

            - A dict of rows, keyed by the parent's state or a tuple of the parents' states. "*" stands for any state.
            - A frame with a column for each parent, and either one for each state, or its own and the probability.
            - A function from the parents' states to a row.
            - An array with an axis for each parent, in order, and the variable's own axis last. Its labels, if it has
              any, are matched to the states, and its axes to the variables that they are named after.
        parents: The names of its parents.
        label: A name for display, which need not be unique.
        parent_states: The states of each parent, for a table that is used outside a network or was written for them in
            another order. A network supplies its own, and puts the rows in that order.
        bins: For a variable made from a numeric column, the ranges that its states stand for.
        experience: For a learned table, the number of cases behind each row, its prior's included.
        counts: The real cases in each cell. Where a case had blanks, it is shared among the cells that it may be in.
        observed_counts: Those cases alone that had no blank in this variable or its parents, if others had.
        backs_off: Whether the table's prior leans on the table with fewer parents.
    """

    name: Name
    states: tuple[Name, ...]
    parents: tuple[Name, ...]
    label: str | None
    bins: Bins | None
    experience: Floats | None
    counts: Floats | None
    observed_counts: Floats | None
    backs_off: bool
    noisy: NoisyMax | None = None  # the parameters that a noisy-OR or noisy-MAX keeps in place of a table
    off_on_parents: tuple[Name, ...] = ()  # those that `noisy_or` took to be off in their first state
    parent_axes: tuple[Axis, ...] = ()  # what a labelled table said of its parents' states
    parent_states: tuple[tuple[Name, ...], ...] | None = None  # known once it is in a network
    typed: TypedTable | None = None  # a table by names, until it is in a network

    def __init__(
        self,
        name: Name,
        states: Iterable[Name],
        table: TableInput,
        parents: Name | Iterable[Name] = (),
        *,
        label: str | None = None,
        parent_states: Sequence[Sequence[Name]] | None = None,
        bins: Bins | None = None,
        experience: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        observed_counts: ArrayLike | None = None,
        backs_off: bool = False,
    ) -> None:
        fields = vars(self)  # Setting them through `Immutable` would take as long as all the checks.
        fields["name"] = name = names.as_name(name, "variable")
        fields["label"] = label or None
        fields["states"] = check_states(name, states)
        given_parents = parents if isinstance(parents, (list, tuple)) else names.one_or_many(parents)
        fields["parents"] = names.check_names(given_parents, len(given_parents), f"parent of {name!r}")
        self._set_table(table, parent_states)

        if bins is not None and len(bins.medians) != len(self.states):
            raise InputError(f"{self.name!r} has {len(bins.medians)} bins and {len(self.states)} states")
        fields["bins"] = bins
        fields["experience"] = self._checked_experience(experience)
        fields["counts"] = self._checked_counts(counts, "counts")
        fields["observed_counts"] = self._checked_counts(observed_counts, "observed counts")
        fields["backs_off"] = backs_off

    @classmethod
    def of_checked(
        cls,
        name: Name,
        states: tuple[Name, ...],
        table: Floats,
        parents: tuple[Name, ...],
        label: str | None = None,
        bins: Bins | None = None,
        experience: Floats | None = None,
        counts: Floats | None = None,
        observed_counts: Floats | None = None,
        backs_off: bool = False,
        parent_states: tuple[tuple[Name, ...], ...] | None = None,
    ) -> Self:
        """A CPT of parts that a reader or a learner has checked already, and whose arrays are read-only."""
        cpt = cls.__new__(cls)
        fields = cpt.__dict__
        fields["name"] = name
        fields["states"] = states
        fields["table"] = table
        fields["parents"] = parents
        fields["label"] = label or None
        fields["bins"] = bins
        fields["experience"] = experience
        fields["counts"] = counts
        fields["observed_counts"] = observed_counts
        fields["backs_off"] = backs_off
        if parent_states is not None:
            fields["parent_states"] = parent_states
        return cpt

    @classmethod
    def of_noisy(
        cls,
        name: Name,
        states: tuple[Name, ...],
        noisy: NoisyMax,
        parents: tuple[Name, ...],
        label: str | None = None,
        bins: Bins | None = None,
    ) -> Self:
        """A noisy node of parts that have been checked already."""
        cpt = cls.of_checked(name, states, noisy.rows, parents, label, bins)
        fields = cpt.__dict__
        del fields["table"]
        fields["noisy"] = noisy
        return cpt

    def renamed(
        self, name: Name, parents: tuple[Name, ...], label: str | None = None, states: tuple[Name, ...] | None = None
    ) -> Self:
        """The same probabilities, noisy or not, under other names that have been checked already."""
        if self.noisy is None:
            return self.of_checked(name, states or self.states, self.table, parents, label, self.bins)
        return self.of_noisy(name, states or self.states, self.noisy, parents, label, self.bins)

    def tabulated(self) -> Self:
        """This node as a plain table."""
        if self.noisy is None:
            return self
        return self.of_checked(self.name, self.states, self.table, self.parents, self.label, self.bins)

    def __repr__(self) -> str:
        form = "" if self.noisy is None else f", {self.noisy.title}"
        return f"<CPT: {self.term}, {names.counted(len(self.states), 'state')}{form}>"

    @cached_property
    def table(self) -> Floats:
        """The probabilities. Those of a noisy node are made only on request, and are refused past the limits."""
        shown = None if self.typed is None else self.typed.shown_states()
        if self.typed is not None and shown is not None:
            return self.typed.filled(shown)
        if self.noisy is None:  # Any other node has been given its table, unless that waits for a network.
            raise InputError(
                f"the table of {self.name!r} depends on its parents' states; put it in a network and take it from "
                "that one's `nodes`, or give parent_states"
            )
        check_size(self.name, self.shape)
        return self.noisy.table()

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the table, which this does not make."""
        return self.table.shape if self.noisy is None else (*self.noisy.sizes, len(self.states))

    @classmethod
    def noisy_or(cls, name: Name, states: Iterable[Name], causes: Mapping[Name, ArrayLike], leak: float = 0.0) -> Self:
        """A variable that is off unless a cause turns it on. Off is its first state, unless the names say otherwise.

        `causes` gives each parent's chance of doing so alone: one number for a parent whose first state is off and
        second on, or one for each of its states. `leak` is the chance that something else does.
        """
        effects = {}
        axes = []
        off_on_parents = []
        for parent, given in causes.items():
            what = f"the chance for {parent!r}"
            by_state = labelled(given, what)
            chances = checks.as_numbers(given if by_state is None else by_state.cells, what, [0, 1])
            if not chances.ndim:
                off_on_parents.append(parent)
                chances = np.append(0.0, chances)
            effects[parent] = np.column_stack([1 - chances, chances])
            axes.append(by_state.axes[0] if by_state and by_state.axes else Axis())

        checked_states = check_states(name, states)
        leak = checks.non_negative(leak, "leak")
        graded = cls.noisy_max(name, checked_states, effects, [1 - leak, leak])
        noisy = graded.noisy
        assert noisy is not None
        if starts_with_on(checked_states):
            noisy = NoisyMax(noisy.rows[:, ::-1], noisy.sizes, descending=True)
        cpt = cls.of_noisy(graded.name, graded.states, noisy, graded.parents)
        vars(cpt)["parent_axes"] = tuple(axes)
        cpt.off_on_parents = tuple(off_on_parents)
        return cpt

    @classmethod
    def noisy_max(
        cls, name: Name, states: Iterable[Name], causes: Mapping[Name, ArrayLike], leak: ArrayLike | None = None
    ) -> Self:
        """A graded variable, with `states` from lowest to highest, that takes the highest of its causes' effects.

        `causes` gives for each parent a row for each of its states: the distribution of the effect that it has alone.
        `leak` is the distribution of all other causes' effect; by default, always the lowest state.
        """
        levels = check_states(name, states)
        if leak is None:
            leak = np.eye(len(levels))[0]
        leak_effect = _as_effects([leak], levels, "the leak").cells
        by_parent = {parent: _as_effects(rows, levels, f"the effect of {parent!r}") for parent, rows in causes.items()}
        effects = [effect.cells for effect in by_parent.values()]
        if any(effect.shape[1] != len(levels) for effect in (leak_effect, *effects)):
            raise InputError(f"each effect on {name!r} must be a distribution over its {len(levels)} states")
        name = names.as_name(name, "variable")
        parents = names.check_names(list(by_parent), len(by_parent), f"parent of {name!r}")
        cpt = cls.of_noisy(name, levels, NoisyMax.of(effects, leak_effect[0]), parents)
        vars(cpt)["parent_axes"] = tuple(effect.axes[0] for effect in by_parent.values())
        return cpt

    def to_frame(self, kind: str = "polars", *, form: str = "wide") -> Any:
        """The table as a "polars", "pandas" or "pyarrow" frame, which a `CPT` takes back.

        There is a column for each parent. The "wide" form has one more for each state. The "long" form has a row for
        each cell, with the variable's state and its probability.
        """
        table = self.table
        shown = None if self.typed is None else self.typed.shown_states()
        parent_states = self.parent_states or shown or [axis.labels or () for axis in self.parent_axes]
        if len(parent_states) < len(self.parents) or not all(parent_states):
            raise InputError(
                f"{self.name!r} does not know its parents' states; put it in a network, or give parent_states"
            )
        return table_frame(Heading(self.name, self.parents, self.states), parent_states, table, kind, form)

    @property
    def term(self) -> str:
        """Its part of the factorisation, such as "P(wet | rain)"."""
        return term_of(self.name, self.parents)

    @property
    def free_parameters(self) -> int:
        """One fewer than the states in each row, as a row sums to 1."""
        if self.noisy is not None:
            return self.noisy.free_parameters
        rows = self.table.size // len(self.states)
        return int(rows * (len(self.states) - 1))

    def arrays(self, parents: Sequence[int]) -> TableNode:
        """The node as the engines of mixed networks take it, given the positions of its `parents`."""
        return TableNode(tuple(parents), self.table.shape[:-1], self.table.reshape(-1, len(self.states)))

    def unseen_rows(self) -> Bools:
        """The parent combinations for which a learned table had no case, with an axis for each parent."""
        if self.noisy is not None:
            return np.zeros((), bool)  # Its parameters speak for every combination.
        if self.counts is not None:
            least = min(LEAST_EXPECTED_CASES, self.counts.sum() * _UNSEEN_SHARE)
            return np.asarray(self.counts.sum(axis=-1) < least)
        if self.experience is None:
            return np.zeros(self.table.shape[:-1], bool)
        # With no counts, a row is known to be unseen if it is still the one imagined case, spread evenly.
        is_even = np.ptp(self.table, axis=-1) < 1e-12
        return np.asarray(is_even & (self.experience < 1 + 1e-9))

    def aligned(self, parent_states: tuple[tuple[Name, ...], ...]) -> Self:
        """This node for parents with these states: rows with names are put in their order, and the rest are counted.

        A table that needs no change notes the states, for `to_frame`, and is copied only for a network with others.
        """
        if self.parent_states == parent_states:
            return self
        if self.typed is not None:
            table = self.typed.filled(parent_states)
            return _changed(self, table=table, typed=None, **_named(parent_states))
        if self.parent_axes:
            return self._rearranged(parent_states)
        if self.noisy is not None or self.table.shape[:-1] != tuple(map(len, parent_states)):
            for axis, states in enumerate(parent_states):
                self.check_parent(axis, states)
        if self.__dict__.setdefault("parent_states", parent_states) is parent_states:
            return self
        return _changed(self, parent_states=parent_states)

    def _rearranged(self, parent_states: tuple[tuple[Name, ...], ...]) -> Self:
        """With the rows that have labels in the order of these states, and what was learned of them too."""
        node = self
        for axis, states in enumerate(parent_states):
            what = f"in the table of {self.name!r}, the labels for {self.parents[axis]!r}"
            order = self.parent_axes[axis].order(states, what) if states else None
            if order is not None:
                node = node.reordered(axis, order)
            self.check_parent(axis, states)
        return _changed(node, **_named(parent_states))

    def reordered(self, axis: int, order: Sequence[int]) -> Self:
        """With one parent's states in this order of their old positions. Its rows then go by position, not by name."""
        arrays = {field: vars(self).get(field) for field in ("table", "experience", "counts", "observed_counts")}
        taken = {field: frozen(array.take(order, axis)) for field, array in arrays.items() if array is not None}
        node = _changed(self, parent_states=None, parent_axes=(), off_on_parents=(), **taken)
        if self.noisy is None:
            return node
        noisy = self.noisy
        rows = np.arange(len(noisy.rows))
        start, stop = noisy.first_row[axis : axis + 2]
        rows[start:stop] = start + np.array(order)
        experience = None if noisy.experience is None else noisy.experience[rows]
        return _changed(
            node, noisy=NoisyMax(noisy.rows[rows], noisy.sizes, descending=noisy.descending, experience=experience)
        )

    def check_parent(self, axis: int, states: Sequence[Name]) -> None:
        """Refuse a parent whose states are not those that the table was made for."""
        parent = self.parents[axis]
        size = (self.table.shape if self.noisy is None else self.noisy.sizes)[axis]
        if size != len(states):
            if not states:
                raise InputError(f"{parent!r} is a number, so its child {self.name!r} must be a Softmax, not a CPT")
            raise InputError(
                f"the table of {self.name!r} has {size} entries along its axis for {parent!r}, "
                f"which has {names.counted(len(states), 'state')}"
            )
        if parent in self.off_on_parents and starts_with_on(states):
            raise InputError(
                f"the first state of {parent!r} is {states[0]!r}, so give noisy_or a chance for each: [p, 0]"
            )

    def _set_table(self, given: object, parent_states: ParentStates | None) -> None:
        """Check and keep a user's table. One by names is filled as soon as the parents' states are known."""
        fields = self.__dict__
        if not (type(given) is np.ndarray or _is_bare_list(given)):
            given = read_table(given, Heading(self.name, self.parents, self.states))
        known = None if parent_states is None else tuple(map(tuple, parent_states))
        if isinstance(given, TypedTable):
            if known is None and self.parents:
                fields["typed"] = given
            else:
                fields["table"] = given.filled(known or ())
        elif isinstance(given, Labelled):
            for axis, (parent, states) in enumerate(zip(self.parents, known or (), strict=False)):
                given = given.arranged(axis, states, f"in the table of {self.name!r}, the labels for {parent!r}")
            fields["table"] = self._checked_table(given.cells, f"the table of {self.name!r}", known)
            fields["parent_axes"] = given.axes[:-1]
        else:
            fields["table"] = self._checked_table(given, f"the table of {self.name!r}", known)
        if known and tuple(map(len, known)) == self.table.shape[:-1]:
            fields.update(_named(known))

    def _checked_table(self, table: object, what: str, parent_states: Sequence[Sequence[Name]] | None) -> Floats:
        numbers = as_doubles(table, what)
        fits = numbers.ndim == len(self.parents) + 1 and numbers.shape[-1] == len(self.states) and numbers.size
        if fits and holds_distributions(numbers):
            return frozen(numbers)
        numbers = checks.as_numbers(numbers, what)
        if not fits:
            axes = "".join(f"one axis for {parent!r}, " for parent in self.parents)
            advice = "" if self.parents or numbers.ndim < 2 else ". If it has parents, name them in `parents`"
            raise InputError(
                f"{what} has shape {numbers.shape}; it needs {axes}a last axis of {len(self.states)}, for its states"
                + advice
            )
        row_name = partial(_describe_row, Heading(self.name, self.parents), numbers.shape[:-1], parent_states)
        return checks.checked_distributions(numbers, what, row_name)

    def _checked_experience(self, given: ArrayLike | None) -> Floats | None:
        if given is None:
            return None
        experience = checks.as_numbers(given, f"the experience of {self.name!r}")
        if experience.shape != self.table.shape[:-1] or experience.min() < 0:
            raise InputError(f"the experience of {self.name!r} must be a count for each row of its table")
        return experience

    def _checked_counts(self, given: ArrayLike | None, noun: str) -> Floats | None:
        if given is None:
            return None
        what = f"the {noun} of {self.name!r}"
        counts = checks.as_numbers(given, what)
        if counts.shape != self.table.shape or counts.min() < 0:
            raise InputError(f"{what} must have one from 0 up for each cell of its table")
        return counts


def _is_bare_list(given: object) -> bool:
    """Whether it is nested lists whose first entry is a number."""
    if type(given) is not list:
        return False
    while type(given) is list and given:
        given = given[0]
    return type(given) in (float, int)


def _changed(node: _Node, **fields: object) -> _Node:
    """A copy with other values in some fields."""
    changed = object.__new__(type(node))
    vars(changed).update(vars(node), **fields)
    return changed


def _named(parent_states: tuple[tuple[Name, ...], ...]) -> dict[str, object]:
    """The fields of a CPT whose rows go by the names of these states."""
    return {"parent_states": parent_states, "parent_axes": tuple(map(Axis, parent_states))}


def _describe_row(heading: Heading, shape: tuple[int, ...], parent_states: ParentStates | None, row: int) -> str:
    """Such as ", given rain=yes, sprinkler=on,", to follow the table's name in a message."""
    if parent_states is None:
        parent_states = [[f"state {position}" for position in range(size)] for size in shape]
    places = np.unravel_index(row, shape) if shape else ()
    return heading.given([states[int(place)] for states, place in zip(parent_states, places, strict=False)])


def _as_effects(rows: object, levels: Sequence[Name], what: str) -> Labelled:
    """A checked distribution over the `levels` in each row, with the rows' labels if they had any."""
    row_axis = Axis()
    table = labelled(rows, what, absent=0.0)
    if table is not None and table.axes:
        rows = table.arranged(-1, levels, f"the states in {what}").cells
        row_axis = Axis(table.axes[0].labels)
    return Labelled(checks.checked_distributions(checks.as_numbers(rows, what, [2]), what), (row_axis, Axis()))
