"""The stored form of an emission: an object with a `kind`, whose other keys are the arguments of that kind's class.

Each kind declares its keys in its own module, as `stored_keys`. A record type is made from them when a file first names
the kind, so loading imports no other.
"""

import inspect
from functools import cache
from typing import Any, TypeAlias, TypeVar

import msgspec

from sepset.core.errors import InputError
from sepset.core.names import choose, unknown
from sepset.distributions.base import Emission
from sepset.distributions.built_in import StoredNumbers
from sepset.distributions.independent import Independent
from sepset.distributions.kinds import kind_modules
from sepset.distributions.registry import kind_class, kind_of
from sepset.formats.stored.common import Matrix, Record, Vector, read_numbers, write_numbers

EmissionFields: TypeAlias = dict[str, Any]
_Struct = TypeVar("_Struct", bound=msgspec.Struct)

_PRODUCT = "independent"  # the `kind` of an emission that is made of others
_TYPE_OF_NUMBERS: dict[object, object] = {
    StoredNumbers.VECTOR: Vector,
    StoredNumbers.MATRIX: Matrix,
    StoredNumbers.ARRAY: list[Any],
    StoredNumbers.NUMBER_OR_ARRAY: Any,
}


class _ProductRecord(Record, kw_only=True):
    parts: list[EmissionFields]
    columns: list[list[int]] | None = None


class _KindRecord(msgspec.Struct):
    """The one key that is read before the kind is known."""

    kind: str


def write_emission(emission: Emission) -> EmissionFields:
    """An emission's keys and values. A subclass is refused: it may behave differently, and would load as its parent."""
    if type(emission) is Independent:
        parts = [write_emission(part) for part in emission.parts]
        return {"kind": _PRODUCT, "parts": parts, "columns": [list(columns) for columns in emission.columns]}

    kind = kind_of(emission)
    if kind is None:
        raise InputError(
            f"a {type(emission).__name__} emission cannot be saved: loading runs no code, so it could not be rebuilt"
        )
    stored_keys = kind_class(kind).stored_keys
    values = {}
    for key, value in emission.arguments().items():
        holds_numbers = isinstance(stored_keys[key], StoredNumbers)
        values[key] = write_numbers(value) if holds_numbers else value
    # The record puts the keys in their declared order, and leaves out those that are at their defaults.
    return {"kind": kind, **msgspec.to_builtins(_record_type(kind)(**values))}


def read_emission(fields: EmissionFields, path: str, top_keys: tuple[str, ...]) -> Emission:
    """The emission with these keys and values.

    For messages, `path` is where they stand in the file, and `top_keys` are the keys of the model that holds them.
    """
    kind = _converted(fields, _KindRecord, path).kind
    try:
        choose(kind, [*kind_modules(), _PRODUCT], "emission")
    except InputError as error:
        raise InputError(f"{error} - at `{path}.kind`") from None

    record_type = _ProductRecord if kind == _PRODUCT else _record_type(kind)
    values = {key: value for key, value in fields.items() if key != "kind"}
    _refuse_stray_keys(values, record_type.__struct_fields__, path, top_keys)
    record = _converted(values, record_type, path)

    if isinstance(record, _ProductRecord):
        parts = [read_emission(part, f"{path}.parts[{n}]", top_keys) for n, part in enumerate(record.parts)]
        return Independent(parts, record.columns)
    return kind_class(kind)(**_arguments(record, kind))


@cache
def _record_type(kind: str) -> type[msgspec.Struct]:
    """A record with a kind's stored keys. One may be left out where the constructor has a default for it."""
    emission_class = kind_class(kind)
    parameters = inspect.signature(emission_class).parameters
    fields: list[Any] = []
    for key, declared in emission_class.stored_keys.items():
        field_type: Any = _TYPE_OF_NUMBERS.get(declared, declared)
        default = parameters[key].default
        if default is inspect.Parameter.empty:
            fields.append((key, field_type))
        elif default is None and field_type is not Any:
            fields.append((key, field_type | None, None))
        else:
            fields.append((key, field_type, default))
    return msgspec.defstruct(f"{emission_class.__name__}Record", fields, bases=(Record,), kw_only=True)


def _arguments(record: msgspec.Struct, kind: str) -> dict[str, Any]:
    """The constructor's arguments, from a kind's record."""
    stored_keys = kind_class(kind).stored_keys
    arguments = {}
    for field in msgspec.structs.fields(record):
        value = getattr(record, field.name)
        if value is None and not field.required:
            continue
        holds_numbers = isinstance(stored_keys[field.name], StoredNumbers)
        arguments[field.name] = read_numbers(value, field.name) if holds_numbers else value
    return arguments


def _refuse_stray_keys(values: EmissionFields, keys: tuple[str, ...], path: str, top_keys: tuple[str, ...]) -> None:
    for key in values:
        if key in keys:
            continue
        if key in top_keys:  # In TOML, a key that is written under [emissions] falls into it.
            raise InputError(f"`{key}` belongs at the top of the file, above any [section]")
        raise InputError(f"{unknown(key, keys, 'key')} - at `{path}`")


def _converted(values: EmissionFields, record_type: type[_Struct], path: str) -> _Struct:
    """The values as a record. An error gives its place in the whole file, as if msgspec had checked it there."""
    try:
        return msgspec.convert(values, record_type)
    except msgspec.ValidationError as error:
        message, _, inner_path = str(error).partition(" - at `$")
        raise msgspec.ValidationError(f"{message} - at `$.{path}{inner_path.removesuffix('`')}`") from None
