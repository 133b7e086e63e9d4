from pathlib import Path

from pytest import approx

LOG = """user,time,page,seconds
b,2024-03-01 10:00:09,cart,3
a,2024-03-01 10:00:01,visit,8
b,2024-03-01 10:00:00,visit,9
a,2024-03-01 10:00:09,cart,0
a,2024-03-01 10:00:09,buy,1
c,2024-03-02 09:00:00,visit,4
b,2024-03-01 10:01:00,buy,2
"""


def test_a_click_log_says_where_people_end(sepset):
    Path("log.csv").write_text(LOG)
    sepset("fit chain log.csv").refused("--by user")
    sepset("fit chain log.csv --by user").refused("--order time")
    assert "1 of 3 sequences stop outside" in sepset("fit chain log.csv --by user --order time").out
    fitted = sepset(
        "fit chain log.csv --by user --order time --absorbing buy --end left -o m.json --plot m.png --json"
    ).json
    visit = fitted["states"].index("visit")
    assert fitted["absorption"]["probabilities"][visit] == approx([2 / 3, 1 / 3])
    assert fitted["absorption"]["times_by_end"][visit] == approx([2, 1])
    assert sepset("show m.json --to cart --json").json["hitting_probabilities"][visit] == approx(2 / 3)
    assert sepset("score m.json log.csv --json").json["rows"][0]["log_likelihood"] == approx(-0.405465)
    assert [row["p_buy"] for row in sepset("forecast m.json log.csv -n 2 --json").json["rows"]] == approx(
        [1, 1, 1, 1, 0, 2 / 3]
    )
    sepset("sample m.json -n 4 --sequences 50 --seed 0 -o s.csv")
    assert len(sepset("score m.json s.csv --json").json["rows"]) == 50


def test_a_matrix_is_classified_in_words(sepset, examples):
    shown = sepset("show", examples / "weather.csv").out
    assert "It is ergodic" in shown and "It is reversible" in shown and "0.6667" in shown
    Path("t.csv").write_text("0.8,0.4\n0.2,0.6\n")
    sepset("show t.csv").refused("transposed", "orientation")
    assert sepset("show t.csv --orientation columns --json").json["stationary"] == [approx([2 / 3, 1 / 3])]
    assert "null recurrent" in sepset("show", examples / "walk.toml", "--plot w.svg").out
    ahead = sepset("forecast", examples / "weather.csv", "--start sun=1/2,rain=0.5 --plot f.png --json").json["rows"]
    assert (len(ahead), ahead[0]["p_sun"]) == (10, approx(0.6))


def test_logs_in_other_shapes(sepset):
    def counts(text, options=""):
        Path("d.csv").write_text(text)
        fitted = sepset("fit chain d.csv --json", options).json
        return fitted["states"], fitted["counts"]

    expected = ["a", "b c"], [[1, 2], [0, 0]]
    assert counts("path\na > a > b c\na -> b c\n") == expected
    assert counts("id,jan,feb,mar\n1,a,a,b c\n2,a,b c,\n", "--lines -c jan,feb,mar") == expected
    Path("d.csv").write_text("ts,page\n1700000300,buy\n1700000100,home\n1700000250,cart\n")
    sepset("fit chain d.csv").refused("--order ts")
    Path("d.csv").write_text("from,to,count\nsun,sun,8\nsun,rain,1\nsun,fog,1\n")
    assert sepset("show d.csv --to rain --json").json["times_given_hit"] == [None, 0, approx(5)]


def test_the_order_test_follows_the_end_state(sepset):
    paths = ["a > c > x"] * 90 + ["a > c"] * 10 + ["b > c > x"] * 10 + ["b > c"] * 90
    Path("d.csv").write_text("\n".join(["path", *paths]))
    # The table is 90, 10 over 10, 90, and each expected count is 50.
    assert sepset("fit chain d.csv --end left --json").json["order_test"]["statistic"] == approx(4 * 40**2 / 50)
