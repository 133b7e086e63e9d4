"""Which variables might be observed, at what cost, and when two of them tie."""

from sepset.core import checks, names
from sepset.core.errors import InputError
from sepset.models.factored.variables import Variables

_TIED_DIGITS = 12


def for_ranking(figure: float) -> float:
    """A figure without the digits that rounding may have changed, so that candidates which tie keep their order."""
    return float(f"{figure:.{_TIED_DIGITS}g}")


def checked_candidates(
    variables: Variables, candidates: object, costs: object
) -> tuple[list[int] | None, dict[int, float] | None]:
    """Number a user's candidates and costs. With costs alone, the candidates are the variables that have one."""
    named = None if candidates is None else variables.positions(candidates)
    if named == []:
        raise InputError("there are no candidates; name one or more, or leave them out to rank every variable")
    if costs is None:
        return named, None
    if not hasattr(costs, "items"):
        raise InputError(f"costs are a dict from variable to cost, not a {type(costs).__name__}")
    pairs = list(costs.items())
    if not pairs:
        raise InputError("the costs are empty; give one for each candidate, or leave them out")
    priced = variables.positions([name for name, _ in pairs])
    amounts = [checks.non_negative(cost, f"the cost of {name!r}") for name, cost in pairs]
    by_variable = dict(zip(priced, amounts, strict=True))
    if named is None:
        return priced, by_variable
    unpriced = [variables.names[variable] for variable in named if variable not in by_variable]
    if unpriced:
        raise InputError(f"there is no cost for {names.listed(unpriced)}; give one for each candidate, even if it is 0")
    return named, by_variable
