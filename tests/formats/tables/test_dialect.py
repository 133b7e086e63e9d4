import pytest

from sepset.formats.tables.delimited import Delimited


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("a;b\n1,5;2,5\n3,5;4,25\n", ";"),
        ("1,5;2,5\n3,5;4,25\n0,5;1,75\n", ";"),
        ("14,9 %\t17,77 €\n65,5 %\t70,44 €\n", "\t"),
        ("name\tage\nSmith, John\t40\nLee, Ann\t31\nWu, Bo\t28\n", "\t"),
        ('id,tags\n1,"a;b"\n2,"a;b;c"\n3,"c;d"\n', ","),
        ('"x & y";"A|B"\n"x & y";"C|D"\n', ";"),
        ("film,year,genres\nUp,2009,Comedy|Family\nHeat,1995,Crime|Drama|Action\nBig,1988,Comedy\n", ","),
        ("who;share\nO'Neil;1,5\nD'Arcy;2,5\nLee;3,5\n", ";"),
    ],
)
def test_the_separator_among_several_that_occur(text, separator):
    assert Delimited.sniff(text, spaces=False).separator == separator


def test_rows_keep_their_lines_under_comments():
    text = Delimited.sniff("# made today\n\n# t,x\n1,4\n2,6\n", spaces=False)
    assert text.sample == [(3, ["t", "x"]), (4, ["1", "4"]), (5, ["2", "6"])]
