"""What could make a fit with numbers unsound: odd columns, and parents whose effects the rows cannot tell apart."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from sepset.core.arrays import Bools
from sepset.core.errors import InputError, TooLarge
from sepset.core.names import counted, listed
from sepset.core.roles.doubts import likely_sentinel, looks_like_sentinel, stands_far
from sepset.models.bayesnet.learning.mixed import families
from sepset.models.bayesnet.learning.mixed.parameters import LearnedNodes, approximations
from sepset.models.bayesnet.learning.mixed.table import MixedCases, MixedTable
from sepset.models.bayesnet.sizes import check_size

MAX_COEFFICIENTS = 2000  # of one regression, whose fit costs their cube

_ALL = slice(None)
_DEPENDENT = 1e-12  # an eigenvalue of a correlation matrix that is only rounding
_INVOLVED = 1e-6  # the least share of a term in the relations
_WIDEST_SCALE = 1e150  # and 1 over it the narrowest, so that a variance is a double


def refuse_extreme_scales(table: MixedTable) -> None:
    """Refuse a column whose variance no double could hold."""
    for name, scale in zip(table.variables.names, table.scales.scales.tolist(), strict=True):
        if not 1 / _WIDEST_SCALE < scale < _WIDEST_SCALE:
            raise InputError(
                f"the standard deviation of {name!r} is {scale:.2g}, whose square is no number; rescale it"
            )


def refuse_sentinels(table: MixedTable, trusted: Collection[int], advice: str) -> None:
    """Refuse a column in which -999 or the like stands apart from the rest. Taken as a number, it ruins every slope."""
    scales = table.scales
    for v, ends in enumerate(zip(scales.lows.tolist(), scales.highs.tolist(), strict=True)):
        if v in trusted:
            continue
        for end in filter(looks_like_sentinel, ends):
            numbers = scales.centres[v] + scales.scales[v] * table.sample().in_memory().numbers[:, v]
            numbers[np.isclose(numbers, end)] = end
            if likely_sentinel(numbers) == end:
                raise InputError(f"in column {table.variables.names[v]!r}, {stands_far(end)}. {advice}")


def refuse_poor_sample(table: MixedTable, learned: LearnedNodes) -> None:
    """Refuse a fit whose blank categories could be neither summed over nor sampled well."""
    rows = approximations(learned.problem).by_sampling
    if not rows or learned.problem.is_well_sampled(learned.parameters):
        return
    blanks = table.sample().in_memory().blanks().sum(axis=0) * ~table.is_number
    worst = [table.variables.names[v] for v in np.argsort(-blanks, kind="stable").tolist() if blanks[v]]
    raise InputError(
        f"in {counted(rows, 'row')} the blank categories have too many combinations to sum over, and "
        f"{learned.problem.sample_size:,} draws for each miss the likely ones. Leave out the columns with most blanks, "
        f"or fill those with a state such as 'unknown': {listed(worst)}"
    )


def notes_on_idle_columns(table: MixedTable) -> list[str]:
    """The columns that were kept though they tell nothing: those of one state, and those with no value."""
    variables = table.variables
    constant = [name for name, states in variables.items() if len(states) == 1]
    has_none = table.is_number & (table.scales.weights == 0)
    empty = [name for name, lacks in zip(variables.names, has_none, strict=True) if lacks]
    notes = []
    if constant:
        notes.append(f"constant, so that no effect can be learned: {listed(constant)}")
    if empty:
        notes.append(f"with no values, and so hidden: {listed(empty)}")
    return notes


def refuse_large_families(table: MixedTable, parents: Sequence[Sequence[int]]) -> None:
    """Refuse a regression with too many coefficients, or a table with too many cells."""
    cardinalities = table.variables.cardinalities
    for child, (name, of_child) in enumerate(zip(table.variables.names, parents, strict=True)):
        sizes = cardinalities[[*of_child, child]].tolist()
        if all(sizes):
            if not families.has_sparse_table(cardinalities, child, of_child, table.weight):
                check_size(name, sizes)
        elif (count := families.coefficient_count(cardinalities, child, of_child)) > MAX_COEFFICIENTS:
            raise TooLarge(
                f"the regression of {name!r} would have {count:,} coefficients; the limit is {MAX_COEFFICIENTS:,}. "
                "Give it or its parents fewer states"
            )


def check_families(table: MixedTable, parents: Sequence[Sequence[int]], children: Sequence[int]) -> list[str]:
    """Refuse a regression with a numeric parent that is a linear function of its others; note categories that are."""
    if not children:
        return []
    cases = table.sample().in_memory()
    is_blank = cases.blanks() if cases.has_blanks() else np.zeros((0, len(parents)), bool)
    has_blanks = np.asarray(is_blank.any(axis=0))
    is_number = table.is_number.tolist()

    @cache
    def collinear(family: tuple[int, ...], set_child: int | None) -> list[int]:
        """Children often have the same parents, as in an autoregression. One that was set has rows of its own."""
        with_blanks = [parent for parent in family if has_blanks[parent]]
        own = cases if set_child is None else cases.for_node(set_child)
        if not with_blanks:
            return _collinear(is_number, family, own, _ALL)
        is_known = np.asarray(~is_blank[:, with_blanks].any(axis=1))
        if set_child is not None and cases.is_set is not None:
            is_known = is_known[~cases.is_set[:, set_child]]
        return _collinear(is_number, family, own, _ALL if is_known.all() else is_known)

    notes = []
    for child in children:
        family = list(parents[child])
        is_regression = any(is_number[v] for v in (*family, child))
        if is_regression and family:
            if has_blanks[child]:
                notes += _check_overlap(table, parents, child, is_blank)
            own = cases.for_node(child)
            if is_number[child]:
                _refuse_few_rows(table, child, sum(is_number[parent] for parent in family), own)
            if len(family) > 1:
                notes += _check_collinear(table, child, collinear(tuple(family), None if own is cases else child))
    return notes


def _check_overlap(table: MixedTable, parents: Sequence[Sequence[int]], child: int, is_blank: Bools) -> list[str]:
    """Refuse a numeric parent that no row shows with its child, unless other variables could link the two."""
    names = table.variables.names
    has_child = ~is_blank[:, child]
    notes = []
    for parent in parents[child]:
        has_parent = ~is_blank[:, parent]
        is_hidden = not (has_parent.any() and has_child.any())
        if is_hidden or (has_parent & has_child).any():
            continue
        cause = f"no row has both {names[parent]!r} and {names[child]!r}"
        others = [of_other for other, of_other in enumerate(parents) if other != child]
        is_linked = bool(parents[parent]) or any(parent in of_other or child in of_other for of_other in others)
        if table.is_number[parent] and not is_linked and not table.sample().is_sample:
            raise InputError(f"{cause}, so the effect of one on the other cannot be learned. Leave that edge out")
        notes.append(f"{cause}, so that effect is known only indirectly, if at all")
    return notes


def _refuse_few_rows(table: MixedTable, child: int, slopes: int, cases: MixedCases) -> None:
    names = table.variables.names
    weight = table.weight if cases.is_set is None or table.sample().is_sample else cases.weights.sum()
    if max(len(cases.weights), weight) <= slopes + 1 and slopes:
        rows = counted(len(cases.weights), "row")
        raise InputError(f"{names[child]!r} has {counted(slopes, 'numeric parent')} and only {rows}; give it fewer")


def _collinear(is_number: Sequence[bool], parents: Sequence[int], cases: MixedCases, known: Bools | slice) -> list[int]:
    """The parents that are in some exact linear relation, in the `known` rows."""
    columns = []
    owners = []
    for parent in parents:
        if is_number[parent]:
            own = [cases.numbers[known, parent]]
        else:
            codes = cases.codes[known, parent]
            own = [codes == state for state in np.flatnonzero(np.bincount(codes))[1:].tolist()]
        columns += own
        owners += [parent] * len(own)
    if len(columns) < 2 or not len(columns[0]):
        return []
    terms = np.array(columns, float)
    terms -= terms[:, :1].copy()  # This is exact, so a constant leaves exactly 0.
    terms -= terms.sum(axis=1, keepdims=True) / terms.shape[1]
    products = terms @ terms.T
    (varying,) = products.diagonal().nonzero()
    if len(varying) < 2 or (not isinstance(known, slice) and terms.shape[1] <= 2 * len(varying)):
        return []  # So few rows could agree by chance, and those with blanks may tell the parents apart.

    norms = np.sqrt(products.diagonal()[varying])
    eigenvalues, vectors = np.linalg.eigh(products[varying[:, None], varying] / norms / norms[:, None])
    if eigenvalues[0] >= _DEPENDENT:
        return []
    shares = (vectors[:, eigenvalues < _DEPENDENT] ** 2).sum(axis=1)
    return sorted({owners[term] for term in varying[shares > _INVOLVED].tolist()})


def _check_collinear(table: MixedTable, child: int, involved: list[int]) -> list[str]:
    if not involved:
        return []
    names = table.variables.names
    cause = f"among the parents of {names[child]!r}, {listed([names[parent] for parent in involved])} are collinear"
    if table.is_number[involved].any():
        raise InputError(f"{cause}: one is a linear function of the rest, so no slope can be learned. Leave one out")
    return [f"{cause}: some of their states always go together, and share their effect"]
