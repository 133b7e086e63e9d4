"""The stored form of a hidden Markov model."""

import math
from importlib import import_module
from typing import Any, TypeAlias

import msgspec

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.distributions.base import Emission
from sepset.distributions.independent import Independent
from sepset.formats.stored import common
from sepset.formats.stored.common import Matrix, Number, Record, Vector, read_numbers, write_numbers
from sepset.models.hmm.effects import TransitionEffects
from sepset.models.hmm.model import HMM
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.results import Candidate, Selection


class EmissionRecord(Record, kw_only=True, tag_field="kind"):
    """Its keys are the arguments of the emission's class."""


class CategoricalRecord(EmissionRecord, tag="categorical"):
    table: Matrix
    symbols: list[Name] | None = None


class GaussianRecord(EmissionRecord, tag="gaussian"):
    means: list[Any]
    variances: Any = None
    covariances: list[Any] | None = None


class MixtureRecord(GaussianRecord, kw_only=True, tag="mixture"):
    weights: Matrix


class PoissonRecord(EmissionRecord, tag="poisson"):
    rates: list[Any]


class NegativeBinomialRecord(EmissionRecord, tag="negative-binomial"):
    means: list[Any]
    sizes: Any


class BernoulliRecord(EmissionRecord, tag="bernoulli"):
    probabilities: list[Any]


class StudentRecord(EmissionRecord, tag="student-t"):
    means: list[Any]
    scales: Any
    dof: Any


class GammaRecord(EmissionRecord, tag="gamma"):
    means: list[Any]
    shapes: Any
    zeros: Any = None


class VonMisesRecord(EmissionRecord, tag="von-mises"):
    means: list[Any]
    concentrations: Any


class RegressionRecord(EmissionRecord, tag="regression"):
    intercepts: Vector
    slopes: list[Any]
    variances: Any
    lags: int = 0
    covariates: list[int] | None = None


class IndependentRecord(EmissionRecord, tag="independent"):
    parts: list["AnyEmission"]
    columns: list[list[int]] | None = None


AnyEmission: TypeAlias = (
    CategoricalRecord
    | GaussianRecord
    | MixtureRecord
    | PoissonRecord
    | NegativeBinomialRecord
    | BernoulliRecord
    | StudentRecord
    | GammaRecord
    | VonMisesRecord
    | RegressionRecord
    | IndependentRecord
)
# By name, so that only the class that a file needs is imported.
_CLASSES: dict[Any, str] = {
    CategoricalRecord: "categorical.Categorical",
    GaussianRecord: "kinds.gaussian.Gaussian",
    MixtureRecord: "kinds.mixture.GaussianMixture",
    PoissonRecord: "kinds.poisson.Poisson",
    NegativeBinomialRecord: "kinds.negative_binomial.NegativeBinomial",
    BernoulliRecord: "kinds.bernoulli.Bernoulli",
    StudentRecord: "kinds.student_t.StudentT",
    GammaRecord: "kinds.gamma.Gamma",
    VonMisesRecord: "kinds.von_mises.VonMises",
    RegressionRecord: "kinds.regression.Regression",
}
_PACKAGE = "sepset.distributions."
_NOT_NUMBERS = ("symbols", "lags", "covariates")


class EffectsRecord(Record):
    slopes: list[Any]
    centre: Any = 0.0
    covariates: list[int] | None = None


class HMMRecord(Record, kw_only=True):
    states: list[Name] | None = None
    initial: Vector | dict[str, Number] | Name
    transitions: Matrix
    effects: EffectsRecord | None = None
    emissions: AnyEmission
    source: common.SourceRecord | None = None
    report: common.ReportRecord | None = None
    selection: list[dict[str, Number | int | bool]] | None = None


RECORD = HMMRecord


def write(model: HMM) -> HMMRecord:
    selection = None
    if model.selection is not None:  # JSON has no -inf, and TOML no None.
        rows = (vars(each).items() for each in model.selection.candidates)
        selection = [
            {key: "-inf" if value == -math.inf else value for key, value in row if value is not None} for row in rows
        ]
    known = {
        "source": common.write_source(model.source),
        "report": common.write_report(model.report),
        "selection": selection,
    }
    return msgspec.structs.replace(write_parameters(model.parameters), states=list(model.states), **known)


def write_parameters(parameters: Parameters) -> HMMRecord:
    effects = parameters.effects
    return HMMRecord(
        initial="stationary" if parameters.stationary else write_numbers(parameters.initial),
        transitions=write_numbers(parameters.transitions),
        effects=None
        if effects is None
        else EffectsRecord(effects.slopes.tolist(), effects.centre.tolist(), list(effects.covariates)),
        emissions=_write_emission(parameters.emissions),
    )


def read(record: HMMRecord) -> HMM:
    effects, selection = record.effects, None
    if record.selection:
        selection = Selection(
            msgspec.convert(record.selection, tuple[Candidate, ...], strict=False), len(record.transitions)
        )
        if all(each.states != selection.chosen for each in selection.candidates):
            raise InputError(f"`selection` has no entry for the model's own {selection.chosen} states")
    return HMM(
        common.read_law(record.initial),
        read_numbers(record.transitions, "transitions"),
        _read_emission(record.emissions),
        record.states,
        effects=None
        if effects is None
        else TransitionEffects(
            read_numbers(effects.slopes, "slopes"), read_numbers(effects.centre, "centre"), effects.covariates
        ),
        source=common.read_source(record.source),
        report=common.read_report(record.report),
        selection=selection,
    )


def _write_emission(emission: Emission) -> Any:
    if type(emission) is Independent:
        return IndependentRecord(
            [_write_emission(part) for part in emission.parts], [list(each) for each in emission.columns]
        )
    # By exact type: a subclass may behave differently, and would come back as its parent.
    for record, name in _CLASSES.items():
        if f"{type(emission).__module__}.{type(emission).__name__}" == _PACKAGE + name:
            given = emission.arguments().items()
            return record(**{key: value if key in _NOT_NUMBERS else write_numbers(value) for key, value in given})
    raise InputError(
        f"a {type(emission).__name__} emission cannot be saved: loading runs no code, so it could not be rebuilt"
    )


def _read_emission(record: AnyEmission) -> Emission:
    if isinstance(record, IndependentRecord):
        return Independent([_read_emission(part) for part in record.parts], record.columns)
    module, name = _CLASSES[type(record)].rsplit(".", 1)
    fields = ((each, getattr(record, each.name)) for each in msgspec.structs.fields(record))
    given = {each.name: value for each, value in fields if value is not None or each.required}
    arguments = {key: value if key in _NOT_NUMBERS else read_numbers(value, key) for key, value in given.items()}
    emission: Emission = getattr(import_module(_PACKAGE + module), name)(**arguments)
    return emission
