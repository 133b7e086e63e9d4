"""An HMM as a Bayesian network."""

from sepset.core.checks import check_memory, whole_number
from sepset.core.errors import InputError
from sepset.distributions.categorical import Categorical
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet
from sepset.models.hmm.model import HMM


def unroll(model: HMM, steps: int) -> BayesNet:
    emissions = model.emissions
    if not isinstance(emissions, Categorical) or model.effects:
        raise InputError("only an HMM with categorical emissions and no covariates can become a Bayesian network")
    size = 32 * (model.transitions.size + emissions.table.size) + 4000
    check_memory(size * whole_number(steps, "steps", 1), f"a network of {steps:,} steps")
    cpts = []
    for t in range(steps):
        before = [f"state_{t - 1}"] if t else []
        cpts.append(CPT(f"state_{t}", model.states, model.transitions if t else model.initial, before))
        cpts.append(CPT(f"symbol_{t}", emissions.symbols, emissions.table, [f"state_{t}"]))
    return BayesNet(cpts)
