"""A model as JSON or TOML text: a `format` number, a `kind`, and that kind's record."""

import re
import tomllib
from importlib import import_module
from typing import Any

import msgspec
import tomli_w

from sepset.core.errors import InputError
from sepset.core.names import choose, unknown
from sepset.formats.stored.common import FORMAT

KINDS = (
    "hmm",
    "hmm-classifier",
    "filter",
    "chain",
    "birth-death",
    "bayesnet",
    "mrf",
    "crf",
    "graph-crf",
    "tagger",
    "segmenter",
)
_ROWS_SPELT_OUT = 10_000
_TOO_DEEP = "the file is nested too deeply to be a model"
# tomllib's time and memory grow with the square of a key's parts. Deep brackets end in a RecursionError.
_DEEP_KEY = re.compile(r"""(?m)(?:^|[{,\[])(?:[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.){100}""")


def _schema(kind: str) -> Any:
    return import_module(f"{__package__}.{kind.replace('-', '_')}")


def parse(text: str, toml: bool) -> Any:
    """The model in a text. Nothing in it is run."""
    if toml and _DEEP_KEY.search(text):
        raise InputError(_TOO_DEEP)
    try:
        fields = tomllib.loads(text) if toml else msgspec.json.decode(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(f"this is not valid {'TOML' if toml else 'JSON'}: {_explained(str(error), text)}") from None
    if not isinstance(fields, dict) or "kind" not in fields:
        raise InputError(f"this is not a sepset model: it needs a `kind`, one of {', '.join(KINDS)}")
    if (version := fields.pop("format", 1)) != FORMAT:
        newer = "; it needs a newer sepset" if isinstance(version, int) and version > FORMAT else ""
        raise InputError(f"the file has format {version!r}, and this release reads format {FORMAT}{newer}")
    schema = _schema(choose(str(fields.pop("kind")).lower(), KINDS, "kind of model"))
    try:
        return schema.read(msgspec.convert(fields, schema.RECORD))
    except msgspec.ValidationError as error:
        raise InputError(_reworded(str(error), schema)) from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


def _reworded(message: str, schema: Any) -> str:
    if stray := re.match(r"Object contains unknown field `(.*?)`( - at .*)?$", message):
        records = (
            each for each in vars(schema).values() if isinstance(each, type) and issubclass(each, msgspec.Struct)
        )
        top = schema.RECORD
        if stray[2] and stray[1] in top.__struct_fields__:
            return f"`{stray[1]}` belongs at the top of the file, above any [section]"
        keys = [key for record in records if (record is top) != bool(stray[2]) for key in record.__struct_fields__]
        message = unknown(stray[1], list(dict.fromkeys(keys)), "key") + (stray[2] or "")
    message += '; write such names in quotes, as in "true"' * ("`int | str`, got `bool`" in message)
    return message.replace("`$.", "`").replace("Object missing required field", "missing key")


def _explained(message: str, text: str) -> str:
    """A parser's message, with a line number, and the likely slip on that line."""
    if byte := re.search(r"\(byte (\d+)\)", message):
        before = text.encode()[: int(byte[1])].count(b"\n")
        message = message.replace(byte[0], f"(at line {before + 1})").removeprefix("JSON is malformed: ")
    number = re.search(r"at line (\d+)", message)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    for pattern, advice in (
        (r"[“”‘’]", "use straight quotes"),  # noqa: RUF001
        (r"[\[,=:]\s*\d+\s*/\s*\d", 'put a fraction in quotes, as in "1/3"'),
        ("\xa0", "it has a no-break space; type a plain one"),
        (r"[\[,=:]\s*\.\d", "write 0.5, not .5"),
    ):
        if re.search(pattern, line):
            return f"{message}; {advice}"
    return message


def fields_of(model: Any) -> dict[str, Any]:
    record = _schema(model.kind).write(model)
    return {"format": FORMAT, "kind": model.kind, **msgspec.to_builtins(record)}


def render(model: Any, toml: bool) -> bytes:
    fields = fields_of(model)
    return tomli_w.dumps(fields).encode() if toml else _json(fields, b"") + b"\n"


def _json(value: Any, indent: bytes) -> bytes:
    """JSON with a line for each key and for each row of a matrix, which no formatter of whole files gives."""
    inner = indent + b"  "
    if isinstance(value, dict) and value:
        lines = [msgspec.json.encode(key) + b": " + _json(each, inner) for key, each in value.items()]
        return b"{\n" + inner + (b",\n" + inner).join(lines) + b"\n" + indent + b"}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list) and len(value) <= _ROWS_SPELT_OUT:
        return b"[\n" + inner + (b",\n" + inner).join(_json(each, inner) for each in value) + b"\n" + indent + b"]"
    return msgspec.json.format(msgspec.json.encode(value), indent=0)
