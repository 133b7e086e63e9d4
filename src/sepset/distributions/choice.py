"""Choosing emissions for a fit from scratch: numbers are Gaussian and text is categorical, unless told."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sepset.core.arrays import Array, Floats
from sepset.core.checks import MAX_RESULT, check_memory
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import find_column
from sepset.core.names import Name, choose, counted, factorize, is_missing
from sepset.distributions.base import Emission, as_floats, resolution
from sepset.distributions.categorical import Categorical
from sepset.distributions.independent import Independent
from sepset.distributions.kinds.gaussian import COVARIANCES, Gaussian, variance_floors
from sepset.distributions.kinds.mixture import GaussianMixture
from sepset.distributions.kinds.poisson import Poisson
from sepset.distributions.kinds.regression import Regression

KINDS = (
    "gaussian",
    "categorical",
    "poisson",
    "negative-binomial",
    "bernoulli",
    "student-t",
    "gamma",
    "von-mises",
    "mixture",
)
_SPELLINGS = {
    "normal": "gaussian",
    "t": "student-t",
    "studentt": "student-t",
    "vonmises": "von-mises",
    "gmm": "mixture",
}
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
    return [kind_named(kind) if kind else default_kind(values[:, d]) for d, kind in enumerate(given)]


def kind_named(name: object) -> str:
    spelt = re.sub("[ _]", "-", str(name).strip().lower())
    return choose(_SPELLINGS.get(spelt, spelt), KINDS, "emission")


@dataclass(frozen=True)
class Choice:
    """Gaussian columns become regressions with `covariates` or `lags`, and mixtures with `components`."""

    kinds: EmissionChoice = None
    covariance: str = "diagonal"
    components: int | None = None
    lags: int = 0
    covariates: tuple[int, ...] = ()  # positions among the model's

    def kinds_for(self, values: Array, columns: Sequence[Name]) -> list[str]:
        return _kinds(self.kinds, values, columns)

    def blank(self, states: int, values: Array, columns: Sequence[Name]) -> Emission:
        """An emission for (steps, columns) `values`, alike in all states, to be re-estimated."""
        choose(self.covariance, COVARIANCES, "covariance")
        if isinstance(self.kinds, Emission):
            if self.kinds.n_states != states:
                raise InputError(
                    f"the emission has {counted(self.kinds.n_states, 'state')}, and {states} are asked for"
                )
            return self.kinds
        kinds = _kinds(self.kinds, values, columns)
        for name, column in zip(columns, values.T, strict=True):
            if all(map(is_missing, column)):
                raise InputError(f"column {name!r} has no values" if len(columns) > 1 else "every step is blank")
        if self.lags or self.covariates:
            if "gaussian" not in kinds or (self.covariance == "full" and kinds.count("gaussian") > 1):
                raise InputError("covariates and lags move the means of Gaussian columns, each on its own")
            kinds = ["regression" if kind == "gaussian" else kind for kind in kinds]
        if self.components is not None and "mixture" not in kinds:
            if "gaussian" not in kinds:
                raise InputError("`components` are those of a mixture of Gaussians, and no column is one")
            kinds = ["mixture" if kind == "gaussian" else kind for kind in kinds]
        keys = [d if kind in ("categorical", "regression") else kind for d, kind in enumerate(kinds)]
        groups = [[d for d, each in enumerate(keys) if each == key] for key in dict.fromkeys(keys)]
        parts = []
        for group in groups:
            try:
                parts.append(self._part(kinds[group[0]], states, values[:, group]))
            except BadValue as error:
                raise BadValue(error.step, error.cause, group[error.column or 0]) from None
        return parts[0] if len(parts) == 1 else Independent(parts, groups)

    def _part(self, kind: str, states: int, values: Array) -> Emission:
        ones = np.ones((states,) if values.shape[1] == 1 else (states, values.shape[1]))
        if kind == "categorical":
            return _blank_categorical(values, states)
        if kind == "poisson":
            return Poisson(ones)
        if kind == "mixture":
            count = self.components or 2
            parts = _blank_gaussian(as_floats(values), (states * count, *ones.shape[1:]), self.covariance)
            return GaussianMixture.of(np.full((states, count), 1 / count), parts)
        plain = _blank_gaussian(
            x := as_floats(values), ones.shape, self.covariance if kind == "gaussian" else "diagonal"
        )
        if kind == "regression":
            slopes = np.zeros((states, len(self.covariates) + self.lags))
            variances = plain.variances[0] if self.covariance == "shared" else plain.variances
            return Regression(plain.means, slopes, variances, self.lags, self.covariates)
        return plain if kind == "gaussian" else _blank_columnwise(kind, x, plain)


def _blank_columnwise(kind: str, x: Floats, plain: Gaussian) -> Emission:
    """These need SciPy's special functions, which take long to import."""
    from sepset.distributions.kinds import bernoulli, gamma, negative_binomial, student_t, von_mises

    means = np.where(plain.means > 0, plain.means, 1.0)
    if kind == "student-t":
        return student_t.StudentT(plain.means, np.sqrt(plain.variances), 8.0)
    if kind == "gamma":
        return gamma.Gamma(means, 1.0, 0.1 if (x == 0).any() else None)
    if kind == "negative-binomial":
        return negative_binomial.NegativeBinomial(means, 3.0)
    return bernoulli.Bernoulli(0 * means + 0.5) if kind == "bernoulli" else von_mises.VonMises(0 * means, 1.0)


def _blank_categorical(values: Array, states: int) -> Categorical:
    symbols = factorize(values[:, 0], "symbol")[0]
    check_memory(8 * 70 * states * len(symbols), f"learning a table of {len(symbols):,} symbols", MAX_RESULT)
    return Categorical(np.full((states, len(symbols)), 1 / len(symbols)), symbols)


def _blank_gaussian(x: Floats, shape: tuple[int, ...], covariance: str) -> Gaussian:
    """Every state as all the data, so that moments are taken about a point near it."""
    if (huge := np.abs(x) > _LARGEST).any():
        step, column = np.argwhere(huge)[0].tolist()
        raise BadValue(step, f"{x[step, column]:g} is too large to square; the limit is {_LARGEST:g}", column)
    gaps = resolution(x)
    variances = np.maximum(np.nanvar(x, axis=0), variance_floors(gaps))
    if (tiny := (gaps > 0) & (np.nanmax(np.abs(x), axis=0) < 1 / _LARGEST)).any():
        column = int(np.argmax(tiny))
        cause = f"all values are under {1 / _LARGEST:g} in size, too small to square; rescale them"
        raise BadValue(int(np.nanargmax(np.abs(x[:, column]))), cause, column)
    means = np.tile(np.nanmean(x, axis=0), (shape[0], 1)).reshape(shape)
    if covariance == "diagonal":
        return Gaussian(means, np.tile(variances, (shape[0], 1)))
    return Gaussian(means, None, np.diag(variances) if covariance == "shared" else [np.diag(variances)] * shape[0])
