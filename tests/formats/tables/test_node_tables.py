"""A node's table, as a spreadsheet saves it."""

import pytest

import sepset as ss
from sepset.formats.tables.node_tables import read_node_table
from sepset.formats.tables.reading import Reading
from sepset.models.bayesnet.typed.heading import Heading

TABLE = "rain,no,yes\nno,0.9,0.1\nyes,0.25,0.75\n"


def read(path, text):
    path.write_text(text)
    return read_node_table(path, Reading(), "wet", Heading("wet", ["rain"], ["no", "yes"]), {"rain": ["no", "yes"]})


@pytest.mark.parametrize("above", ["Wet grass,,\n,,\n", "# Exported: 2022-07-15\n# Source: a survey\n"])
def test_what_stands_above_the_table_is_passed_over(above, tmp_path):
    assert read(tmp_path / "t.csv", above + TABLE).table.tolist() == [[0.9, 0.1], [0.25, 0.75]]


def test_a_row_for_no_state_is_still_refused(tmp_path):
    with pytest.raises(ss.InputError, match="maybe"):
        read(tmp_path / "t.csv", TABLE + "maybe,0.5,0.5\n")
