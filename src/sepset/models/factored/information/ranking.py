"""A user's question about what to observe next: checked, measured and put in order."""

import math

from sepset.core import names
from sepset.core.errors import InputError, TooLarge
from sepset.core.immutable import FrozenDict
from sepset.engines.information import tables
from sepset.models.factored.information.asking import Asker
from sepset.models.factored.information.candidates import checked_candidates, for_ranking
from sepset.models.factored.information.measuring import measure
from sepset.models.factored.information.results import InformationValues, per_cost
from sepset.models.factored.junction import ADVICE_WHEN_TOO_LARGE

_NATS_IN = {"bits": math.log(2), "nats": 1.0}


def rank(asker: Asker, target: object, candidates: object, costs: object, unit: str) -> InformationValues:
    """`FactorModel.value_of_information`, with the findings and the options of its queries in `asker`."""
    model = asker.model
    variables = model.variables
    nats_in_unit = _NATS_IN[names.choose(unit, list(_NATS_IN), "unit")]
    known = asker.known.known
    targets = _checked_targets(asker, target)
    named, prices = checked_candidates(variables, candidates, costs)
    if named is None:
        ranked = sorted(set(range(len(variables))).difference(known, targets))
        left_out = {}
    else:
        ranked = sorted(set(named).difference(known))
        left_out = {variables.names[variable]: "it is already known" for variable in named if variable in known}

    connected = model.connected_variables(targets, asker.known)
    try:
        found = measure(asker, targets, [v for v in ranked if v in connected and v not in targets])
    except TooLarge as error:
        advice = "Raise max_memory, or name fewer candidates"
        raise TooLarge(str(error).replace(ADVICE_WHEN_TOO_LARGE, advice)) from None
    for variable in set(targets).intersection(ranked):  # A target that is observed gives up all of its entropy.
        name = variables.names[variable]
        posterior = found.noting(asker.marginals([variable], {}), [variable])
        found.nats[variable] = tables.entropy(posterior.vector(name)) if variables.states[variable] else math.inf

    entropy = math.inf if found.prior is None else tables.entropy(found.prior)
    information = {variable: min(found.nats.get(variable, 0.0), entropy) / nats_in_unit for variable in ranked}

    def merit(variable: int) -> tuple[float, ...]:
        amount = information[variable]
        figures = [amount] if prices is None else [per_cost(amount, prices[variable]), amount]
        return tuple(-for_ranking(figure) for figure in figures)

    ranked.sort(key=merit)
    return InformationValues(
        targets=model.names_at(targets),
        unit=unit,
        entropy=None if found.prior is None else entropy / nats_in_unit,
        information=FrozenDict((variables.names[variable], information[variable]) for variable in ranked),
        costs=None if prices is None else FrozenDict((variables.names[v], prices[v]) for v in ranked),
        left_out=FrozenDict(left_out.items()),
        _asker=asker,
        _found=found,
    )


def _checked_targets(asker: Asker, target: object) -> list[int]:
    variables = asker.model.variables
    targets = [] if target is None else variables.positions(target)
    if not targets:
        raise InputError("name the target: the variable that you want to know about")
    for variable in targets:
        if variable in asker.known.known:
            name = variables.names[variable]
            raise InputError(f"the target {name!r} is already known, so nothing can tell more; drop that finding")
    return targets
