"""The working of a dynamic network: its factorisation, and filtering step by step."""

import numpy as np

from sepset.core.errors import InputError, TooLarge
from sepset.core.names import counted
from sepset.core.sequences import SequenceData
from sepset.models.bayesnet.regressions import Linear
from sepset.models.dynamic.engine import Distribution, Moments, Observations
from sepset.models.dynamic.model import DynamicNet
from sepset.models.dynamic.predicting import predictions
from sepset.models.dynamic.slices import Role, split_lag
from sepset.views.document import Heading, Table
from sepset.views.explain import exact
from sepset.views.explain.filtering import UnrolledSteps
from sepset.views.explain.nodes import given_tables
from sepset.views.explain.parts import Blocks, formula

_MOST_STEPS = 20
_WORKED_STEPS = 2
_MOST_VARIABLES = 8
_MOST_STATES = 12

_TERMS = {
    Role.SHARED: "Once for a sequence",
    Role.FIRST: "At the start, in place of the repeating terms",
    Role.REPEATING: "At every step",
    Role.LAST: "After the last step",
}


def explain(model: DynamicNet, data: SequenceData | None, unknown: str = "error", fractions: bool = False) -> Blocks:
    """The terms of the joint distribution; and with data, each open variable before and after each step is seen."""
    if isinstance(data, str):
        raise InputError("a dynamic network is explained on a table with a row for each step, and not on typed text")
    if fractions and model.slices.numeric:
        exact.refuse("the network has numeric variables")
    yield Heading(f"A dynamic network with {counted(len(model.variables), 'variable')}")
    yield "Its joint distribution is a product of these terms."
    yield from _factorisation(model, fractions)
    if data is None:
        return

    _, everything = model.encode(data, unknown)
    model.filter(data, [], unknown=unknown)  # It names a step that is impossible.
    steps = min(int(everything.lengths[0]), _MOST_STEPS)
    seen = Observations(everything.codes[:steps], everything.numbers[:steps], np.array([steps]))
    yield Heading("Filtering")
    if steps < len(everything.codes):
        yield f"This is for the first {steps} steps of the data, taken alone."
    yield (
        "Each step is first predicted: the belief about the step before is multiplied by the repeating terms, and that "
        "step is summed out. It is then filtered: the prediction is cut down to what was observed, and divided by the "
        "probability of that. Smoothing brings in the later steps too. Steps count from 0, as in `filter`."
    )
    is_open = np.asarray((seen.codes < 0).any(axis=0))
    is_open[model.slices.numeric] = np.isnan(seen.numbers).any(axis=0)
    in_slice = list(model.slices.in_slice)
    wanted = ([variable for variable in in_slice if is_open[variable]] or in_slice)[:_MOST_VARIABLES]
    yield from _worked_steps(model, seen, wanted, fractions)

    yield Heading("Every step")
    filtered = model.engine.filter(seen, wanted)
    stages = {
        "predicted": predictions(model, seen, wanted).distributions,
        "filtered": filtered.distributions,
        "smoothed": model.engine.smooth(seen, wanted).distributions,
    }
    if fractions:
        stages = _exact_stages(model, seen, wanted)
    for variable in wanted:
        yield _stages_table(
            model, variable, {stage: distributions[variable] for stage, distributions in stages.items()}, steps
        )
    yield "The log-likelihood adds up, over the steps, the log of the probability or density of what was seen."
    yield formula("Σ_t log P(e_t | past) = #", filtered.log_likelihoods[0])


def _factorisation(model: DynamicNet, fractions: bool) -> Blocks:
    for role, when in _TERMS.items():
        nodes = [family.node for family in model.slices.families if family.role is role]
        if nodes:
            members = [member for node in nodes for member in (*node.parents, node.name)]
            states = {member: model.variables[split_lag(member)[0]] for member in members}
            yield f"{when}: {' '.join(node.term for node in nodes)}."
            yield from given_tables(states, nodes, fractions)


def _worked_steps(model: DynamicNet, seen: Observations, wanted: list[int], fractions: bool) -> Blocks:
    nodes = [family.node for family in model.slices.families]
    is_gaussian = all(isinstance(node, Linear) for node in nodes)
    if model.slices.numeric and not is_gaussian:
        yield "With both states and numbers, the belief is a mixture, whose steps are not worked out here."
        return
    steps = min(len(seen.codes), _WORKED_STEPS)
    first = Observations(seen.codes[:steps], seen.numbers[:steps], np.array([steps]))
    try:
        unrolled = UnrolledSteps(model, first, fractions)
        worked = [block for step in range(steps) for block in unrolled.worked_step(step, wanted)]
        if steps > 1:
            worked += unrolled.smoothed_start(wanted)
    except TooLarge:
        worked = ["The tables are too large to work through."]
    yield from worked


def _exact_stages(model: DynamicNet, seen: Observations, wanted: list[int]) -> dict[str, dict[int, Distribution]]:
    """The three stages in fractions, each from the steps that it has seen."""
    if (seen.codes[:, model.slices.in_slice.stop :] >= 0).any():
        exact.refuse("a variable after the last step is observed")
    unrolled = UnrolledSteps(model, seen, fractions=True)
    steps = range(len(seen.codes))
    steps_seen = {"predicted": steps, "filtered": [step + 1 for step in steps], "smoothed": [len(steps)] * len(steps)}
    stages: dict[str, dict[int, Distribution]] = {stage: {} for stage in steps_seen}
    for stage, counts in steps_seen.items():
        for variable in wanted:
            rows = [unrolled.posterior([unrolled.name(variable, step)], counts[step]) for step in steps]
            stages[stage][variable] = np.array(rows)
    return stages


def _stages_table(model: DynamicNet, variable: int, stages: dict[str, Distribution], steps: int) -> Table:
    states = model.variables.states[variable][:_MOST_STATES]
    rows = []
    for step in range(steps):
        for stage, distribution in stages.items():
            if step or stage != "predicted":
                rows.append([step, stage, *_cells(distribution, step)])
    return Table(str(model.variables.names[variable]), ["step", "", *(states or ["mean", "variance"])], rows)


def _cells(distribution: Distribution, step: int) -> list[float]:
    if isinstance(distribution, Moments):
        return [float(distribution.means[step]), float(distribution.variances[step])]
    return list(distribution[step, :_MOST_STATES])
