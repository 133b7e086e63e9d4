"""A table's rows on their way to counts, in one shard or many."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.checks import MAX_MEMORY
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame
from sepset.core.names import Name, counted
from sepset.core.shards import InMemory, Shards, Spread, TableRows, rows_of
from sepset.engines.factors.graph import FactorTables, Scopes
from sepset.models.bayesnet.learning import columns
from sepset.models.bayesnet.learning.cases import Cases, Counter
from sepset.models.bayesnet.learning.recipe import Recipe
from sepset.models.factored.variables import Variables


class _Weighed(NamedTuple):
    rows: TableRows
    frame: Frame
    weights: Floats


class Table:
    def __init__(self, table: Any) -> None:
        self._rows, self.names, self.height = rows_of(table)
        self.in_parts = isinstance(table, Spread)
        if not self.height:
            raise InputError("there is no data to learn from")

    def weigh(self, weights: Any) -> None:
        self._weighed = self._rows.map(_weighed, weights)
        if not self._weighed.sum(_total_weight):
            raise InputError("every weight is zero")

    def evidence_per_weight(self) -> float:
        return min(1.0, self._weighed.sum(_total_weight) / self._weighed.sum(_squared_weight))

    def variables(self, recipe: Recipe, notes: list[str]) -> tuple[Variables, dict[Name, columns.Numbers]]:
        chosen = columns.chosen_columns(list(self.names), recipe)
        parts = self._weighed.gather(_tallies, chosen, recipe.missing, self.in_parts)
        tallies = {name: columns.merged([part[d] for part in parts]) for d, name in enumerate(chosen)}
        try:
            return columns.make_variables(tallies, recipe, notes)
        except columns.BadCell as error:
            self._weighed.gather(_raise_at, *error.args)
            raise

    def require_in_memory(self) -> None:
        if self.in_parts:
            raise InputError(
                "a structure is searched for in memory. Give the edges; a sample of the rows can find them"
            )

    def columns_of(self, variables: Variables) -> dict[int, Name]:
        """The column of each variable that was made from one."""
        return {v: name for v, name in enumerate(variables.names) if name in self.names}

    def cases(self, variables: Variables, present: Mapping[int, Name], skip_unknown: bool) -> "Encoded":
        return Encoded(self._weighed.map(_cases, variables, present, skip_unknown))

    def raise_impossible(self, net: Any) -> None:
        self._weighed.gather(_raise_impossible, net)


class Encoded:
    def __init__(self, shards: Shards[Cases]) -> None:
        self._shards = shards
        self.filled = np.flatnonzero(shards.sum(_filled))
        cells, rows = shards.sum(_blanks, self.filled)
        blanks = f"{counted(round(cells), 'blank cell')} in {counted(round(rows), 'row')}"
        self.notes = [f"{blanks} were summed over; every row counts"] * bool(cells)

    def in_memory(self) -> Cases:
        assert isinstance(self._shards, InMemory)
        cases: Cases = self._shards.part
        return cases

    def sample(self, most: int) -> Cases:
        """Up to `most` kinds of row, each with all its weight; the same however the table is ordered or cut."""
        parts = self._shards.gather(Cases.sampled, most)
        codes = np.concatenate([part.codes for part in parts])
        return Cases.of(codes, np.concatenate([part.weights for part in parts])).sampled(most)

    def counter(self, scopes: Scopes) -> "Counters":
        return Counters(self._shards.map(Counter, scopes))


class Counters:
    def __init__(self, shards: Shards[Counter]) -> None:
        self._shards = shards
        self.direct, self.rows, self.partial = shards.sum(Counter.survey)

    def expect(self, tables: FactorTables) -> tuple[float, Floats]:
        return self._shards.sum(Counter.expect, tables)


def _weighed(rows: TableRows, weights: Any) -> _Weighed:
    with rows.explaining():
        return _Weighed(rows, frame := Frame(rows.table), columns.row_weights(frame, weights))


def _total_weight(shard: _Weighed) -> float:
    return float(shard.weights.sum())


def _squared_weight(shard: _Weighed) -> float:
    return float(shard.weights @ shard.weights)


def _tallies(shard: _Weighed, chosen: list[Name], marks: Sequence[Any], thin: bool) -> list[columns.Tally]:
    shard.frame.factorize_together(dict.fromkeys(chosen, ()))
    found = (columns.tally(shard.frame, name, shard.weights, marks) for name in chosen)
    return [each.thinned() if thin else each for each in found]


def _raise_at(shard: _Weighed, name: Name, value: Any, cause: str) -> None:
    values, which = shard.frame.factorized(name)
    if value in values:
        with shard.rows.explaining():
            raise BadValue(int(np.argmax(which == values.index(value))), f"in column {name!r}, {cause}")


def _cases(shard: _Weighed, variables: Variables, present: Mapping[int, Name], skip_unknown: bool) -> Cases:
    with shard.rows.explaining():
        return Cases.of(
            variables.encode_columns(shard.frame, present, (shard.weights == 0) | skip_unknown), shard.weights
        )


def _filled(cases: Cases) -> Any:
    return (cases.codes.max(axis=0, initial=-1) >= 0).astype(int)


def _blanks(cases: Cases, filled: Any) -> tuple[float, float]:
    blank = (cases.codes < 0)[:, filled]
    return float(cases.weights @ blank.sum(axis=1)), float(cases.weights @ blank.any(axis=1))


def _raise_impossible(shard: _Weighed, net: Any) -> None:
    logs = np.where(shard.weights > 0, net.log_likelihoods(shard.rows.table, unknown="missing"), 0)
    with shard.rows.explaining():
        net.require_possible(logs, net.variables.encode(shard.rows.table, True), MAX_MEMORY)
