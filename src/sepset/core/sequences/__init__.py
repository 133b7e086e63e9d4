"""Many sequences, held as one flat array, and the conversion to that from whatever a user gives a model.

`core.steps` joins lists of sequences, and `core.arranging` groups and sorts the rows of a table. `Sequences` holds the
result, and remembers where each step came from, so that results go back in the user's order and messages name the row.
"""

from sepset.core.sequences.container import Sequences
from sepset.core.sequences.conversion import (
    SEVERAL,
    SequenceData,
    as_given,
    as_sequences,
    has_nested_steps,
    on_those_that_count,
    refuse_nested,
    without_weightless,
)
from sepset.core.sequences.sentinels import refuse_sentinels
from sepset.core.sequences.source import Source, spacing_notes

__all__ = [
    "SEVERAL",
    "SequenceData",
    "Sequences",
    "Source",
    "as_given",
    "as_sequences",
    "has_nested_steps",
    "on_those_that_count",
    "refuse_nested",
    "refuse_sentinels",
    "spacing_notes",
    "without_weightless",
]
