"""The stored form of a Markov chain."""

from sepset.core.names import Name
from sepset.formats.stored import common
from sepset.formats.stored.common import Matrix, Number, Record, Vector
from sepset.formats.stored.matrices import SparseRecord, read_matrix, write_matrix
from sepset.models.chain.model import MarkovChain


class ChainRecord(Record, kw_only=True):
    """The arguments of `MarkovChain`. A file that is typed by hand needs only the transitions."""

    states: list[Name] | None = None
    initial: Vector | dict[str, Number] | Name | None = None
    transitions: Matrix | SparseRecord
    orientation: str = "rows"
    histories: list[list[Name]] | None = None
    counts: Matrix | SparseRecord | None = None
    source: common.SourceRecord | None = None
    report: common.ReportRecord | None = None


RECORD = ChainRecord


def write(model: MarkovChain) -> ChainRecord:
    """The record of a chain."""
    return ChainRecord(
        states=list(model.states),
        initial=None if model.initial is None else model.initial.tolist(),
        transitions=write_matrix(model.transitions),
        histories=None if model.histories is None else list(map(list, model.histories)),
        counts=None if model.counts is None else write_matrix(model.counts),
        source=common.write_source(model.source),
        report=common.write_report(model.report),
    )


def read(record: ChainRecord) -> MarkovChain:
    """The chain that a record holds."""
    transitions = read_matrix(record.transitions, "transitions")
    counts = None
    if record.counts is not None:
        counts = read_matrix(record.counts, "counts", most_states=transitions.shape[0])
    return MarkovChain(
        transitions,
        record.states,
        common.read_initial(record.initial),
        orientation=record.orientation,
        histories=record.histories,
        counts=counts,
        source=common.read_source(record.source),
        report=common.read_report(record.report),
    )
