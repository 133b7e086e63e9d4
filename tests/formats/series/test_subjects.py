"""Tables of several subjects with no full key, which must not be joined into one sequence."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sepset as ss

SUBJECTS = 20


def panel(name, times):
    """Each subject's readings at the same times, one subject after another."""
    rng = np.random.default_rng(0)
    rows = SUBJECTS * len(times)
    return pd.DataFrame({name: np.tile(times, SUBJECTS), "level": rng.normal(20, 2, rows).round(2)})


def clicks():
    """Thirty visits to a shop, each of three to five pages."""
    rng = np.random.default_rng(0)
    rows = []
    for visit in range(30):
        pages = ["home", *rng.choice(["search", "item"], rng.integers(1, 4)), "exit"]
        rows += [(f"u{visit}", step, page) for step, page in enumerate(pages, 1)]
    return pd.DataFrame(rows, columns=["user", "step", "page"])


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("Time", [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 21]),
        ("day", range(10)),
        ("month", [0, 3, 6, 9, 12, 18]),
        ("visit", range(1, 5)),
        ("visit", range(1, 13)),
        ("Messung", range(1, 10)),
    ],
)
def test_times_that_start_again_for_each_subject(sepset, name, times):
    table = panel(name, times)
    table.to_csv("t.csv", index=False)
    sepset("fit hmm t.csv").refused(f"{name!r} repeats and goes back", "--by")
    assert sepset("fit hmm t.csv --order none --restarts 1").status == 0
    with pytest.raises(ss.InputError, match="If there are several sequences"):
        ss.HMM.fit(table)


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("hour", range(24)),
        ("hour", range(9, 18)),
        ("hour", [0, 3, 6, 9, 12, 15, 18, 21]),
        ("month", range(1, 13)),
        ("day", range(1, 8)),
        ("Stunde", range(24)),
    ],
)
def test_cycles_of_the_calendar_are_one_sequence(sepset, name, times):
    panel(name, times).to_csv("t.csv", index=False)
    assert sepset("fit hmm t.csv -c level --restarts 1").status == 0


def test_sorting_does_not_shuffle_visits_together(sepset):
    table = clicks()
    table[["step", "page"]].to_csv("t.csv", index=False)
    sepset("fit chain t.csv --order step").refused("'step' goes through the same times", "--by")
    table.assign(user=table["user"].str[-1]).to_csv("t.csv", index=False)  # Each user makes three visits.
    sepset("fit chain t.csv --by user --order step").refused("'step' goes through the same times")
    table.assign(step=table["step"] // 3).to_csv("t.csv", index=False)  # A coarse clock has ties of its own.
    assert sepset("fit chain t.csv --by user --order step").status == 0


def test_a_subject_named_in_its_first_row_only(sepset):
    table = clicks()
    table["user"] = table["user"].where(table["step"] == 1)
    table[["user", "page"]].to_csv("t.csv", index=False)
    sepset("fit chain t.csv").refused("'user'", "Fill it down")
    assert sepset("fit chain t.csv --by none").status == 0
    with pytest.raises(ss.InputError, match="Fill it down"):
        ss.HMM.fit(table[["user", "page"]])


@pytest.mark.parametrize("cells", ["", ",1.5"])
def test_blocks_between_empty_lines(sepset, cells):
    header = "page,cost\n" if cells else "page\n"
    blocks = ["".join(f"{page}{cells}\n" for page in pages) for _, pages in clicks().groupby("user")["page"]]
    Path("t.csv").write_text(header + "\n".join(blocks))
    sepset("fit chain t.csv").refused("30 blocks", "--keep-rows")
    assert sepset("fit chain t.csv --by none").status == 0
    assert sepset("fit chain t.csv --keep-rows").status == 0
    Path("t.csv").write_text(header + "".join(blocks).replace("\n", "\n\n"))
    assert sepset("fit chain t.csv").status == 0


@pytest.mark.parametrize("fit", [ss.HMM.fit, ss.MarkovChain.fit, ss.DynamicNet.fit])
@pytest.mark.parametrize("index", [["date"], ["firm", "date"], ["date", "firm"], ["firm"]])
def test_subjects_in_a_pandas_index(fit, index):
    table = panel("date", pd.date_range("2024-01-01", periods=10))
    table["firm"] = np.repeat(list("abcdefghijklmnopqrst"), 10)
    table["level"] = np.where(table["level"] > 20, "high", "low")
    with pytest.raises(ss.InputError, match="several sequences"):
        fit(table.set_index(index)["level"])
    fit(table.set_index(index)["level"].reset_index(drop=True))


def test_an_index_of_years_and_months_is_one_sequence():
    index = pd.MultiIndex.from_product([range(2000, 2000 + SUBJECTS), range(1, 13)], names=["year", "month"])
    ss.HMM.fit(panel("month", range(12))["level"].set_axis(index), restarts=1)


@pytest.mark.parametrize("lengths", [[60, 140], [100, 100]])
def test_hmmlearns_lengths_do_not_become_states(lengths):
    with pytest.raises(ss.InputError, match=r"Sequences\(x, lengths\)"):
        ss.HMM.fit(panel("day", range(10))[["level"]].to_numpy(), lengths)
