from pathlib import Path

import polars as pl
from pytest import approx


def test_rank(sepset, examples):
    pages = examples / "four-pages.txt"
    assert "0.368151" in sepset("rank", pages, "--plot r.png -o r.csv").out
    assert pl.read_csv("r.csv")["node"].to_list() == [1, 3, 4, 2]
    assert sepset("rank", pages, "--damping 0 --personalize 2=3,4 --top 1 --json").json["rows"] == [
        {"rank": 1, "node": 2, "score": 0.75}
    ]
    sepset("rank", pages, "--personalize 9").refused("unknown node 9")
    Path("m.csv").write_text("0,0,1,1/2\n1/3,0,0,0\n1/3,1/2,0,1/2\n1/3,1/2,0,0\n")
    sepset("rank m.csv").refused("--orientation")
    assert sepset("rank m.csv --orientation columns --damping 1 --json").json["rows"][0]["score"] == approx(12 / 31)
