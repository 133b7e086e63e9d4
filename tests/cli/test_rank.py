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


def test_a_first_link_between_numbered_names_counts(sepset):
    Path("links.txt").write_text("v1 v2\nv2 v3\nv3 v1\nv3 v4\nv4 v1\n")
    scores = {row["node"]: row["score"] for row in sepset("rank links.txt --json").json["rows"]}
    assert scores["v2"] == approx(0.281, abs=5e-4)


def test_a_declared_direction_holds_unless_it_is_overridden(sepset):
    text = "% sym unweighted\n% 4 4 4\n1 2\n1 3\n2 3\n3 4\n"
    undirected = sepset("rank - --json", stdin=text)
    assert undirected.json["rows"][0]["node"] == 3
    assert "undirected" in undirected.err
    assert sepset("rank - --directed --json", stdin=text).json["rows"][0]["node"] == 4


def test_a_matrix_market_file_may_be_by_columns(sepset):
    Path("m.mtx").write_text("%%MatrixMarket matrix coordinate real general\n3 3 3\n2 1 0.5\n3 1 0.5\n3 2 1\n")
    sepset("rank m.mtx").refused("transposed")
    best = sepset("rank m.mtx --orientation columns --json").json["rows"][0]
    assert (best["node"], best["score"]) == (3, approx(2109 / 4049))
