import pytest

import sepset as ss
from sepset.formats.matrix import read_chain
from sepset.formats.tables.reading import Reading


@pytest.mark.parametrize("heading", ["rate", "Rate (per year)", "transition_intensity"])
def test_a_table_of_rates_is_a_chain_in_continuous_time(tmp_path, heading):
    path = tmp_path / "rates.csv"
    path.write_text(f"from,to,{heading}\nup,down,0.1\ndown,up,2\n")
    chain = read_chain(path, None, Reading())
    assert dict(zip(chain.states, chain.mean_stays(), strict=True)) == {"up": 10, "down": 0.5}


@pytest.mark.parametrize("rows", ["a,a,0.8\na,b,0.1\nb,a,1\n", "a,b,0.4\na,c,0.6\nb,a,1\n"])
def test_rates_that_may_be_probabilities_are_refused(tmp_path, rows):
    path = tmp_path / "rates.csv"
    path.write_text("from,to,rate\n" + rows)
    with pytest.raises(ss.InputError, match="may be probabilities"):
        read_chain(path, None, Reading())


def test_a_negative_rate_is_refused_with_its_line(tmp_path):
    path = tmp_path / "rates.csv"
    path.write_text("from,to,rate\na,b,-0.1\nb,a,2\n")
    with pytest.raises(ss.InputError, match=r"line 2: .* cannot be negative$"):
        read_chain(path, None, Reading())


def test_a_column_of_remarks_is_passed_over(tmp_path):
    path = tmp_path / "rates.csv"
    path.write_text("from,to,rate,Remarks\nup,down,0.1,checked\ndown,up,2,\n")
    assert sorted(ss.load(path).mean_stays()) == [0.5, 10]
