"""The stored form of a CRF over graphs. Its weights are laid out as a linear chain's are."""

from sepset.formats.stored import crf
from sepset.formats.stored.common import Record
from sepset.models.crf.graph import GraphCRF
from sepset.models.crf.model import CRF


class ModelRecord(Record, kw_only=True):
    directed: bool
    weights: crf.ModelRecord


def write(model: GraphCRF) -> ModelRecord:
    return ModelRecord(
        directed=model.directed, weights=crf.write(CRF(model.labels, model.attributes, model._weights, model.report))
    )


def read(record: ModelRecord) -> GraphCRF:
    inner = crf.read(record.weights)
    return GraphCRF(inner.labels, inner.attributes, inner._weights, record.directed, inner.report)
