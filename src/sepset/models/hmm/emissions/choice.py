"""Choosing emissions for a fit from scratch: numbers are Gaussian and text is categorical, unless told."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from sepset.core.arrays import Array
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import find_column
from sepset.core.names import Name, choose, counted, factorize, is_missing
from sepset.models.hmm.emissions.base import Emission, as_floats, resolution
from sepset.models.hmm.emissions.categorical import Categorical
from sepset.models.hmm.emissions.gaussian import COVARIANCES, Gaussian, variance_floors
from sepset.models.hmm.emissions.independent import Independent
from sepset.models.hmm.emissions.poisson import Poisson

KINDS = ("gaussian", "poisson", "categorical")
EmissionChoice: TypeAlias = str | Sequence[str] | Mapping[Name, str] | Emission | None
_LARGEST = 1e140


def default_kind(column: Array) -> str:
    """A column is numeric when nine in ten of its filled cells are numbers; a stray word is then an error."""
    if column.dtype != object:
        return "gaussian" if column.dtype.kind in "iuf" else "categorical"
    cells = [cell for cell in column[:: len(column) // 5000 + 1].tolist() if not is_missing(cell)]
    symbols = sum(isinstance(cell, str | bool | np.bool_) for cell in cells)
    return "gaussian" if symbols <= 0.1 * len(cells) else "categorical"


def _kinds(choice: EmissionChoice, values: Array, columns: Sequence[Name]) -> list[str]:
    given: list[str | None]
    if isinstance(choice, Mapping):
        by_column = {find_column(name, columns): kind for name, kind in choice.items()}
        given = [by_column.get(name) for name in columns]
    else:
        given = list(choice) if isinstance(choice, list | tuple) else [choice] * len(columns)  # type: ignore[list-item]
    if len(given) != len(columns):
        raise InputError(f"{counted(len(given), 'kind')} of emission given for {counted(len(columns), 'column')}")
    return [
        choose(str(kind).lower(), KINDS, "emission") if kind else default_kind(values[:, d])
        for d, kind in enumerate(given)
    ]


def blank_emission(
    choice: EmissionChoice, covariance: str, states: int, values: Array, columns: Sequence[Name]
) -> Emission:
    """An emission of the chosen kind for (steps, columns) `values`, alike in all states, to be re-estimated."""
    choose(covariance, COVARIANCES, "covariance")
    if isinstance(choice, Emission):
        if choice.n_states != states:
            raise InputError(f"the emission has {counted(choice.n_states, 'state')}, and {states} are asked for")
        return choice
    kinds = _kinds(choice, values, columns)
    for name, column in zip(columns, values.T, strict=True):
        if all(map(is_missing, column)):
            raise InputError(f"column {name!r} has no values" if len(columns) > 1 else "every step is blank")
    groups = [[d for d, each in enumerate(kinds) if each == kind] for kind in ("gaussian", "poisson")]
    groups = sorted([*filter(None, groups), *([d] for d, kind in enumerate(kinds) if kind == "categorical")])
    parts: list[Emission] = []
    for group in groups:
        shape = (states,) if len(group) == 1 else (states, len(group))
        if kinds[group[0]] == "categorical":
            parts.append(_blank_categorical(values, group[0], states))
        elif kinds[group[0]] == "poisson":
            parts.append(Poisson(np.ones(shape)))
        else:
            parts.append(_blank_gaussian(values, group, shape, covariance))
    return parts[0] if len(parts) == 1 else Independent(parts, groups)


def _blank_categorical(values: Array, column: int, states: int) -> Categorical:
    try:
        symbols = factorize(values[:, column], "symbol")[0]
    except BadValue as error:
        raise BadValue(error.step, error.cause, column) from None
    check_memory(8 * 70 * states * len(symbols), f"learning a table of {len(symbols):,} symbols", MAX_RESULT)
    return Categorical(np.full((states, len(symbols)), 1 / len(symbols)), symbols)


def _blank_gaussian(values: Array, group: list[int], shape: tuple[int, ...], covariance: str) -> Gaussian:
    """Every state as all the data, so that moments are taken about a point near it."""
    try:
        x = as_floats(values[:, group])
    except BadValue as error:
        raise BadValue(error.step, error.cause, group[error.column or 0]) from None
    if (huge := np.abs(x) > _LARGEST).any():
        step, column = np.argwhere(huge)[0].tolist()
        raise BadValue(step, f"{x[step, column]:g} is too large to square; the limit is {_LARGEST:g}", group[column])
    gaps = resolution(x)
    variances = np.maximum(np.nanvar(x, axis=0), variance_floors(gaps))
    if (tiny := (gaps > 0) & (np.nanmax(np.abs(x), axis=0) < 1 / _LARGEST)).any():
        column = int(np.argmax(tiny))
        cause = f"all values are under {1 / _LARGEST:g} in size, too small to square; rescale them"
        raise BadValue(int(np.nanargmax(np.abs(x[:, column]))), cause, group[column])
    means = np.tile(np.nanmean(x, axis=0), (shape[0], 1)).reshape(shape)
    if covariance == "diagonal":
        return Gaussian(means, np.tile(variances, (shape[0], 1)))
    return Gaussian(means, None, np.diag(variances) if covariance == "shared" else [np.diag(variances)] * shape[0])
