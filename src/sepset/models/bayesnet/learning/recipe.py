"""How a network is learned. The network keeps this, so that cross-validation can learn it again in the same way."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

import numpy as np

from sepset.core import checks, names
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.models.factored.variables import MAX_STATES

METHODS = ("hill-climbing", "pc", "chow-liu", "naive-bayes", "tan")
CLASSIFIERS = ("naive-bayes", "tan")
Edge: TypeAlias = tuple[Name, Name]


@dataclass(frozen=True)
class Recipe:
    """The keywords of `BayesNet.fit`. Whatever is given by column is held as pairs."""

    edges: tuple[Edge, ...] | None = None
    method: str = "hill-climbing"
    target: Name | None = None
    score: str = "bic"
    required: tuple[Edge, ...] = ()
    forbidden: tuple[Edge, ...] = ()
    tiers: tuple[tuple[Name, ...], ...] = ()
    max_parents: int | None = None
    tabu: int = 10
    restarts: int = 40
    alpha: float = 0.01
    bootstrap: int = 0
    smoothing: float | None = None
    prior_size: float | None = None
    hidden: tuple[tuple[Name, int], ...] = ()
    columns: tuple[Name, ...] | None = None
    states: tuple[tuple[Name, tuple[Name, ...]], ...] = ()
    bins: int | None = None  # None chooses each column's cuts by the score
    column_bins: tuple[tuple[Name, int | tuple[float, ...] | None], ...] = ()
    missing: tuple[Name | float, ...] = ()
    weights: Name | None = None
    max_iter: int = 500
    tol: float | None = 1e-7
    seed: int | None = 0

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From a user's keywords, checked."""
        known = [each.name for each in fields(cls) if each.name != "column_bins"]
        found = {names.choose(key, known, "option"): value for key, value in given.items()}
        if isinstance(found.get("bins"), Mapping):
            found["column_bins"] = tuple((name, _bins(each)) for name, each in _by_name(found.pop("bins"), "bins"))
        for key, value in found.items():
            if key in _CHECKS and (value is not None or key not in _OPTIONAL):
                found[key] = _CHECKS[key](value, key)
        self = cls(**found)
        if self.method in CLASSIFIERS and self.target is None:
            raise InputError(f"{self.method} needs a `target`: the column to predict")
        if self.smoothing is not None and self.prior_size is not None and self.score != "bdeu":
            raise InputError("smoothing and prior_size each set the tables' prior; give one")
        searching = ("method", "required", "forbidden", "tiers", "max_parents", "bootstrap")
        if self.edges is not None and (extra := [key for key in searching if getattr(self, key) != getattr(cls, key)]):
            raise InputError(f"`edges` is the whole graph, so `{extra[0]}` has no use; to add to some, use `required`")
        return self


@dataclass(frozen=True)
class Learned:
    """What a learned network knows of how it came about."""

    recipe: Recipe
    score: float | None = None  # of the structure, if that was searched for
    undirected: tuple[Edge, ...] = ()  # the edges whose direction neither the data nor the user's rules settle
    strengths: tuple[tuple[Name, Name, float], ...] = ()  # the share of resamples that had each arrow

    def doubtful_cause(self, variables: Collection[Name]) -> str | None:
        """Why the arrows cannot say what setting these variables would do; None if they can."""
        recipe = self.recipe
        if recipe.method in CLASSIFIERS:
            return (
                f"the arrows of a {recipe.method} classifier point away from {recipe.target!r} by design, and are not "
                "causes, so it cannot answer an intervention. Give the causal edges, or learn the structure"
            )
        for first, second in self.undirected:
            if first in variables or second in variables:
                return (
                    f"the data could not tell which of {first!r} and {second!r} causes the other, and an intervention "
                    "depends on it. Fit again with tiers, or with that edge required one way"
                )
        return None

    def strength(self, a: Name, b: Name) -> float:
        """The share of bootstrap resamples in which the two were joined, either way round."""
        if not self.recipe.bootstrap:
            raise InputError("strengths come from resampling; fit with bootstrap=100")
        return sum(share for *pair, share in self.strengths if set(pair) == {a, b})


@dataclass(frozen=True)
class Refitted:
    """How a network's tables were last changed by `refit` or `update`."""

    is_update: bool = False
    frozen: tuple[Name, ...] = ()
    smoothing: float | None = None
    prior_size: float | None = None
    max_iter: int = Recipe.max_iter
    tol: float | None = None


def _names(given: Any, what: str) -> tuple[Name, ...]:
    return tuple(names.as_name(name, f"name in `{what}`") for name in names.one_or_many(given))


def _edges(given: Any, what: str) -> tuple[Edge, ...]:
    pairs = [_names(pair, what) for pair in names.one_or_many(given)]
    if any(len(pair) != 2 or pair[0] == pair[1] for pair in pairs):
        raise InputError(f"`{what}` takes pairs of different variables, as in [('rain', 'wet')]")
    return tuple((pair[0], pair[1]) for pair in pairs)


def _by_name(given: Any, what: str) -> Iterable[tuple[Name, Any]]:
    if not isinstance(given, Mapping):
        raise InputError(f"`{what}` is a dict, by variable")
    return zip(_names(list(given), what), given.values(), strict=True)


def _bins(given: Any) -> int | tuple[float, ...]:
    if np.ndim(given):
        return tuple(checks.as_numbers(given, "the cuts", [1]).tolist())
    return _state_count(given, "bins", 0)


def _state_count(given: object, what: str, least: int) -> int:
    count = checks.whole_number(given, what, least)
    if count > MAX_STATES:
        raise InputError(f"`{what}` asks for {count:,} states; the limit is {MAX_STATES:,}")
    return count


def blank_marks(given: Any, what: str = "missing") -> tuple[Name | float, ...]:
    if isinstance(given, Mapping):
        raise InputError("marks for a blank hold in every column; give a list of them, not a dict")
    marks = [mark for mark in names.one_or_many(given) if not names.is_missing(mark)]
    return tuple(float(mark) if isinstance(mark, float) else names.as_name(mark, "mark for a blank") for mark in marks)


_OPTIONAL = {each.name for each in fields(Recipe) if str(each.type).endswith("None")}
_CHECKS: dict[str, Any] = {
    **dict.fromkeys(("edges", "required", "forbidden"), _edges),
    **dict.fromkeys(("max_parents", "tabu", "restarts", "bootstrap", "max_iter", "seed"), checks.whole_number),
    **dict.fromkeys(("smoothing", "tol"), checks.non_negative),
    **dict.fromkeys(("alpha", "prior_size"), checks.positive),
    **dict.fromkeys(("target", "weights"), names.as_name),
    "bins": lambda value, what: _state_count(value, what, 0),
    "method": lambda value, what: names.choose(value, METHODS, what),
    "score": lambda value, what: names.choose(value, ("bic", "bdeu"), what),
    "tiers": lambda value, what: tuple(_names(tier, what) for tier in names.one_or_many(value)),
    "columns": _names,
    "hidden": lambda value, what: tuple((name, _state_count(n, what, 2)) for name, n in _by_name(value, what)),
    "states": lambda value, what: tuple((name, _names(each, what)) for name, each in _by_name(value, what)),
    "missing": blank_marks,
}
