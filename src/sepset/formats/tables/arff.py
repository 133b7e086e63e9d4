"""Weka's ARFF, cut into words as Weka's own `ArffLoader` cuts it.

    @relation weather
    @attribute outlook {sunny, 'light rain'}
    @attribute degrees numeric  % a comment
    @data
    sunny, 21.5
    {0 'light rain', 1 ?}

Commas and white space both part words. A row in braces is sparse: it has pairs of position and value, and any other
attribute is 0 or its first value. A bare ? is a blank. `integer` and `real` both mean `numeric`, and whatever follows
a type is passed over. A nominal attribute keeps the values that it declares, seen or not.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.core.arrays import Bools, Ints, offsets_of
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.formats.tables.limits import check_shape
from sepset.formats.tables.table import FileTable

_OPENING = re.compile(r"(?i)(?:[ \t]*+(?:%[^\n]*+)?\n)*+[ \t]*@relation\s")  # comments, and then the first keyword
_DATA = re.compile(r"(?im)^[ \t]*@data(?![^\s%,])")

# Python and Polars both read these patterns.
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WORD = rf"""{_QUOTED}|%.*|[{{}}'"]|[^\x00-\x20,%{{}}'"]+"""  # or a comment, a brace, or a quote that is not closed
_QUOTES = ("'", '"')
_BRACES = ("{", "}")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROL_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_BLANK = "?"

_NUMERIC_TYPES = ("numeric", "real", "integer")
# The fields of Java's SimpleDateFormat, and how `strptime` has them.
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%3f",
    "a": "%p",
    "EEE": "%a",
}
_DATE_PART = re.compile(r"'(?P<literal>[^']*)'|(?P<field>(?P<letter>[A-Za-z])(?P=letter)*)")


class _Attribute(NamedTuple):
    """What the header says of a column."""

    name: str
    type: str  # "numeric", "nominal", "string" or "date"
    values: Sequence[str] = ()  # of a nominal one
    date_format: str | None = None

    @property
    def left_out(self) -> str | None:
        """Its value in a sparse row that does not give it."""
        if self.type == "numeric":
            return "0"
        return self.values[0] if self.values else None


class _Rows(NamedTuple):
    """The words of all the rows, end to end and as they were typed."""

    words: pl.Series
    starts: Ints  # (rows,): the place of each row's first word
    stops: Ints  # (rows,): the place after its last
    lines: Ints  # (rows,)

    def refuse(self, is_wrong: Bools, cause: str) -> None:
        """Stop at the first row that is wrong, if there is one."""
        if is_wrong.any():
            raise InputError(f"line {self.lines[is_wrong.argmax()]}: {cause}")

    def has_at(self, places: Ints, word: str) -> Bools:
        """Whether each row has `word` at its one of `places`."""
        is_inside = places >= self.starts
        found = self.words.gather(np.where(is_inside, places, 0)) == word
        return np.asarray(is_inside & found.to_numpy())


def is_arff(text: str) -> bool:
    """Whether the first thing in `text`, after any comments, is @relation."""
    return _OPENING.match(text) is not None


def read(text: str, missing: Sequence[str] | None) -> FileTable:
    """The table in an ARFF file. `missing` holds the user's own marks for a blank, if any."""
    data = _DATA.search(text)
    if data is None:
        raise InputError("this ARFF file has no @data line; is it cut short?")
    header = text[: data.start()].split("\n")
    attributes = _read_header(header)
    rows = _without_weights(_cut_rows(text[data.end() :], first_line=len(header)))
    check_shape(len(rows.lines), len(attributes))  # A sparse row is short, however wide the table.
    columns = [
        _typed(attribute, cells, rows.lines, missing or ())
        for attribute, cells in zip(attributes, _cells_by_column(rows, attributes), strict=True)
    ]
    return FileTable(pl.DataFrame(columns), lines=rows.lines, missing=missing)


# The header


def _read_header(lines: list[str]) -> list[_Attribute]:
    attributes: dict[str, _Attribute] = {}
    for number, line in enumerate(lines, 1):
        words = [word for word in re.findall(_WORD, line) if not word.startswith("%")]
        if not words or words[0].lower() == "@relation":
            continue
        try:
            attribute = _attribute(words)
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
        if attribute.name in attributes:
            raise InputError(f"line {number}: the attribute {attribute.name!r} is declared twice")
        attributes[attribute.name] = attribute
    if not attributes:
        raise InputError("this ARFF file declares no attribute")
    return list(attributes.values())


def _attribute(words: list[str]) -> _Attribute:
    if words[0].lower() != "@attribute" or len(words) < 3:
        raise InputError(f"expected @attribute with a name and a type, but found {' '.join(words)[:40]!r}")
    name, declared, *rest = map(_unquoted, words[1:])
    if declared == "{":
        if "}" not in words or any(quote in words for quote in _QUOTES):
            raise InputError(f"the values of {name!r} lack a closing quote or brace")
        values = map(_unquoted, words[3 : words.index("}")])
        return _Attribute(name, "nominal", values=list(dict.fromkeys(values)))

    type_name, _, _ = declared.lower().partition("[")  # A range may follow, as in integer[0,9].
    if type_name in _NUMERIC_TYPES:
        return _Attribute(name, "numeric")
    if type_name == "string":
        return _Attribute(name, "string")
    if type_name == "date":
        return _Attribute(name, "date", date_format=rest[0] if rest else None)
    if type_name == "relational":
        raise InputError(f"{name!r} holds a table in each cell; flatten it, with Weka's MultiInstanceToPropositional")
    raise InputError(f"{name!r} has the type {declared[:40]!r}; it must be numeric, string, date, or values in braces")


def _unquoted(word: str) -> str:
    if len(word) < 2 or not word.startswith(_QUOTES):
        return word
    return _ESCAPE.sub(_unescaped, word[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    escaped = escape[1]
    if "0" <= escaped[0] <= "7":
        return chr(int(escaped, 8))
    return _CONTROL_CHARACTERS.get(escaped, escaped)


# The rows


def _cut_rows(text: str, first_line: int) -> _Rows:
    words_by_line = pl.Series(text.split("\n")).str.extract_all(_WORD)
    if "%" in text:
        words_by_line = words_by_line.list.filter(~pl.element().str.starts_with("%"))
    counts = words_by_line.list.len().to_numpy().astype(np.int64)
    filled = np.flatnonzero(counts)
    if not len(filled):
        raise InputError("the table has no rows")
    words = words_by_line.gather(filled).explode()
    offsets = offsets_of(counts[filled])
    rows = _Rows(words, offsets[:-1], offsets[1:], filled + first_line)
    has_open_quote = np.logical_or.reduceat(words.is_in(_QUOTES).to_numpy(), rows.starts)
    rows.refuse(has_open_quote, "a quote is not closed")
    return rows


def _without_weights(rows: _Rows) -> _Rows:
    """A row may end in its weight, such as {2}. Any but 1 is refused, since a table has no place for it."""
    is_weighted = rows.has_at(rows.stops - 3, "{") & rows.has_at(rows.stops - 1, "}")
    weights = rows.words.gather(rows.stops[is_weighted] - 2).cast(pl.Float64, strict=False).to_numpy()
    if (weights != 1).any():
        line = rows.lines[is_weighted][np.argmax(weights != 1)]
        raise InputError(f"line {line} gives its row a weight; make that an attribute, and name it with --weights")
    return rows._replace(stops=rows.stops - 3 * is_weighted)


def _cells_by_column(rows: _Rows, attributes: list[_Attribute]) -> Iterator[pl.Series]:
    """The text of each attribute in every row, with null for a blank."""
    width = len(attributes)
    is_sparse = rows.has_at(rows.starts, "{")
    is_misfit = ~is_sparse & (rows.stops - rows.starts != width)
    rows.refuse(is_misfit, f"the row must have {counted(width, 'value')}; write ? for a blank, and quote any space")
    given_rows, given_columns, given_places = _sparse_entries(rows, is_sparse, width)
    bounds = np.searchsorted(given_columns, np.arange(width + 1))

    left_out = pl.Series([attribute.left_out for attribute in attributes], dtype=pl.String)
    cells = pl.concat([_as_cells(rows.words), left_out], rechunk=True)
    for column in range(width):
        places = np.where(is_sparse, len(rows.words) + column, rows.starts + column)
        given = slice(bounds[column], bounds[column + 1])
        places[given_rows[given]] = given_places[given]
        yield cells.gather(places)


def _sparse_entries(rows: _Rows, is_sparse: Bools, width: int) -> tuple[Ints, Ints, Ints]:
    """The row, the column and the place among the words of each value in a sparse row, sorted by column."""
    inner_words = rows.stops - rows.starts - len(_BRACES)
    is_well_formed = rows.has_at(rows.stops - 1, "}") & (inner_words % 2 == 0)
    rows.refuse(is_sparse & ~is_well_formed, "a sparse row must be pairs of position and value, in braces")

    pair_counts = np.where(is_sparse, inner_words // 2, 0)
    row_of_pair = np.repeat(np.arange(len(pair_counts)), pair_counts)
    pair_in_row = np.arange(len(row_of_pair)) - offsets_of(pair_counts)[row_of_pair]
    position_places = rows.starts[row_of_pair] + 1 + 2 * pair_in_row
    columns = rows.words.gather(position_places).cast(pl.Int64, strict=False).fill_null(-1).to_numpy()

    is_out_of_order = (pair_in_row > 0) & (columns <= np.roll(columns, 1))
    is_wrong = is_out_of_order | (columns < 0) | (columns >= width)
    has_wrong_pair = np.bincount(row_of_pair[is_wrong], minlength=len(pair_counts)) > 0
    rows.refuse(has_wrong_pair, f"the positions in a sparse row must rise, and be from 0 to {width - 1}")
    by_column = np.argsort(columns, kind="stable")
    return row_of_pair[by_column], columns[by_column], position_places[by_column] + 1


def _as_cells(words: pl.Series) -> pl.Series:
    """Words without their quotes, and with null for a blank. A ? in quotes is a value."""
    quoted = words.filter(words.str.contains("^['\"]")).unique().to_list()
    return words.replace([_BLANK, *quoted], [None, *map(_unquoted, quoted)])


# The columns


def _typed(attribute: _Attribute, cells: pl.Series, lines: Ints, missing: Sequence[str]) -> pl.Series:
    """One attribute's cells, as its type has them."""
    cells = cells.alias(attribute.name)
    if attribute.type == "string":
        return cells
    if attribute.type == "date":
        return _as_iso_dates(cells, attribute.date_format)

    if missing:
        cells = cells.replace(dict.fromkeys(missing))
    if attribute.type == "nominal":
        typed = cells.cast(pl.Enum([value for value in attribute.values if value not in missing]), strict=False)
        wanted = "one of its declared values"
    else:
        typed = cells.cast(pl.Int64, strict=False)
        if typed.null_count() > cells.null_count():
            typed = cells.cast(pl.Float64, strict=False)
        wanted = "a number"
    if typed.null_count() > cells.null_count():
        row = (typed.is_null() & cells.is_not_null()).arg_true()[0]
        raise InputError(f"line {lines[row]}, column {attribute.name!r}: {cells[row][:40]!r} is not {wanted}")
    return typed


def _as_iso_dates(cells: pl.Series, java_format: str | None) -> pl.Series:
    """Dates with the year first, so that the declared order of day and month holds. Failing that, as typed."""
    if java_format is None or java_format.startswith("yyyy-MM"):
        return cells
    try:
        pattern = _DATE_PART.sub(_as_strptime, java_format)
        moments = cells.str.to_datetime(pattern)
    except (KeyError, pl.exceptions.PolarsError):
        return cells
    has_clock = "%M" in pattern
    return moments.dt.to_string("%Y-%m-%d %H:%M:%S%.f" if has_clock else "%Y-%m-%d")


def _as_strptime(part: re.Match[str]) -> str:
    return _DATE_FIELDS[part["field"]] if part["field"] else part["literal"]
