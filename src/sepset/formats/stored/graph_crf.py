"""The stored form of a CRF over graphs. Its weights are laid out as a linear chain's are."""

from sepset.formats.stored import crf
from sepset.formats.stored.common import Record
from sepset.models.crf.graph import GraphCRF


class GraphCRFRecord(Record, kw_only=True):
    """A CRF over graphs."""

    directed: bool
    weights: crf.CRFRecord


RECORD = GraphCRFRecord


def write(model: GraphCRF) -> GraphCRFRecord:
    """The record of a graph CRF."""
    return GraphCRFRecord(directed=model.directed, weights=crf.write(model.chain))


def read(record: GraphCRFRecord) -> GraphCRF:
    """The graph CRF of a record."""
    chain = crf.read(record.weights)
    return GraphCRF(chain.labels, chain.attributes, chain.weights, record.directed, chain.report)
