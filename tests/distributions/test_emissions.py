"""The contract, for each of the cases that other tests share."""

from functools import partial

import pytest
from emission_contract import EmissionCase, EmissionContract
from hmm_cases import KINDS, random_emission, scipy_log_density

# For the cases that are not named after their kind.
FIT_OPTIONS = {
    "few symbols": {},
    "many symbols": {"emissions": "categorical"},
    "diagonal": {},
    "full": {"covariance": "full"},
    "shared": {"covariance": "shared"},
    "mixed": {"emissions": ["gaussian", "categorical", "poisson", "poisson"]},
    "full mixture": {"emissions": "mixture", "covariance": "full"},
}


class TestContract(EmissionContract):
    @pytest.fixture(params=KINDS)
    def case(self, request):
        kind = request.param
        options = FIT_OPTIONS.get(kind, {"emissions": kind})
        return EmissionCase(partial(random_emission, kind), scipy_log_density, options, angles=kind == "von-mises")
