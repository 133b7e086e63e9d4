"""CRFsuite's data: on each line a label and then attributes, between tabs, and an empty line after each sequence.

An attribute may end in a colon and its value. A backslash escapes a colon or a backslash.
"""

import re

from sepset.core.errors import InputError

_ATTRIBUTE = re.compile(r"((?:[^:\\]|\\[:\\]?)*+)(?::(.*))?")


def _features(fields: list[str], line: int) -> dict[str, float]:
    found: dict[str, float] = {}
    for text in filter(None, fields):
        name, value = text, 1.0
        if (":" in text or "\\" in text) and (parts := _ATTRIBUTE.fullmatch(text)):
            try:
                name, value = re.sub(r"\\([:\\])", r"\1", parts[1]), 1.0 if parts[2] is None else float(parts[2])
            except ValueError:
                raise InputError(
                    f"line {line}: in {text!r}, what follows the colon is no number; write \\: for a colon"
                ) from None
        found[name] = found.get(name, 0.0) + value
    return found


def read(lines: list[str]) -> tuple[list[list[dict[str, float]]], list[list[str | None]], list[int]]:
    """Each sequence's features, its labels, and its first line. An empty label is unknown."""
    sequences: list[list[dict[str, float]]] = []
    labels: list[list[str | None]] = []
    starts, within = [], False
    for number, line in enumerate(lines, 1):
        if line.strip() and not within:
            sequences.append([])
            labels.append([])
            starts.append(number)
        if within := bool(line.strip()):
            label, *fields = line.split("\t")
            sequences[-1].append(_features(fields, number))
            labels[-1].append(label.strip() or None)
    return sequences, labels, starts
