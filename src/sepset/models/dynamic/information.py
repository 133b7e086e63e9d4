"""The latest step of a sequence as a query on a Bayesian network, to rank what to observe at that step."""

from collections.abc import Collection

import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.models.bayesnet.model import BayesNet
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.slices import Slices
from sepset.models.dynamic.unrolling import name_at, unroll


def at_latest_step(slices: Slices, seen: Observations) -> tuple[BayesNet, dict[Name, Name | float]]:
    """The network unrolled over one sequence, and its evidence.

    The latest step's variables have their plain names, and those before it are named as parents are: "Rain[t-1]".
    """
    latest = max(len(seen.codes), 1) - 1
    evidence: dict[Name, Name | float] = {}
    for step, variable in np.argwhere(seen.codes >= 0).tolist():
        state = slices.variables.states[variable][seen.codes[step, variable]]
        evidence[name_at(slices, variable, step, latest)] = state
    for step, column in np.argwhere(~np.isnan(seen.numbers)).tolist():
        evidence[name_at(slices, slices.numeric[column], step, latest)] = float(seen.numbers[step, column])
    return unroll(slices, latest + 1, None, latest), evidence


def blanks_besides(slices: Slices, targets: Collection[Name], evidence: Collection[Name]) -> list[Name]:
    """The variables that could still be observed at the latest step, of which there must be one."""
    blanks = [name for name in slices.variables if name not in evidence and name not in targets]
    if not blanks:
        raise InputError(
            "the last row has no blank besides the target, so nothing is left to observe; to ask about the next step, "
            "add a row of blanks"
        )
    return blanks
