"""CRFsuite's data: on each line a label and then attributes, between tabs, and an empty line after each sequence.

An attribute may end in a colon and its value. A backslash escapes a colon or a backslash.
"""

import re

from sepset.core.errors import InputError
from sepset.formats.text.contents import Corpus, CorpusTags

_ATTRIBUTE = re.compile(r"(?P<name>(?:[^:\\]|\\[:\\]?)*+)(?::(?P<value>.*))?")
_ESCAPE = re.compile(r"\\([:\\])")


def read(lines: list[str]) -> Corpus:
    """The sequences of a file, with a dict of features for each step. An empty label is unknown."""
    sequences: list[list[dict[str, float]]] = []
    labels: CorpusTags = []
    first_lines = []
    is_in_sequence = False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            is_in_sequence = False
            continue
        if not is_in_sequence:
            sequences.append([])
            labels.append([])
            first_lines.append(number)
            is_in_sequence = True
        label, *fields = line.split("\t")
        sequences[-1].append(_features(fields, number))
        labels[-1].append(label.strip() or None)
    return Corpus("crfsuite", sequences, labels, first_lines)


def _features(fields: list[str], line: int) -> dict[str, float]:
    """The attributes of one line. The values of one that is repeated add up."""
    features: dict[str, float] = {}
    for field in filter(None, fields):
        name = field
        value = 1.0
        if ":" in field or "\\" in field:
            name, value = _name_and_value(field, line)
        features[name] = features.get(name, 0.0) + value
    return features


def _name_and_value(field: str, line: int) -> tuple[str, float]:
    match = _ATTRIBUTE.fullmatch(field)
    if match is None:
        return field, 1.0
    name = _ESCAPE.sub(r"\1", match["name"])
    if match["value"] is None:
        return name, 1.0
    try:
        return name, float(match["value"])
    except ValueError:
        raise InputError(
            f"line {line}: in {field!r}, what follows the colon is no number; write \\: for a colon"
        ) from None
