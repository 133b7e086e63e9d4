import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from pytest import approx
from scipy import sparse

import sepset as ss


def test_the_nile_changes_in_1899(sepset, examples):
    fit = sepset("fit hmm", examples / "nile.csv", "--states low,high -o m.json --plot m.png")
    assert "'volume' as Gaussian" in fit.out
    assert "'year' (times)" in fit.err
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    stays = sepset("decode m.json", examples / "nile.csv", "--segments").out
    assert stays.split() == ["start,end,state,steps", "1871,1898,high,28", "1899,1970,low,72"]
    shown = sepset("show m.json --json --plot m.svg").json
    assert shown["emissions"]["means"] == approx([850, 1097], abs=1)
    assert sepset("score m.json", examples / "nile.csv", "--json").json["log_likelihood"] == approx(
        shown["report"]["log_likelihood"]
    )


def test_the_geyser_has_three_regimes(sepset, public):
    data = public("series/geyser.csv")
    fitted = sepset("fit hmm", data, "--columns waiting --states 3 -o g.json --plot g.png --json").json
    assert fitted["emissions"]["means"] == approx([55.30, 75.30, 84.93], abs=0.1)
    assert sepset("decode g.json", data, "-o out.parquet").status == 0
    assert pl.read_parquet("out.parquet").columns == ["rownames", "waiting", "duration", "state", "p_0", "p_1", "p_2"]


def test_a_shuffled_table_decodes_in_its_own_row_order(sepset, examples):
    sepset("sample", examples / "boxes.toml", "-n 60 --sequences 5 --seed 1 -o drawn.csv")
    pl.read_csv("drawn.csv").sample(fraction=1, shuffle=True, seed=0).write_csv("shuffled.csv")
    fit = "--by sequence --order step --labels state --smoothing 1 -o m.json --json"
    assert sepset("fit hmm drawn.csv", fit).json == sepset("fit hmm shuffled.csv", fit).json
    for name in ("drawn", "shuffled"):
        assert sepset(f"decode m.json {name}.csv -o {name}.parquet").status == 0
    drawn = pl.read_parquet("drawn.parquet")
    shuffled = pl.read_parquet("shuffled.parquet")
    assert shuffled["step"].to_list() == pl.read_csv("shuffled.csv", infer_schema=False)["step"].to_list()
    assert shuffled.sort("sequence", "step").equals(drawn.sort("sequence", "step"))
    assert len(sepset("score m.json drawn.csv --json").json["rows"]) == 5


def test_standard_input_and_impossible_data(sepset, examples):
    assert sepset("score", examples / "boxes.toml", "- --json", stdin="red white red").json["log_likelihood"] == approx(
        -2.038545
    )
    Path("m.toml").write_text('kind="hmm"\ninitial=[1]\ntransitions=[[1]]\nemissions={kind="poisson",rates=[0]}')
    assert sepset("score m.toml - --json", stdin="0\n1\n").json["log_likelihood"] == "-inf"
    sepset("decode m.toml -", stdin="0\n1\n").refused("probability zero", "line 2")


def test_each_column_gets_its_own_emission(sepset):
    Path("d.csv").write_text("n,level,code\n" + "".join(f"{i * i % 5},{i * 37 % 11 / 4},{i % 2}\n" for i in range(40)))
    out = sepset("fit hmm d.csv -c n,level,code --emissions N=poisson,code=categorical --restarts 1 -o m.json").out
    assert "'n' as Poisson; 'level' as Gaussian; 'code' as Categorical" in out
    again = sepset("fit hmm d.csv --start m.json --freeze emissions --json").json
    assert again["emissions"] == sepset("show m.json --json").json["emissions"]


@pytest.mark.parametrize(
    ("command", "data", "words"),
    [
        ("fit hmm d.csv -o out.json --columns flw", "flow,x\n1,2\n3,4\n", ["d.csv", "'flw'", "'flow'"]),
        ("fit hmm d.csv -o out.json", "flow\n1\ninf\n2\n", ["line 3", "'flow'", "inf"]),
        ("fit hmm d.csv -o out.json", "", ["d.csv", "empty"]),
        ("fit hmm none.csv -o out.json", "", ["none.csv", "No such file"]),
        ("fit hmm d.csv -o out.json --plot out.bmp", "1\n2\n3", [".png"]),
        ("fit hmm d.csv -o no/out.json", "1\n2\n3", ["no folder"]),
        ("fit hmm d.csv -o out.json --states many", "1\n2\n3", ["--states"]),
        ("decode m.toml d.csv -o out.csv", "ball\nred\nwhte\n", ["line 3", "'whte'", "did you mean 'white'"]),
        ("decode m.toml d.csv -o d.csv", "ball\nred\n", ["would be overwritten"]),
        ("decode d.csv m.toml -o out.csv", "ball\nred\n", ["d.csv", "must be square"]),
    ],
)
def test_a_mistake_is_one_message_and_no_output(sepset, examples, command, data, words):
    shutil.copy(examples / "boxes.toml", "m.toml")
    Path("d.csv").write_text(data)
    sepset(command).refused(*words)
    assert sorted(path.name for path in Path().iterdir()) == ["d.csv", "m.toml"]


def test_names_stay_text(sepset):
    pl.DataFrame({"s": ["\x1b[31m$a_{$", "[bold]b"] * 4, "x": [1, 5] * 4}).write_parquet("d.parquet")
    shown = sepset("fit hmm d.parquet --labels s --plot p.svg")
    assert shown.status == 0
    assert "\x1b" not in shown.out
    assert "[bold]b" in shown.out


@pytest.mark.parametrize("words", [["--help"], ["fit", "hmm", "--help"]])
def test_help_imports_nothing_heavy(words):
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "sepset", *words], capture_output=True, text=True)
    assert "Usage" in run.stdout
    assert not {"numba", "matplotlib", "polars", "numpy"} & set(run.stderr.split())


def test_a_model_reads_a_table_as_it_was_fitted(sepset, examples):
    table = ss.load(examples / "boxes.toml").sample([20] * 3, seed=0).to_frame().rename({"sequence": "patient"})
    table = table.filter(pl.col("step") != 5).sample(fraction=1, shuffle=True, seed=0)
    table.write_csv("d.csv")
    fitted = sepset("fit hmm d.csv -c value --by patient --order step --step 1 -o m.json --json").json
    model = ss.load("m.json")
    assert model.log_likelihood(table) == approx(fitted["report"]["log_likelihood"])
    sepset("decode m.json d.csv -o out.csv")
    assert model.decode(table).states.tolist() == pl.read_csv("out.csv")["state_2"].to_list()
    table.rename({"patient": "subject"}).write_csv("renamed.csv")
    sepset("score m.json renamed.csv").refused("--by subject")


def test_a_models_symbols_are_never_a_header_or_a_word(sepset, examples):
    Path("d.csv").write_text("red\nwhite\nwhite\n")
    assert sepset("score", examples / "boxes.toml", "d.csv --json").json["steps"] == 3
    sepset("fit hmm - --emissions categorical -o m.json", stdin="0110100111")
    assert [row["steps"] for row in sepset("score m.json - --json", stdin="011\n10\n").json["rows"]] == [3, 2]


@pytest.fixture
def diary(sepset):
    truth = ss.HMM(
        [0.5, 0.5],
        [[0.9, 0.1], [0.1, 0.9]],
        ss.Independent([ss.Gamma([1, 6], 5), ss.Categorical([[0.9, 0.1], [0.2, 0.8]], ["ok", "=bad"])]),
    )
    frame = truth.sample([60] * 4, seed=0).to_frame().rename({"value_1": "pain", "value_2": "mood"})
    frame.with_columns(rain=pl.col("step") % 3, arm=pl.col("sequence") % 2).write_csv("d.csv")
    return "d.csv --by sequence --order step -c pain,mood --emissions pain=gamma"


def test_choose_check_and_forecast(sepset, diary):
    fitted = sepset(
        "fit hmm", diary, "-k 1..3 --held-out d.csv --transition-covariates rain --intervals -o m.json --json"
    ).json
    assert len(fitted["states"]) == 2
    assert fitted["selection"][1]["held_out"] == pytest.approx(fitted["report"]["log_likelihood"])
    assert {"effects", "shapes", "table"} < {row["parameter"] for row in fitted["intervals"]}
    assert sum(sepset("evaluate m.json d.csv --json --plot r.png -o r.csv").json["shares"]) == pytest.approx(1)
    assert pl.read_csv("r.csv").columns[-2:] == ["residual_pain", "residual_mood"]
    assert sepset("evaluate m.json d.csv --target state --json").json["accuracy"] > 0.95
    rows = sepset("forecast m.json d.csv --json --plot f.png").json["rows"]
    assert len(rows) == 40 and all(row["pain_low"] < row["pain_mean"] < row["pain_high"] for row in rows)
    assert "draw_2" in sepset("decode m.json d.csv --draws 2").out
    assert sepset("sample m.json -n 240 --covariates d.csv").status == 0
    sepset("sample m.json").refused("covariates 'rain'")


def test_a_classifier(sepset, diary):
    assert sepset("fit hmm", diary, "--classes arm -o c.json").status == 0
    assert [row["sequence"] for row in sepset("decode c.json d.csv --json").json["rows"]] == [0, 1, 2, 3]
    assert sepset("evaluate c.json d.csv --target arm --json").json["labels"] == [0, 1]
    sepset("fit hmm", diary, "--classes rain").refused("line 2", "has several")


def test_a_stream_resumes_and_ends_as_the_smoother(sepset, diary):
    sepset("fit hmm", diary, "-o m.json")
    header, *lines = Path("d.csv").read_text().splitlines(keepends=True)
    outs = [
        sepset("decode m.json - --stream --lag 60 --resume s.json", stdin="".join([header, *part])).out
        for part in (lines[:70], lines[70:])
    ]
    resumed = pl.read_csv(outs[1].encode())
    smoothed = pl.read_csv(sepset("decode m.json d.csv").out.encode())[70:]
    assert resumed["p_1"].to_list() == pytest.approx(smoothed["p_1"].to_list())
    assert "'=bad" in outs[0]
    sepset("decode m.json - --stream", stdin="1,ok\nx,ok\n").refused("line 2", "'x' is not a number")


def test_a_stream_answers_before_its_input_ends(examples):
    command = [sys.executable, "-m", "sepset", "decode", str(examples / "boxes.toml"), "-", "--stream", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        for colour in ("red", "white"):
            print(colour, file=child.stdin, flush=True)
            assert json.loads(child.stdout.readline())["value"] == colour


def test_every_verb_takes_a_sparse_model(sepset):
    states = 5000
    ring = sparse.eye_array(states) + sparse.eye_array(states, k=1) + sparse.eye_array(states, k=1 - states)
    model = ss.HMM(0, ring / 2, ss.Gaussian(list(range(states)), 0.2))
    ss.save(model, "ring.json")
    assert "of 10,000 rows" in sepset("show ring.json").out
    assert sepset("show ring.json --json").json["transitions"]["size"] == states
    assert sepset("sample ring.json -n 60 --seed 1 -o drawn.csv").status == 0
    pl.read_csv("drawn.csv").select("value").write_csv("x.csv")
    x = pl.read_csv("x.csv")["value"].to_numpy()
    assert sepset("score ring.json x.csv --json").json["log_likelihood"] == approx(model.log_likelihood(x))
    assert sepset("decode ring.json x.csv --best 2 --draws 1 -o out.csv").status == 0
    decoded = pl.read_csv("out.csv")
    assert decoded["p_state"].to_list() == approx(model.smooth(x)[range(60), decoded["state"]].tolist())
    assert "p_4999,value_mean" in sepset("forecast ring.json x.csv").out
    assert "Pseudo-residuals" in sepset("evaluate ring.json x.csv").out
    refused = sepset("explain ring.json x.csv")
    assert refused.status == 2
    assert "4,096" in refused.err
