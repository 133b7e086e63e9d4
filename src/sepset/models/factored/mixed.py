"""The queries of a network with numeric or softmax nodes: its `Queries` do the work, and this names the answers."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import ImpossibleEvidence, SepsetError
from sepset.engines.mixed.answers import Found
from sepset.models.factored.evidence import Evidence
from sepset.models.factored.mixed_results import MixedAssignment, MixedJoint, MixedMarginals
from sepset.models.factored.options import AUTO
from sepset.models.factored.results import AnswerQuality, Estimate

if TYPE_CHECKING:
    from sepset.models.factored.model import FactorModel
    from sepset.models.factored.product import ProductOfTables

_MAX_TRIED = 50  # findings, in the search for those that conflict
_FEW_SAMPLES = 100  # Evidence is found impossible before any draw, so that search has no use for many.


def marginals(
    model: "FactorModel",
    asked: Sequence[int],
    known: Evidence,
    method: str,
    options: Mapping[str, object],
    max_memory: float,
) -> MixedMarginals:
    """Return the posterior of each asked variable."""
    found = model.queries.marginals(asked, known.arrays(len(model.variables)), method, options, max_memory)
    quality = _quality_if_possible(model, known, found)
    return MixedMarginals(model, known, asked, found.log_evidence, _zero, found.probabilities, found.numbers, **quality)


def joint(model: "FactorModel", asked: Sequence[int], known: Evidence, max_memory: float) -> MixedJoint:
    """Return the posterior of the asked variables together."""
    found = model.queries.joint(asked, known.arrays(len(model.variables)), max_memory)
    quality = _quality_if_possible(model, known, found)
    arrays = (found.probabilities, found.means, found.covariances)
    return MixedJoint(model, known, asked, found.log_evidence, _zero, *arrays, **quality)


def most_probable(
    model: "FactorModel",
    asked: Sequence[int] | None,
    known: Evidence,
    method: str,
    options: Mapping[str, object],
    max_memory: float,
) -> MixedAssignment:
    """Return the likeliest values of the asked variables; by default, of all that are not known."""
    count = len(model.variables)
    if asked is None:
        asked = sorted(set(range(count)) - known.known)
    found = model.queries.most_probable(asked, known.arrays(count), method, options, max_memory)
    quality = _quality_if_possible(model, known, found)
    return MixedAssignment.of(model, known, asked, found, **quality)


def log_evidence(
    model: "ProductOfTables", known: Evidence, method: str, options: Mapping[str, object], max_memory: float
) -> Estimate:
    """Return log p(evidence)."""
    found = model.queries.log_evidence(known.arrays(len(model.variables)), method, options, max_memory)
    return Estimate(known.at_most_certain(found.log_evidence), found.exact, found.converged, found.diagnostics)


def sample(model: "FactorModel", count: int, rng: np.random.Generator, known: Evidence, max_memory: float) -> Floats:
    """Return (count, V) draws: numbers, and the numbers of states."""
    try:
        return model.queries.sample(count, rng, known.arrays(len(model.variables)), max_memory)
    except ImpossibleEvidence:
        raise _impossible(model, known) from None


def _impossible(model: "FactorModel", known: Evidence) -> ImpossibleEvidence:
    """Return the error for evidence of probability zero. Each finding is left out of it if the rest still conflict."""
    for variable in known.informed[:_MAX_TRIED]:
        fewer = known.without(variable)
        with suppress(SepsetError):
            if log_evidence(model, fewer, AUTO, {"samples": _FEW_SAMPLES}, MAX_MEMORY) == -math.inf:
                known = fewer
    findings = known.describe(model.variables)
    return ImpossibleEvidence(f"the evidence has probability zero: the model rules out {findings}")


def _zero() -> float:
    return 0.0


def _quality_if_possible(model: "FactorModel", known: Evidence, found: Found) -> AnswerQuality:
    if found.log_evidence == -math.inf:
        raise _impossible(model, known)
    return {"exact": found.exact, "converged": found.converged, "diagnostics": found.diagnostics}
