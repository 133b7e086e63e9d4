"""Models are checked once, when they are built. This keeps them as they were checked."""

from collections.abc import ItemsView, Iterable, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import SupportsIndex, TypeAlias, TypeVar, cast

import numpy as np

from sepset.core.arrays import Array, frozen
from sepset.core.objects import is_sparse

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_State: TypeAlias = tuple[dict[str, object], list[Array]]  # the attributes, and the read-only arrays among them


class Immutable:
    """A base class whose instances let each attribute be set once."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"a {type(self).__name__} cannot be changed; build a new one")
        super().__setattr__(name, value)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, tuple[type], _State]:
        """NumPy's copies and pickles can be written to, so the state lists the arrays that must be frozen again."""
        attributes = cast("dict[str, object] | None", self.__getstate__()) or {}
        return _blank, (type(self),), (attributes, _read_only_arrays(attributes.values()))

    def __setstate__(self, state: _State) -> None:
        attributes, read_only = state
        vars(self).update(attributes)
        for array in read_only:
            frozen(array)


def _blank(kind: type) -> object:
    return object.__new__(kind)


def _read_only_arrays(values: Iterable[object]) -> list[Array]:
    """Those that are among the values, or that hold the entries of a sparse matrix there."""
    arrays = []
    for value in values:
        entries = getattr(value, "data", None) if is_sparse(value) else value
        if isinstance(entries, np.ndarray) and not entries.flags.writeable:
            arrays.append(entries)
    return arrays


class KeepsCaches:
    """A base class whose copies and pickles leave out the values of `cached_property`, which can be made again."""

    def __getstate__(self) -> dict[str, object]:
        kind = type(self)
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(kind, name, None), cached_property)
        }


class FrozenDict(Mapping[_Key, _Value]):
    """A dict that cannot be changed. Unlike a mapping proxy, it pickles."""

    def __init__(self, items: Iterable[tuple[_Key, _Value]]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: _Key) -> _Value:
        return self._items[key]

    def __iter__(self) -> Iterator[_Key]:
        return iter(self._items)

    def values(self) -> ValuesView[_Value]:
        return self._items.values()

    def items(self) -> ItemsView[_Key, _Value]:
        return self._items.items()

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)
