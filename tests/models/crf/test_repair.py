"""A label that breaks a scheme casts doubt only on its own sequence."""

from sepset import CRF, Sequences


def test_a_wrong_first_label_spares_the_sequence_before():
    x = Sequences([[["x"], ["y"], ["z"]]] * 4)
    y = Sequences([["B", "E", "S"]] * 3 + [["E", "B", "E"]])
    assert "1 of 12 steps have no label, and were summed over" in CRF.fit(x, y).report.notes
