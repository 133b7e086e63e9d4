"""The features and the labels that a user gives a CRF to learn from, or to be judged on."""

from sepset.core.errors import InputError
from sepset.core.sequences import SequenceData, as_sequences
from sepset.core.shards import PartitionedTable, ShardedSequences
from sepset.models.crf import template_training
from sepset.models.crf.examples import HeldOutRows
from sepset.models.crf.features import AttributeIndex
from sepset.models.crf.forms import FeatureForm
from sepset.models.crf.sentences import gather_labels
from sepset.models.crf.template import Template


def with_labels(x: SequenceData, y: SequenceData | None, form: FeatureForm) -> tuple[SequenceData, SequenceData | None]:
    """`x` and `y`, gathered if they are lists of sentences. A template's rows may hold their own labels."""
    x = form.gather(x)
    if y is not None:
        return x, gather_labels(x, y)
    if not isinstance(form, Template):
        return x, None
    data = as_sequences(x)
    return data, template_training.last_column(form, data)


def training_data(x: SequenceData | PartitionedTable, y: SequenceData | None, form: FeatureForm) -> ShardedSequences:
    """`x` with its labels, which it must have."""
    if not isinstance(x, PartitionedTable):
        x, y = with_labels(x, y, form)
    data = ShardedSequences.of(x, y)
    if not data.labelled:
        raise InputError("a CRF is trained on labels; give `y`, or name their column in a Partitioned table")
    return data


def held_out_rows(
    held_out: tuple[SequenceData, SequenceData | None] | None, form: FeatureForm, index: AttributeIndex
) -> HeldOutRows | None:
    """Any held-out set, with those of its attributes that `index` has."""
    if held_out is None:
        return None
    advice = "held_out is a pair (x, y) of features and labels"
    if isinstance(form, Template):
        advice += ", or (x, None) if the labels are the last column of x"
    if not isinstance(held_out, tuple | list) or len(held_out) != 2:
        raise InputError(advice)
    x, y = with_labels(*held_out, form)
    if y is None:
        raise InputError(advice)
    sequences = as_sequences(x)
    return HeldOutRows(form.encode(sequences, index, grow=False), sequences, y)
