"""A model's names, with the tables that turn values into their codes and back in a microsecond or two."""

from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Ints
from sepset.core.names import Name
from sepset.core.objects import packed

_WIDEST_TABLE = 1 << 17  # Names that lie further apart are not looked up in an array. All common characters fit.
_LARGEST_KEY = 2**62
_MOST_FLOATS = 100_000  # Sorting more of them is quicker than looking each one up.


class _Table(NamedTuple):
    """The code of each whole number from `first` on. The two ends, and any number that is no name, have -1."""

    codes: Ints
    first: int

    def look_up(self, keys: Array) -> Ints | None:
        """The codes; None if any key is no name."""
        codes: Ints = self.codes.take(np.subtract(keys, self.first, dtype=np.int64), mode="clip")
        return None if np.count_nonzero(codes < 0) else codes


class Codebook:
    """`names.encode` and `names.decode` for names that are kept. Each table is made when it is first needed."""

    def __init__(self, kept: Sequence[Name], what: str) -> None:
        self.names = kept
        self._what = what

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.names, self._what)

    def encode(self, values: Array, skip_unknown: bool = False) -> Ints:
        """Each entry's index among the names; -1 where it is missing or, with `skip_unknown`, not among them."""
        codes = self._look_up(values)
        if codes is None:
            return names.encode(values, self.names, self._what, skip_unknown)
        return codes

    def decode(self, indices: Ints) -> Array:
        """The names at `indices`: an integer array if all names are integers, else an array of objects."""
        by_code = self._by_code
        return indices if by_code is None else by_code[indices]

    def _look_up(self, values: Array) -> Ints | None:
        """The codes, if each entry is None or just one of the names."""
        dtype = values.dtype
        if dtype.kind == "i" or (dtype.kind in "bu" and dtype.itemsize < 8):
            if self._by_number is not None:
                return self._by_number.look_up(values)
        elif dtype == "<U1" and self._by_character is not None:
            return self._by_character.look_up(values.view(np.uint32))
        if dtype.kind not in "OU" and (dtype.kind not in "iuf" or len(values) > _MOST_FLOATS):
            return None
        try:
            codes = itemgetter(None, None, *values.tolist())(self._by_value)  # With fewer keys it gives no tuple.
            return packed(codes, "q", np.int64)[2:]
        except (KeyError, TypeError):
            return None

    @cached_property
    def _by_value(self) -> dict[object, int]:
        by_value: dict[object, int] = {None: -1}
        by_value.update(names.name_index(self.names).items())
        by_value.pop("nan", None)  # Whether it is a name or a blank depends on the kind of array.
        return by_value

    @cached_property
    def _by_number(self) -> _Table | None:
        return _table({name: code for code, name in enumerate(self.names) if isinstance(name, int)})

    @cached_property
    def _by_character(self) -> _Table | None:
        spelt = {name: code for name, code in self._by_value.items() if isinstance(name, str)}
        return _table({ord(name): code for name, code in spelt.items() if len(name) == 1})

    @cached_property
    def _by_code(self) -> Array | None:
        """None if the names are their own codes."""
        codes = np.arange(len(self.names))
        decoded = names.decode(codes, self.names)
        return None if decoded is codes else decoded


def _table(codes: dict[int, int]) -> _Table | None:
    """None if the keys are too far apart."""
    if not codes:
        return None
    first = min(codes) - 1
    last = max(codes) + 1
    if last - first > _WIDEST_TABLE or max(-first, last) > _LARGEST_KEY:
        return None
    table = np.full(last - first + 1, -1, np.int64)
    table[np.fromiter(codes, np.int64) - first] = list(codes.values())
    return _Table(table, first)
