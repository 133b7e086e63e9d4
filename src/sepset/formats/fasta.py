"""FASTA: each record is a line that starts with ">" and then lines of letters.

Spaces and digits among the letters are passed over, and so is a line that starts with ";".
"""

import re

import numpy as np
import polars as pl

from sepset.core.arrays import Array, Ints
from sepset.core.errors import InputError
from sepset.core.names import counted, unused
from sepset.core.sequences import Sequences

# IUPAC's codes.
_BASES = "ACGTUN"
_AMBIGUOUS_BASES = "RYKMSWBDHV"
_MASK_AND_GAPS = "X-."  # These tell nothing of the alphabet.
_UNCALLED_BASES = "N" + _AMBIGUOUS_BASES + _MASK_AND_GAPS
_UNCALLED_RESIDUES = "BZJ" + _MASK_AND_GAPS

_SURE_SHARE_OF_BASES = 0.9  # With this many, the file is of nucleotides whatever its other letters are.
# A third of a protein is letters that no nucleotide has, so under 1% of proteins go this long without one.
_LONGEST_PEPTIDE_IN_DOUBT = 11
_ASCII = 128  # characters

_OPENING = re.compile(r"\s*(;[^\n]*\n\s*)*>[^\n]*\n[\sA-Za-z*.\d-]*?[A-Za-z]")  # comments, a title and a letter
_OPENING_CHARACTERS = 100_000
_RECORD_START = re.compile(r"(?m)^[ \t]*>")
_COMMENT = re.compile(r"(?m)^;.*")
_STRAY_CHARACTER = re.compile(r"[^A-Za-z*.\-\s\d]")
_SPACES_AND_DIGITS = re.compile(r"[\s\d]+")
FORM = "FASTA"


def is_fasta(text: str) -> bool:
    """Whether `text` opens with a record."""
    return _OPENING.match(text[:_OPENING_CHARACTERS]) is not None


def read_fasta(text: str, notes: list[str]) -> Sequences:
    """One sequence of capital letters for each record, named by its first word.

    An uncalled letter is a missing step, and their count is added to `notes`.
    """
    records = _records(text)
    codes = np.frombuffer("".join(records.values()).encode(), np.uint8)
    counts = np.bincount(codes, minlength=_ASCII)
    uncalled = [letter for letter in _uncalled_letters(counts) if counts[ord(letter)]]
    steps: Array
    if uncalled:
        total = sum(int(counts[ord(letter)]) for letter in uncalled)
        notes.append(f"{counted(total, 'uncalled letter')} ({' '.join(uncalled)}) read as missing")
        step_of_code = [None if letter in uncalled else letter for letter in map(chr, range(_ASCII))]
        steps = np.array(step_of_code, object)[codes]
    else:
        steps = codes.astype(np.uint32).view("<U1")
    return Sequences(steps, [len(letters) for letters in records.values()], names=list(records))


def _records(text: str) -> dict[str, str]:
    """The letters of each record, by its name. One with no title goes by its number, from 1."""
    preamble, *records = _RECORD_START.split(text)
    letters_by_name: dict[str, str] = {}
    title_line = preamble.count("\n") + 1
    for number, record in enumerate(records, 1):
        title, _, body = record.partition("\n")
        letters = _letters(body, first_line=title_line + 1)
        if not letters:
            raise InputError(f"line {title_line}: the record {title.strip()!r} has no letters")
        words = title.split()
        name = words[0] if words else str(number)
        letters_by_name[unused(name, letters_by_name)] = letters
        title_line += record.count("\n")
    return letters_by_name


def _letters(body: str, first_line: int) -> str:
    if ";" in body:
        body = _COMMENT.sub("", body)
    stray = _STRAY_CHARACTER.search(body)
    if stray:
        line = first_line + body.count("\n", 0, stray.start())
        raise InputError(f"line {line}: {stray[0]!r} is not a letter of a sequence")
    return _SPACES_AND_DIGITS.sub("", body).upper()


def _uncalled_letters(counts: Ints) -> str:
    """The letters that stand for a missing step, given the count of each character."""
    return _UNCALLED_BASES if _are_nucleotides(counts) else _UNCALLED_RESIDUES


def _are_nucleotides(counts: Ints) -> bool:
    """Whether the letters are of DNA or RNA, and not of protein."""

    def count_of(letters: str) -> int:
        return sum(int(counts[ord(letter)]) for letter in letters)

    total = int(counts.sum()) - count_of(_MASK_AND_GAPS)
    bases = count_of(_BASES)
    if bases + count_of(_AMBIGUOUS_BASES) < total:
        return bases >= _SURE_SHARE_OF_BASES * total
    return total > _LONGEST_PEPTIDE_IN_DOUBT or 2 * bases >= total


def as_frame(records: Sequences) -> pl.DataFrame:
    """A row for each letter: its record, its position from 1, and the letter."""
    record_of_step = np.repeat(np.arange(len(records)), records.lengths)
    letters = records.steps
    if letters.dtype == object:
        is_missing = np.equal(letters, np.array(None))
        letters = np.where(is_missing, "", letters).astype("<U1")
    letter_of_code = pl.Series([None, *map(chr, range(1, _ASCII))], dtype=pl.Categorical)  # "" has the code 0.
    return pl.DataFrame(
        {
            "record": pl.Series(records.names, dtype=pl.Categorical).gather(record_of_step),
            "position": np.arange(1, len(record_of_step) + 1) - records.offsets[record_of_step],
            "letter": letter_of_code.gather(letters.view(np.uint32)),
        }
    )
