"""The stored form of a hidden Markov model."""

from typing import Any, TypeAlias

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.stored import common
from sepset.formats.stored.common import Matrix, Record, Vector, read_numbers, write_numbers
from sepset.models.hmm.emissions.base import Emission
from sepset.models.hmm.emissions.categorical import Categorical
from sepset.models.hmm.emissions.gaussian import Gaussian
from sepset.models.hmm.emissions.independent import Independent
from sepset.models.hmm.emissions.poisson import Poisson
from sepset.models.hmm.model import HMM


class CategoricalRecord(Record, kw_only=True, tag_field="kind", tag="categorical"):
    symbols: list[Name] | None = None
    table: Matrix


class GaussianRecord(Record, kw_only=True, tag_field="kind", tag="gaussian"):
    means: list[Any]
    variances: Any = None
    covariances: list[Any] | None = None


class PoissonRecord(Record, kw_only=True, tag_field="kind", tag="poisson"):
    rates: list[Any]


PartRecord: TypeAlias = CategoricalRecord | GaussianRecord | PoissonRecord


class IndependentRecord(Record, kw_only=True, tag_field="kind", tag="independent"):
    columns: list[list[int]] | None = None
    parts: list["PartRecord | IndependentRecord"]


class ModelRecord(Record, kw_only=True):
    states: list[Name] | None = None
    initial: Vector
    transitions: Matrix
    emissions: PartRecord | IndependentRecord
    source: common.SourceRecord | None = None
    report: common.ReportRecord | None = None


def write(model: HMM) -> ModelRecord:
    return ModelRecord(
        states=list(model.states),
        initial=write_numbers(model.initial),
        transitions=write_numbers(model.transitions),
        emissions=_write_emission(model.emissions),
        source=common.write_source(model.source),
        report=common.write_report(model.report),
    )


def read(record: ModelRecord) -> HMM:
    return HMM(
        read_numbers(record.initial, "initial"),
        read_numbers(record.transitions, "transitions"),
        _read_emission(record.emissions),
        record.states,
        source=common.read_source(record.source),
        report=common.read_report(record.report),
    )


def _write_emission(emission: Emission) -> PartRecord | IndependentRecord:
    # By exact type: a subclass may behave differently, and would come back as its parent.
    if type(emission) is Categorical:
        return CategoricalRecord(symbols=list(emission.symbols), table=write_numbers(emission.table))
    if type(emission) is Gaussian:
        spread = "variances" if emission.covariance == "diagonal" else "covariances"
        return GaussianRecord(means=write_numbers(emission.means), **{spread: write_numbers(getattr(emission, spread))})
    if type(emission) is Poisson:
        return PoissonRecord(rates=write_numbers(emission.rates))
    if type(emission) is Independent:
        parts = [_write_emission(part) for part in emission.parts]
        return IndependentRecord(columns=[list(each) for each in emission.columns], parts=parts)
    raise InputError(
        f"a {type(emission).__name__} emission cannot be saved: loading runs no code, so it could not be rebuilt"
    )


def _read_emission(record: PartRecord | IndependentRecord) -> Emission:
    match record:
        case CategoricalRecord():
            return Categorical(read_numbers(record.table, "table"), record.symbols)
        case GaussianRecord():
            given = {"variances": record.variances, "covariances": record.covariances}
            spreads = {name: read_numbers(value, name) for name, value in given.items() if value is not None}
            return Gaussian(read_numbers(record.means, "means"), **spreads)
        case PoissonRecord():
            return Poisson(read_numbers(record.rates, "rates"))
    return Independent([_read_emission(part) for part in record.parts], record.columns)
