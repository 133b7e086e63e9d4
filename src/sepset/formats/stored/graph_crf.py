"""The stored form of a CRF over graphs. Its weights are laid out as a linear chain's are."""

from sepset.formats.stored import crf
from sepset.formats.stored.common import Record
from sepset.models.crf.graph import GraphCRF
from sepset.models.crf.model import CRF


class GraphCRFRecord(Record, kw_only=True):
    directed: bool
    weights: crf.CRFRecord


RECORD = GraphCRFRecord


def write(model: GraphCRF) -> GraphCRFRecord:
    return GraphCRFRecord(
        directed=model.directed, weights=crf.write(CRF(model.labels, model.attributes, model._weights, model.report))
    )


def read(record: GraphCRFRecord) -> GraphCRF:
    inner = crf.read(record.weights)
    return GraphCRF(inner.labels, inner.attributes, inner._weights, record.directed, inner.report)
