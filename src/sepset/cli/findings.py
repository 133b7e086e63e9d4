"""Evidence and tables of cases, as the command line gives them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from sepset.cli import console, options
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.names import listed
from sepset.formats import files
from sepset.formats.networks.uai import load_evidence
from sepset.formats.tables.reader import Reading, read_table
from sepset.formats.tables.table import Table
from sepset.models.factored.model import FactorModel


def _pair(model: FactorModel, item: str) -> tuple[Any, str]:
    """Split at the equals sign that has a variable to its left, as a state may hold one too."""
    splits = [(item[: sign.start()].strip(), item[sign.end() :].strip()) for sign in re.finditer("=", item)]
    if not splits:
        raise InputError(f"{item!r} should be VARIABLE=STATE")
    name, value = next((each for each in splits if model.variables.find(each[0]) is not None), splits[0])
    return model.variables.names[model.variables.position(name)], value


def states(model: FactorModel, items: list[str] | None) -> dict[Any, Any]:
    found: dict[Any, Any] = {}
    for item in items or []:
        name, value = _pair(model, item)
        whole = model.variables.find_state(model.variables.position(name), value) is not None
        for name, value in [_pair(model, part) for part in ([item] if whole else options.split([item]))]:
            if found.setdefault(name, value) != value:
                raise InputError(f"{name!r} is given as both {found[name]!r} and {value!r}")
    return found


def known(model: FactorModel, given: options.Findings) -> dict[str, Any]:
    """The keyword arguments of a query."""
    likelihoods = {}
    for name, text in (_pair(model, item) for item in given.likelihood or []):
        try:
            likelihoods[name] = [float(word) for word in re.split("[,:]", text)]
        except ValueError:
            raise InputError(f"--likelihood takes a weight for each state, as in {name}=0.8,0.2") from None
    from_file = {} if given.evidence_file is None else load_evidence(given.evidence_file, model)
    return {
        "evidence": from_file | states(model, given.evidence),
        "likelihoods": likelihoods,
        "do": states(model, given.do) or None,
    }


@contextmanager
def cases(model: FactorModel, path: str, reading: Reading) -> Iterator[tuple[Table, pl.DataFrame]]:
    """A file's table, and its columns that name variables, with null for blanks. An error in a row gets its line."""
    with files.about(path):
        table = read_table(
            path, replace(reading, expected=[*map(str, model.variables.names), *model.variables.labels.values()])
        )
        columns = model.variables.match_columns(table.columns)
        if unused := [name for name in table.columns if name not in columns.values()]:
            table.notes.append(f"ignored the columns that name no variable: {listed(unused)}")
        console.remark(table.notes)
        try:
            yield table, pl.DataFrame([table.text(str(name), model.variables.states[v]) for v, name in columns.items()])
        except BadValue as error:
            kind = ImpossibleEvidence if isinstance(error, ImpossibleEvidence) else InputError
            raise kind(f"{table.place(error.step)}: {error.cause}") from None
