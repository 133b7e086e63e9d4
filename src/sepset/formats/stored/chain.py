"""The stored form of a Markov chain."""

from typing import TYPE_CHECKING, Literal

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.stored import common
from sepset.formats.stored.common import Matrix, Number, Record, Vector
from sepset.formats.stored.matrices import SparseRecord, read_matrix, write_matrix
from sepset.models.chain.model import MarkovChain

if TYPE_CHECKING:
    from sepset.engines.walk import matrices

_ROUNDING = 1e-9


class ChainRecord(Record, kw_only=True):
    """The arguments of `MarkovChain`. A file that is typed by hand needs only the transitions."""

    states: list[Name] | None = None
    initial: Vector | dict[str, Number] | Name | None = None
    transitions: Matrix | SparseRecord
    orientation: str = "rows"
    shown_by: Literal["rows", "columns"] = "rows"  # how `explain` shows a matrix that is stored by rows
    histories: list[list[Name]] | None = None
    counts: Matrix | SparseRecord | None = None
    target: Vector | None = None  # With `proposal`, what a Metropolis-Hastings chain was built from.
    proposal: Matrix | SparseRecord | None = None
    source: common.SourceRecord | None = None
    report: common.ReportRecord | None = None


RECORD = ChainRecord


def write(model: MarkovChain) -> ChainRecord:
    """The record of a chain."""
    rule = model.metropolis_rule
    return ChainRecord(
        states=list(model.states),
        initial=None if model.initial is None else model.initial.tolist(),
        transitions=write_matrix(model.transitions),
        shown_by="columns" if model.orientation == "columns" else "rows",
        histories=None if model.histories is None else list(map(list, model.histories)),
        counts=None if model.counts is None else write_matrix(model.counts),
        target=None if rule is None else rule.weights.tolist(),
        proposal=None if rule is None else write_matrix(rule.proposal),
        source=common.write_source(model.source),
        report=common.write_report(model.report),
    )


def read(record: ChainRecord) -> MarkovChain:
    """The chain that a record holds."""
    transitions, orientation = _as_shown(read_matrix(record.transitions, "transitions"), record)
    counts = None
    if record.counts is not None:
        counts = read_matrix(record.counts, "counts", most_states=transitions.shape[0])
    chain = MarkovChain(
        transitions,
        record.states,
        common.read_initial(record.initial),
        orientation=orientation,
        histories=record.histories,
        counts=counts,
        source=common.read_source(record.source),
        report=common.read_report(record.report),
    )
    if record.target is None and record.proposal is None:
        return chain
    return _with_its_rule(chain, record)


def _as_shown(matrix: "matrices.Matrix", record: ChainRecord) -> tuple["matrices.Matrix", str]:
    """A stored matrix as its author gave it, and its orientation then."""
    if record.orientation == "rows" and record.shown_by == "columns":
        return matrix.T, "columns"
    return matrix, record.orientation


def _with_its_rule(chain: MarkovChain, record: ChainRecord) -> MarkovChain:
    """The Metropolis-Hastings chain of a record, which must be the one that its transitions give."""
    if record.target is None or record.proposal is None:
        raise InputError("a Metropolis-Hastings chain needs both its target and its proposal")
    target = common.read_numbers(record.target, "target")
    proposal, orientation = _as_shown(read_matrix(record.proposal, "proposal"), record)
    built = MarkovChain.metropolis(target, proposal, chain.states, chain.initial, orientation=orientation)
    if abs(built.structure.rows - chain.structure.rows).max() > _ROUNDING:
        raise InputError("the transitions are not those of the target and the proposal; to keep them, delete those two")
    return built
