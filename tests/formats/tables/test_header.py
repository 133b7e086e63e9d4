"""Headers that lack a cell, and titles that look like them."""

import pytest

from sepset.formats.tables.reader import Reading, read_table


@pytest.mark.parametrize(
    "text",
    [
        '"x" "y"\n"1" 1.5 "a"\n"2" 2.5 "b"\n"3" 0.5 "a"\n',  # as R's write.table does by default
        "x y\n1 1.5 3\n2 2.5 4\n3 0.5 7\n",
        "x\ty\n1\t1.5\t3\n2\t2.5\t4\n3\t0.5\t7\n",
        "Flow report\nn x y\n1 1.5 3\n2 2.5 4\n3 0.5 7\n",
    ],
)
def test_numbered_rows_under_a_short_line(tmp_path, text):
    (tmp_path / "data.txt").write_text(text)
    table = read_table(tmp_path / "data.txt", Reading())
    assert table.numbers("x").tolist() == [1.5, 2.5, 0.5]
