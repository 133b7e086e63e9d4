"""FASTA: each record is a line that starts with ">" and then lines of letters."""

import re

import numpy as np
import polars as pl

from sepset.core.errors import InputError
from sepset.core.names import counted, unused
from sepset.core.sequences import Sequences

_BASES = "ACGTU"
_UNKNOWN_BASES = "NRYKMSWBDHVX-."  # IUPAC's codes for a base that was not called, and gaps
_UNKNOWN_RESIDUES = "X-."


def is_fasta(text: str) -> bool:
    return re.match(r"\s*(;[^\n]*\n\s*)*>[^\n]*\n[\sA-Za-z*.\d-]*?[A-Za-z]", text[:100_000]) is not None


def read_fasta(text: str, notes: list[str]) -> Sequences:
    """One sequence of capital letters a record, named by its first word. An uncalled letter is a missing step."""
    names: dict[str, None] = {}
    letters: list[str] = []
    line = 0
    for index, record in enumerate(re.split(r"(?m)^[ \t]*>", text)):
        title, _, body = record.partition("\n")
        if index:
            body = re.sub(r"(?m)^;.*", "", body) if ";" in body else body
            if stray := re.search(r"[^A-Za-z*.\-\s\d]", body):
                number = line + 2 + body.count("\n", 0, stray.start())
                raise InputError(f"line {number}: {stray[0]!r} is not a letter of a sequence")
            letters.append(re.sub(r"[\s\d]+", "", body).upper())
            if not letters[-1]:
                raise InputError(f"line {line + 1}: the record {title.strip()!r} has no letters")
            names[unused((title.split() or [str(index)])[0], names)] = None
        line += record.count("\n")
    codes = np.frombuffer("".join(letters).encode(), np.uint8)
    counts = np.bincount(codes, minlength=128)
    nucleotides = counts[list(f"{_BASES}N-.".encode())].sum() >= 0.9 * len(codes)
    uncalled = [letter for letter in (_UNKNOWN_BASES if nucleotides else _UNKNOWN_RESIDUES) if counts[ord(letter)]]
    steps = codes.astype(np.uint32).view("<U1")
    if uncalled:
        total = sum(int(counts[ord(letter)]) for letter in uncalled)
        notes.append(f"{counted(total, 'uncalled letter')} ({' '.join(uncalled)}) read as missing")
        steps = np.array([None if chr(code) in uncalled else chr(code) for code in range(128)], object)[codes]
    return Sequences(steps, [len(each) for each in letters], names=list(names))


def as_frame(records: Sequences) -> pl.DataFrame:
    """One row a letter: its record, its position from 1, and the letter."""
    owner = np.repeat(np.arange(len(records)), records.lengths)
    steps = records.steps
    codes = steps if steps.dtype != object else np.where(np.equal(steps, np.array(None)), "", steps).astype("<U1")
    alphabet = pl.Series([None, *map(chr, range(1, 128))], dtype=pl.Categorical)
    return pl.DataFrame(
        {
            "record": pl.Series(records.names, dtype=pl.Categorical).gather(owner),
            "position": np.arange(1, len(owner) + 1) - records.offsets[owner],
            "letter": alphabet.gather(codes.view(np.uint32)),
        }
    )
