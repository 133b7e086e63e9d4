"""Reading the sequences that a fitted model is asked about."""

from dataclasses import replace
from typing import Any

from sepset.core.sequences import Source
from sepset.distributions.categorical import Categorical
from sepset.formats.series.reader import read_series
from sepset.formats.series.selection import NAMES, NUMBERS, ColumnSelection, Series
from sepset.formats.tables.reader import Reading
from sepset.models.hmm.model import HMM


def read_for(model: Any, path: str, asked: ColumnSelection, reading: Reading) -> Series:
    """The data for a chain, an HMM or a classifier of HMMs, with each column read as the model needs."""
    series = read_series(path, wanted := selection(model, asked), reading)
    if series.data.columns is not None and wanted.source is not None and wanted.width != 1:
        series.data.columns = wanted.source.columns  # Other columns were chosen to stand for the model's.
    return series


def selection(model: Any, asked: ColumnSelection) -> ColumnSelection:
    if model.kind != "chain":
        return _for_hmm(model if model.kind == "hmm" else model.models[model.classes[0]], asked)
    symbols = set(model.symbols)
    return replace(
        asked, kinds=[NAMES], symbols=symbols, width=1, ties="keep", single=True, source=_source(model.source)
    )


def _for_hmm(model: HMM, asked: ColumnSelection) -> ColumnSelection:
    kinds, symbols = [NUMBERS] * len(wanted := (*model.columns, *model.covariates)), set()
    for part, columns in model.emissions.leaves(range(len(model.columns))):
        if isinstance(part, Categorical):
            kinds[int(columns[0])] = NAMES
            symbols |= set(part.symbols)
    known = [str(name).casefold() for name in wanted]
    if sorted(known) == sorted(name.casefold() for name in asked.columns):
        asked = replace(asked, columns=[str(name) for name in wanted])  # The model's order, not the option's.
    return replace(asked, kinds=kinds, symbols=symbols, width=len(kinds), source=_source(model.source))


def _source(source: Source | None) -> Source | None:
    return source if source is not None and source.names_columns else None
