"""The nodes that regress a variable on its parents: `Linear` for a number, and `Softmax` for a class.

Both rest on a linear predictor. With g the states of the `given` parents, x the numeric parents, and s the parents
that only shift it:

    predictor = intercept[g] + sum over x of slope_x[g] * x + sum over s of shift_s[state of s]

Koller, D. and Friedman, N. (2009). Probabilistic Graphical Models: Principles and Techniques, sections 5.4.2 and 5.5.
MIT Press.
"""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sepset.core import checks, names
from sepset.core.arrays import Floats, frozen
from sepset.core.axes import Axis, Labelled
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.immutable import FrozenDict, Immutable
from sepset.core.labels import labelled
from sepset.core.names import Name
from sepset.engines.mixed.network import LinearNode, SoftmaxNode
from sepset.models.bayesnet.cpt import CPT, term_of
from sepset.models.bayesnet.sizes import check_size
from sepset.models.bayesnet.typed.frames import condition_columns
from sepset.models.factored.bins import Bins
from sepset.models.factored.ranges import checked_range
from sepset.models.factored.variables import check_states

_ByParent: TypeAlias = Mapping[Any, ArrayLike] | None  # A key of `Name` would not admit a dict[str, float].
_STEEPEST = 1e200  # slope of a softmax. Times a parent's value, it must not overflow.


class Information(NamedTuple):
    """How surely the cases behind a learned node settle its coefficients, so that an update can add to them.

    The design is 1, each numeric parent less its centre and over its scale, and an indicator of each state but the
    first of each parent that shifts the node. A `Linear` has the design's sums of squares and products. A `Softmax` has
    minus the Hessian of its log posterior, in the log odds of each later state against the first.
    """

    centres: Floats  # of the numeric parents
    scales: Floats
    matrices: Floats  # an axis for each given parent, and then a square matrix


class _Regression(Immutable):
    """What the two nodes share: their parents of three sorts, and the terms of the predictor."""

    _TERMS: ClassVar[dict[str, str]]  # the fields beside the slopes and shifts, and their nouns

    name: Name
    states: tuple[Name, ...]
    label: str | None
    given: tuple[Name, ...]
    slopes: FrozenDict[Name, Floats]
    shifts: FrozenDict[Name, Floats]
    parents: tuple[Name, ...]  # those given, those that shift it, and the numeric ones
    given_shape: tuple[int, ...]  # the number of states of each given parent
    experience: Floats | None
    parent_states: tuple[tuple[Name, ...], ...] | None = None  # known once it is in a network
    _axes: dict[str, tuple[Axis, ...]]  # for each term with labels, what they said of its parents' states
    information: Information | None

    def _set_terms(
        self,
        others: Mapping[str, ArrayLike],
        slopes: _ByParent,
        given: Name | Iterable[Name],
        shifts: _ByParent,
        experience: ArrayLike | None,
    ) -> list[Floats]:
        """Check and set the shared fields. Return the `others`, which are keyed by their nouns, in the full shape."""
        slopes = self._by_parent(slopes, "slopes")
        shifts = self._by_parent(shifts, "shifts")
        if isinstance(given, set | frozenset) and len(given) > 1:
            raise InputError(f"the `given` of {self.name!r} must be a list, as their order is that of the axes")
        everyone = [*names.one_or_many(given), *shifts, *slopes]
        self.parents = names.check_names(everyone, len(everyone), f"parent of {self.name!r}")
        first_shift = len(everyone) - len(slopes) - len(shifts)
        first_slope = len(everyone) - len(slopes)
        self.given = self.parents[:first_shift]

        terms = {**others, **{f"slope on {parent!r}": slope for parent, slope in slopes.items()}}
        self._axes = {}
        arrays = {noun: self._numbers(term, self._title(noun), self.given) for noun, term in terms.items()}
        self.given_shape = self._shape_of_given(arrays)
        shape = self.given_shape + self._own_axis
        check_size(self.name, shape)
        full = [self._in_shape(array, shape, noun) for noun, array in arrays.items()]
        self.slopes = FrozenDict(zip(self.parents[first_slope:], full[len(others) :], strict=True))
        checked_shifts = [self._checked_shift(parent, shift) for parent, shift in shifts.items()]
        self.shifts = FrozenDict(zip(self.parents[first_shift:first_slope], checked_shifts, strict=True))
        self.experience = self._checked_experience(experience)
        return full[: len(others)]

    @property
    def _own_axis(self) -> tuple[int, ...]:
        return (len(self.states),) if self.states else ()

    def _numbers(self, term: object, what: str, parents: Sequence[Name]) -> Floats:
        """A term with no labels. Those for the node's own states are matched, and those for `parents` are noted."""
        table = labelled(self._with_rows_by_state(term, what), what)
        if table is None:
            return checks.as_numbers(term, what)
        if len(table.axes) == len(parents) + len(self._own_axis):
            table = table.over([*parents, self.name] if self.states else parents)
            self._axes[what] = table.axes[: len(parents)]
        if self.states and table.axes:
            table = table.arranged(-1, self.states, f"the states in {what}")
        return checks.as_numbers(table.cells, what)

    def _with_rows_by_state(self, term: object, what: str) -> object:
        """A dict of lists, each with a number for each of the node's own states, as a dict of dicts."""
        if not self.states or not isinstance(term, Mapping):
            return term
        rows = {}
        for key, row in term.items():
            if not isinstance(row, list | tuple | np.ndarray):
                rows[key] = self._with_rows_by_state(row, what)
            elif len(row) == len(self.states):
                rows[key] = dict(zip(self.states, row, strict=True))
            else:
                raise InputError(f"{what} needs, for {key!r}, a number for each of {names.listed(self.states)}")
        return rows

    def _title(self, noun: str) -> str:
        return f"the {noun} of {self.name!r}"

    def _shift_title(self, parent: Name) -> str:
        return f"the shift of {self.name!r} by {parent!r}"

    def _by_parent(self, terms: _ByParent, noun: str) -> Mapping[Name, ArrayLike]:
        if terms is None:
            return {}
        if not hasattr(terms, "items"):
            raise InputError(f"the {noun} of {self.name!r} must be a dict, with an entry for each parent")
        return dict(terms.items())

    def _shape_of_given(self, arrays: Mapping[str, Floats]) -> tuple[int, ...]:
        """The states of each given parent, from the first term that has an axis for each."""
        if not self.given:
            return ()
        for array in arrays.values():
            if array.ndim == len(self.given) + len(self._own_axis) and array.size:
                return array.shape[: len(self.given)]
        raise InputError(
            f"{self.name!r} is given {names.listed(self.given)}, so one of its terms needs an axis for each"
        )

    def _in_shape(self, array: Floats, shape: tuple[int, ...], noun: str) -> Floats:
        if array.shape == shape:
            return array
        if array.shape == self._own_axis:
            return frozen(np.broadcast_to(array, shape).copy())
        wanted = f"a number for each of its {len(self.states)} states" if self.states else "one number"
        if self.given:
            wanted += f", or shape {shape}, with an axis for each of {names.listed(self.given)}"
        elif array.ndim > len(shape):
            wanted += "; to have one for each state of a discrete parent, name that parent in `given`"
        raise InputError(f"the {noun} of {self.name!r} has shape {array.shape}; it needs {wanted}")

    def _checked_shift(self, parent: Name, given: ArrayLike) -> Floats:
        what = self._shift_title(parent)
        shift = self._numbers(given, what, [parent])
        if not shift.ndim or shift.shape[1:] != self._own_axis:
            entry = f"a row of {len(self.states)} numbers" if self.states else "a number"
            raise InputError(f"{what} has shape {shift.shape}; it needs {entry} for each state of {parent!r}")
        return shift

    def _checked_experience(self, given: ArrayLike | None) -> Floats | None:
        if given is None:
            return None
        experience = checks.as_numbers(given, f"the experience of {self.name!r}")
        if experience.shape != self.given_shape or experience.min() < 0:
            raise InputError(f"the experience of {self.name!r} must be a count for each of its regressions")
        return experience

    def _checked_information(self, given: Sequence[ArrayLike] | None) -> Information | None:
        if given is None:
            return None
        what = f"the information of {self.name!r}"
        if len(given) != len(Information._fields):
            raise InputError(f"{what} must have centres, scales and matrices")
        centres, scales, matrices = (checks.as_numbers(part, what) for part in given)
        terms = 1 + len(self.slopes) + sum(len(shift) - 1 for shift in self.shifts.values())
        size = terms * (len(self.states) - 1 if self.states else 1)
        shape = (*self.given_shape, size, size)
        has_shapes = centres.shape == scales.shape == (len(self.slopes),) and matrices.size == math.prod(shape)
        if not has_shapes or (scales <= 0).any():
            raise InputError(
                f"{what} needs a centre and a positive scale for each slope, and matrices of shape {shape}"
            )
        return Information(centres, scales, matrices.reshape(shape))

    @property
    def term(self) -> str:
        """Its part of the factorisation, such as "P(y | x)"."""
        return term_of(self.name, self.parents)

    def to_frame(self, kind: str = "polars") -> Any:
        """Its terms as a "polars", "pandas" or "pyarrow" frame, with a row for each regression and each own state.

        A slope's column is `slope_PARENT`, and a shift's is `shift_PARENT=STATE`.
        """
        states = dict(zip(self.parents, self.parent_states or (), strict=False))
        if not states and (self.given or self.shifts):
            raise InputError(f"{self.name!r} does not know its parents' states; put it in a network")
        states[self.name] = self.states
        variables = [*self.given, self.name] if self.states else self.given
        columns = condition_columns(variables, [states[variable] for variable in variables])
        terms = {noun: vars(self)[field] for field, noun in self._TERMS.items()}
        terms |= {f"slope_{parent}": slope for parent, slope in self.slopes.items()}
        for parent, shift in self.shifts.items():
            terms |= {f"shift_{parent}={state}": row for state, row in zip(states[parent], shift, strict=True)}
        for title, term in terms.items():
            columns[names.unused(title, columns)] = np.broadcast_to(term, self.given_shape + self._own_axis).flatten()
        return make_frame(columns, kind)

    def aligned(self, parent_states: tuple[tuple[Name, ...], ...]) -> Self:
        """This node for parents with these states, with each term that has labels put in their order."""
        if self.parent_states == parent_states:
            return self
        node = self._rearranged(dict(zip(self.parents, parent_states, strict=True))) if self._axes else self
        for axis, states in enumerate(parent_states):
            node.check_parent(axis, states)
        if node.parent_states is not None:
            node = copy.copy(node)
        vars(node)["parent_states"] = parent_states
        return node

    def _rearranged(self, states: Mapping[Name, Sequence[Name]]) -> Self:
        axes = dict(self._axes)

        def in_order(term: Floats, what: str, parents: Sequence[Name]) -> Floats:
            if what not in axes:
                return term
            table = Labelled(term, axes[what])
            for axis, parent in enumerate(parents):
                if states[parent]:
                    table = table.arranged(axis, states[parent], f"in {what}, the labels for {parent!r}")
            axes[what] = table.axes
            return frozen(table.cells)

        node = copy.copy(self)
        fields = vars(node)
        for field, noun in self._TERMS.items():
            fields[field] = in_order(fields[field], self._title(noun), self.given)
        fields["slopes"] = FrozenDict(
            (parent, in_order(slope, self._title(f"slope on {parent!r}"), self.given))
            for parent, slope in self.slopes.items()
        )
        fields["shifts"] = FrozenDict(
            (parent, in_order(shift, self._shift_title(parent), [parent])) for parent, shift in self.shifts.items()
        )
        fields["_axes"] = axes
        return node

    def check_parent(self, axis: int, states: Sequence[Name]) -> None:
        """Refuse the parent at this place in `parents`, if its states are not those that the node was made for."""
        parent = self.parents[axis]
        if parent in self.slopes:
            if states:
                raise InputError(
                    f"{self.name!r} has a slope on {parent!r}, which is discrete; name it in `given` or `shifts`"
                )
            return
        if not states:
            raise InputError(f"{parent!r} is a number, so {self.name!r} must have it among its `slopes`")
        size = len(self.shifts[parent]) if parent in self.shifts else self.given_shape[axis]
        if size != len(states):
            raise InputError(
                f"{self.name!r} has terms for {names.counted(size, 'state')} of {parent!r}, which has {len(states)}"
            )

    def _coefficient_count(self) -> int:
        """The free terms of one predictor. Each shift has one too many, which the intercept can take up."""
        regressions = math.prod(self.given_shape)
        return regressions * (1 + len(self.slopes)) + sum(len(shift) - 1 for shift in self.shifts.values())

    def _predictor_arrays(
        self, intercepts: Floats, parents: Sequence[int]
    ) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], tuple[int, ...], Floats, Floats, tuple[Floats, ...]]:
        """The leading fields of the engines' node, from the positions of `parents`."""
        first_shift = len(self.given)
        first_slope = first_shift + len(self.shifts)
        flat_intercepts = intercepts.reshape(-1, *self._own_axis)
        slopes = np.empty((len(flat_intercepts), len(self.slopes), *self._own_axis))
        for place, slope in enumerate(self.slopes.values()):
            slopes[:, place] = slope.reshape(flat_intercepts.shape)
        given = tuple(parents[:first_shift])
        shifted_by = tuple(parents[first_shift:first_slope])
        numeric = tuple(parents[first_slope:])
        return given, self.given_shape, numeric, shifted_by, flat_intercepts, slopes, tuple(self.shifts.values())


class Linear(_Regression):
    """A numeric variable that is Gaussian, with a mean that is linear in its numeric parents.

    The intercept, each slope and the variance is a number, or an array with an axis for each of `given`. The node keeps
    each of them as such an array, which has shape () if nothing is given.

    Args:
        name: The variable's name.
        intercept: Its mean where the numeric parents are 0.
        slopes: The slope on each numeric parent, by name.
        variance: Its variance given its parents. With 0 it is a function of them.
        given: The discrete parents, of which each combination of states has a regression of its own.
        shifts: The discrete parents that only add to the mean: for each, a number for each of its states.
        label: A name for display, which need not be unique.
        seen_range: For a learned node, the least and the greatest value in the data.
        experience: For a learned node, the number of cases behind each regression.
        information: For a learned node, what `update` needs of those cases.
    """

    _TERMS: ClassVar[dict[str, str]] = {"intercept": "intercept", "variance": "variance"}
    bins = None

    intercept: Floats
    variance: Floats
    seen_range: tuple[float, float] | None

    def __init__(
        self,
        name: Name,
        intercept: ArrayLike = 0.0,
        slopes: _ByParent = None,
        variance: ArrayLike = 1.0,
        given: Name | Iterable[Name] = (),
        *,
        shifts: _ByParent = None,
        label: str | None = None,
        seen_range: Sequence[float] | None = None,
        experience: ArrayLike | None = None,
        information: Sequence[ArrayLike] | None = None,
    ) -> None:
        self.name = names.as_name(name, "variable")
        self.states = ()
        self.label = label or None
        terms = {"intercept": intercept, "variance": variance}
        self.intercept, self.variance = self._set_terms(terms, slopes, given, shifts, experience)
        self.information = self._checked_information(information)
        if self.variance.min() < 0:
            raise InputError(f"the variance of {self.name!r} must be 0 or more, not {self.variance.min():g}")
        self.seen_range = checked_range(seen_range, f"the seen range of {self.name!r}")

    @classmethod
    def of_learned(
        cls,
        name: Name,
        arrays: LinearNode,
        parents: Sequence[Name],
        label: str | None,
        seen_range: tuple[float, float] | None,
        experience: Floats,
        information: Information,
    ) -> Self:
        """The inverse of `arrays`, for a learner, whose names and shapes are sound. Its numbers must be finite."""
        shape = arrays.sizes
        first_shift = len(arrays.given)
        first_slope = first_shift + len(arrays.shifts)
        terms = np.concatenate([[experience, arrays.intercepts, arrays.variances], arrays.slopes.T])
        terms = checks.as_numbers(terms.reshape(-1, *shape), f"the terms of {name!r}")
        shifts = [checks.as_numbers(shift, f"a shift of {name!r}") for shift in arrays.shifts]
        centres, scales, matrices = information
        matrices = checks.as_numbers(matrices, f"the information of {name!r}")
        experience, intercept, variance, *slopes = (terms[term, ...] for term in range(len(terms)))

        node = cls.__new__(cls)
        vars(node).update(
            name=name,
            states=(),
            label=label or None,
            parents=tuple(parents),
            given=tuple(parents[:first_shift]),
            _axes={},
            given_shape=shape,
            slopes=FrozenDict(zip(parents[first_slope:], slopes, strict=True)),
            shifts=FrozenDict(zip(parents[first_shift:first_slope], shifts, strict=True)),
            experience=experience,
            intercept=intercept,
            variance=variance,
            information=Information(frozen(centres), frozen(scales), matrices),
            seen_range=seen_range,
        )
        return node

    def __repr__(self) -> str:
        return f"<Linear: {self.term}>"

    @property
    def free_parameters(self) -> int:
        """An intercept, slopes and a variance for each regression, and for each shift one fewer than its states."""
        return self._coefficient_count() + self.variance.size

    def arrays(self, parents: Sequence[int]) -> LinearNode:
        """The node as the engines take it, given the positions of its `parents`."""
        return LinearNode(*self._predictor_arrays(self.intercept, parents), self.variance.reshape(-1))


class Softmax(_Regression):
    """A discrete variable whose probabilities are in proportion to exp(predictor), with a predictor for each state.

    The intercepts and each slope have a number for each state. An axis for each of `given` may come before that one.

    Args:
        name: The variable's name.
        states: The names of its states.
        intercepts: Each state's predictor where the numeric parents are 0.
        slopes: Each state's slope on each numeric parent, by the parent's name.
        given: The discrete parents, of which each combination of states has a regression of its own.
        shifts: The discrete parents that only add to the predictors: for each, its states x this variable's.
        label: A name for display, which need not be unique.
        bins: For a variable made from a numeric column, the ranges that its states stand for.
        experience: For a learned node, the number of cases behind each regression.
        information: For a learned node, what `update` needs of those cases.
    """

    _TERMS: ClassVar[dict[str, str]] = {"intercepts": "intercept"}

    intercepts: Floats
    bins: Bins | None

    def __init__(
        self,
        name: Name,
        states: Iterable[Name],
        intercepts: ArrayLike,
        slopes: _ByParent = None,
        given: Name | Iterable[Name] = (),
        *,
        shifts: _ByParent = None,
        label: str | None = None,
        bins: Bins | None = None,
        experience: ArrayLike | None = None,
        information: Sequence[ArrayLike] | None = None,
    ) -> None:
        self.name = names.as_name(name, "variable")
        self.states = check_states(self.name, states)
        self.label = label or None
        (self.intercepts,) = self._set_terms({"intercept": intercepts}, slopes, given, shifts, experience)
        for parent, slope in self.slopes.items():
            if np.abs(slope).max() > _STEEPEST:
                raise InputError(f"the slope of {self.name!r} on {parent!r} is past the limit of {_STEEPEST:g}")
        self.information = self._checked_information(information)
        if bins is not None and len(bins.medians) != len(self.states):
            raise InputError(f"{self.name!r} has {len(bins.medians)} bins and {len(self.states)} states")
        self.bins = bins

    def __repr__(self) -> str:
        return f"<Softmax: {self.term}, {names.counted(len(self.states), 'state')}>"

    @property
    def free_parameters(self) -> int:
        """The terms of a predictor for each state but one, as only their differences count."""
        return self._coefficient_count() * (len(self.states) - 1)

    def arrays(self, parents: Sequence[int]) -> SoftmaxNode:
        """The node as the engines take it, given the positions of its `parents`."""
        return SoftmaxNode(*self._predictor_arrays(self.intercepts, parents))


Node: TypeAlias = CPT | Linear | Softmax
