"""A network as a reader finds it, piece by piece, in any order."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError, TooLarge
from sepset.core.names import counted, listed, unknown
from sepset.models.bayesnet.cpt import CPT, MAX_CELLS, check_size
from sepset.models.bayesnet.model import BayesNet
from sepset.models.factored.variables import check_states


def numbers(text: str) -> Floats:
    """Numbers between spaces or commas."""
    words = text.replace(",", " ").split()
    try:
        return np.array(words, np.float64)
    except ValueError as error:
        raise InputError(f"{str(error).partition(': ')[2][:40]} is not a number") from None


def spell(values: Floats, separator: str = " ") -> str:
    """The shortest digits that read back to the same bits."""
    return separator.join(map(repr, values.reshape(-1).tolist()))


def refuse_kind(name: str, kind: str) -> InputError:
    return InputError(f"{name!r} is a {kind} node; sepset reads networks of discrete chance nodes only")


@contextmanager
def at(text: str, position: int) -> Iterator[None]:
    """Put the line in front of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"line {text.count(chr(10), 0, position) + 1}: {error}") from None


class Draft:
    def __init__(self) -> None:
        self.name: str | None = None
        self.states: dict[str, list[str]] = {}
        self.labels: dict[str, str] = {}
        self._tables: dict[str, CPT] = {}
        self._cells = 0

    def declare(self, name: str, states: Sequence[str]) -> None:
        if name in self.states:
            raise InputError(f"the variable {name!r} is declared twice")
        self.states[name] = list(map(str, check_states(name, states)))

    def shape(self, child: str, parents: Sequence[str]) -> tuple[int, ...]:
        """Of the child's table. One past the limits is refused here, before it is allocated."""
        for name in (child, *parents):
            if name not in self.states:
                raise InputError(unknown(name, list(self.states), "variable"))
        shape = tuple(len(self.states[name]) for name in (*parents, child))
        if self._cells + check_size(child, shape) > MAX_CELLS:
            raise TooLarge(f"with that of {child!r}, the tables would pass the limit of {MAX_CELLS:,} cells")
        return shape

    def shaped(self, child: str, parents: Sequence[str], values: Floats, child_first: bool = False) -> Floats:
        """Flat values as a table. The last parent changes faster than the others; the child fastest, or slowest."""
        shape = self.shape(child, parents)
        if values.size != np.prod(shape):
            raise InputError(
                f"the table of {child!r} has {counted(values.size, 'number')}, and needs {np.prod(shape):,}"
            )
        return np.moveaxis(values.reshape(shape[-1], *shape[:-1]), 0, -1) if child_first else values.reshape(shape)

    def define(self, child: str, parents: Sequence[str], table: Floats) -> None:
        if child in self._tables:
            raise InputError(f"{child!r} has two tables")
        above, self._cells = [self.states[parent] for parent in parents], self._cells + table.size
        self._tables[child] = CPT(
            child, self.states[child], table, parents, label=self.labels.get(child), parent_states=above
        )

    def network(self) -> BayesNet:
        if not self.states:
            raise InputError("the file declares no variable")
        if lacking := [name for name in self.states if name not in self._tables]:
            raise InputError(f"{lacking[0]!r} has no table; is the file cut short?")
        return BayesNet([self._tables[name] for name in self.states], name=self.name)


class Rows:
    """A table that is given a row at a time, perhaps with a default."""

    def __init__(self, draft: Draft, child: str, parents: Sequence[str]) -> None:
        self._draft, self._child, self._parents, self._shape = draft, child, parents, draft.shape(child, parents)
        self._indices = [{state: i for i, state in enumerate(draft.states[parent])} for parent in parents]
        self._rows: dict[tuple[int, ...], Floats] = {}
        self.default: Floats | None = None
        self.whole: Floats | None = None

    def checked(self, values: Floats) -> Floats:
        if len(values) != self._shape[-1]:
            raise InputError(
                f"a row of {self._child!r} has {counted(len(values), 'number')}, for {self._shape[-1]} states"
            )
        return values

    def add(self, states: Sequence[str], values: Floats) -> None:
        if len(states) != len(self._parents):
            raise InputError(f"a row of {self._child!r} must name a state for each of {listed(self._parents)}")
        try:
            key = tuple(map(dict.__getitem__, self._indices, states))
        except KeyError:
            parent, state = next(
                (p, s) for p, s, index in zip(self._parents, states, self._indices, strict=True) if s not in index
            )
            raise InputError(f"for {parent!r}, {unknown(state, self._draft.states[parent], 'state')}") from None
        if key in self._rows:
            raise InputError(f"{self._child!r} has two rows for ({', '.join(states)})")
        self._rows[key] = self.checked(values)

    def finish(self) -> None:
        keys = product(*map(range, self._shape[:-1])) if self.whole is None and self.default is None else iter(())
        if (absent := next((key for key in keys if key not in self._rows), None)) is not None:
            pairs = zip(self._parents, absent, strict=True)
            given = ", ".join(f"{parent}={self._draft.states[parent][i]}" for parent, i in pairs)
            raise InputError(f"{self._child!r} has no " + (f"row for {given}, and no default" if given else "table"))
        table = np.empty(self._shape)
        table[:] = self.whole if self.whole is not None else 0 if self.default is None else self.default
        for key, row in self._rows.items():
            table[key] = row
        self._draft.define(self._child, self._parents, table)
