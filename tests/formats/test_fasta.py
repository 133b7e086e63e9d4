"""Telling nucleotides from protein, by IUPAC's codes."""

import pytest

from sepset.formats import fasta


@pytest.mark.parametrize(
    ("letters", "steps"),
    [
        ("ACGTNNRYACGT", "ACGT????ACGT"),
        ("acgurykmswbdhvn", "ACGU???????????"),
        ("ACRY", "AC??"),
        ("MKV", "MKV"),
        ("MKNRYLEXBZ*", "MKNRYLE???*"),
        ("MNE" + "-" * 40, "MNE" + "?" * 40),
    ],
)
def test_uncalled_letters_are_missing(letters, steps):
    records = fasta.read_fasta(f">p\n{letters}\n", [])
    assert "".join(step or "?" for step in records.steps.tolist()) == steps
