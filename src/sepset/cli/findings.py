"""Evidence and tables of cases, as the command line gives them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from sepset.cli import console, options
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import BadValue, ImpossibleEvidence, InputError
from sepset.core.frames import make_frame
from sepset.core.names import listed, skips_unknown
from sepset.formats import files
from sepset.formats.networks.uai import load_evidence
from sepset.formats.tables.reader import Reading, read_table
from sepset.formats.tables.table import FileTable
from sepset.formats.tables.writer import beside
from sepset.models.factored.model import FactorModel
from sepset.models.factored.variables import Variables


def _pair(model: FactorModel, item: str) -> tuple[Any, str]:
    """Split at the equals sign that has a variable to its left, as a state may hold one too."""
    splits = [(item[: sign.start()].strip(), item[sign.end() :].strip()) for sign in re.finditer("=", item)]
    if not splits:
        raise InputError(f"{item!r} should be VARIABLE=STATE")
    if re.search("[<>]$", splits[0][0]) and model.variables.find(splits[0][0]) is None:  # As in age>=42.
        splits.insert(0, (splits[0][0][:-1].strip(), f"{splits[0][0][-1]}={splits[0][1]}"))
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
def by_line(table: FileTable) -> Iterator[None]:
    """Give an error in a row its line."""
    try:
        yield
    except BadValue as error:
        kind = ImpossibleEvidence if isinstance(error, ImpossibleEvidence) else InputError
        raise kind(f"{table.place(error.step)}: {error.cause}") from None


@contextmanager
def cases(
    model: FactorModel, path: str, reading: Reading, weights: Any = None
) -> Iterator[tuple[FileTable, pl.DataFrame]]:
    """A file's table, and its columns that name variables or the `weights`, with null for blanks."""
    variables = model.variables
    with files.about(path):
        expected, missing = [*map(str, variables.names), *variables.labels.values()], [*map(str, variables.missing)]
        table = read_table(path, replace(reading, expected=expected, missing=reading.missing or missing or None))
        columns = variables.match_columns(table.columns)
        if weights is not None:
            weights = table.find(weights)
        elif getattr(model, "learned", None):
            from sepset.models.bayesnet.learning.fitting import remembered_weights

            weights = remembered_weights(model, table.columns)  # type: ignore[arg-type]
        found = [
            table.values(str(name), variables.states[v], _is_measured(variables, v)) for v, name in columns.items()
        ]
        found += [table.values(weights)] if weights in table.columns else []
        if unused := [name for name in table.columns if name not in (*columns.values(), weights)]:
            table.notes.append(f"ignored the columns that name no variable: {listed(unused)}")
        console.remark(table.notes)
        with by_line(table):
            yield table, pl.DataFrame(found)


def _is_measured(variables: Variables, v: int) -> bool:
    return variables.names[v] in variables.bins or all(isinstance(state, int) for state in variables.states[v])


def filled(model: Any, path: str, reading: Reading, unknown: str) -> pl.DataFrame:
    """A file's table as it was typed, with its blanks filled and their probabilities beside it."""
    from sepset.models.bayesnet.filling import fillings

    with cases(model, path, reading) as (table, values):
        frame, added, columns = table.frame, [], model.variables.match_columns(table.columns)
        for each in fillings(model, model.variables.encode(values, skips_unknown(unknown)), MAX_MEMORY):
            new = pl.Series(str(each.variable), make_frame({"new": each.values})["new"])
            if (column := columns.get(model.variables.position(each.variable))) is None:
                added.append(new)
            else:
                old = frame[str(column)]
                if not (old.dtype.is_numeric() and new.dtype.is_numeric()):
                    old, new = (
                        old.cast(pl.String),
                        _typed(new, table.marks.decimal)
                        + "%" * bool(old.cast(pl.String).str.contains(r"\d%$").any() and new.dtype.is_numeric()),
                    )
                frame = frame.with_columns(pl.when(pl.Series(each.blank)).then(new).otherwise(old).alias(old.name))
            added.append(pl.Series(f"p_{each.variable}", each.probabilities))
    return beside(frame, added)


def _typed(values: pl.Series, decimal: str | None) -> pl.Series:
    text = values.cast(pl.String)
    return (
        text.str.strip_suffix(".0").str.replace(".", decimal or ".", literal=True) if values.dtype.is_float() else text
    )


def predicted(name: Any, states: Any, laws: Any) -> list[pl.Series]:
    """Each row's likeliest state, and then each state's probability."""
    likeliest = pl.Series(f"predicted_{name}", list(map(str, states))).gather(laws.argmax(axis=1))
    return [likeliest, *(pl.Series(f"p_{name}_{state}", law) for state, law in zip(states, laws.T, strict=True))]
