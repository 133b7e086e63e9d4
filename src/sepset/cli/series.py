"""The files that the verbs of an HMM or a chain read."""

from dataclasses import replace
from typing import Any

import numpy as np

from sepset.cli import console
from sepset.core.errors import InputError
from sepset.core.frames import make_frame
from sepset.core.sequences import Sequences
from sepset.formats import files
from sepset.formats.series import for_model
from sepset.formats.series.selection import ColumnSelection, Series
from sepset.formats.tables.reader import Reading, read_table
from sepset.models.hmm.model import HMM


def read_for(model: Any, path: str, asked: ColumnSelection, reading: Reading) -> Series:
    console.remark((series := for_model.read_for(model, path, asked, reading)).notes)
    return series


def covariates(model: HMM, path: str | None, reading: Reading) -> Any:
    """A file of the covariates alone."""
    if path is None:
        return None
    if not model.covariates:
        raise InputError("the model has no covariates")
    with files.about(path):
        table = read_table(path, replace(reading, expected=list(map(str, model.covariates))))
        return {name: table.numbers(table.find(name)) for name in model.covariates}


def named(data: Sequences) -> Any:
    """A frame with a row for each sequence."""
    by = data.source.by if data.source else ()
    return make_frame({str(by[0]) if len(by) == 1 else "sequence": np.array(data.names, object)})
