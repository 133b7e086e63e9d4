"""Sequences as the rows of a table."""

import numpy as np
import polars as pl

from sepset.core.frames import make_frame
from sepset.core.sequences import Sequences, Source


def sequence_names(sequences: Sequences) -> pl.DataFrame:
    """One column, with the name of each sequence. It is titled as the column that those names came from."""
    title = "sequence"
    if sequences.source is not None and len(sequences.source.by) == 1:
        title = str(sequences.source.by[0])
    frame: pl.DataFrame = make_frame({title: np.array(sequences.names, object)})
    return frame


def steps_table(sequences: Sequences, source: Source | None) -> pl.DataFrame:
    """A row for each step of sequences of single values, with the columns named as in a model's `source`."""
    title = "value"
    if source is not None and source.names_columns:
        title = str(source.columns[0])
    values = {title: sequences.steps}
    frame: pl.DataFrame = make_frame(sequences.index_columns(values, source) | values)
    return frame
