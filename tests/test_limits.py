"""Past a limit the command refuses, in a process that is given little memory and time."""

import gzip
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from conftest import Outcome
from each_kind import made, series

import sepset as ss
from sepset.formats.tables.writer import write_table

resource = pytest.importorskip("resource")
HMM = 'kind = "hmm"\ninitial = [1]\ntransitions = [[1]]\nemissions = {kind = "poisson", rates = [1]}\n'
PARENTS = [f"p{n}" for n in range(40)]


def capped():
    """Hold a new process to 2 GB and 40 seconds."""
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (40, 40))


def workbook(row, column):
    """A sheet with two cells: the first, and this one."""
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(row, column, 2)
    return stream.getvalue()


def swollen_workbook():
    """A workbook that says that one of its parts unpacks to 5 GB."""
    stream = io.BytesIO(workbook(1, 0))
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.filelist[-1].file_size = 5 * 10**9
    return stream.getvalue()


def constant_parquet():
    pl.LazyFrame().select(pl.repeat(None, 10**8, dtype=pl.Boolean).alias(c) for c in "abcdef").sink_parquet("t")
    return Path("t").read_bytes()


def bif(declared, child):
    roots = (f"variable {p} {{ type discrete [2] {{a, b}}; }} probability ({p}) {{ table 0.5, 0.5; }}" for p in PARENTS)
    return f"network n {{}} {' '.join(roots)} variable c {{ type discrete [{declared}] {{a, b}}; }} probability {child}"


def noisy_max():
    states = '<state id="y"/><state id="n"/>'
    roots = "".join(f'<cpt id="{p}">{states}<probabilities>0.5 0.5</probabilities></cpt>' for p in PARENTS)
    parents = f"<parents>{' '.join(PARENTS)}</parents>"
    parameters = f"<parameters>{'0.5 0.5 0 1 ' * 40}0 1</parameters>"
    strengths = f"<strengths>{'0 1 ' * 40}</strengths>"
    return f'<smile><nodes>{roots}<noisymax id="c">{states}{parents}{parameters}{strengths}</noisymax></nodes></smile>'


def uai(*lines):
    return "\n".join(("MARKOV", "40", "9 " * 40, *lines))


# For each case: the command, what makes the file that it reads, and words that its message must hold.
CASES = {
    "gzip": ("fit hmm t.csv.gz", lambda: gzip.compress(b"1\n" * 25_000_000) * 100, "4 GB"),
    "workbook": ("fit hmm t.xlsx", swollen_workbook, "4 GB"),
    "far cell": ("fit hmm t.xlsx", lambda: workbook(1_000_000, 16_000), "1,000,001 x 16,001"),
    "parquet": ("fit hmm t.parquet", constant_parquet, "100,000,000 x 6"),
    "columns": ("fit bayesnet t.csv", lambda: ("1," * 200_000 + "1\n") * 3, "200,001 columns"),
    "sparse rows": (
        "fit bayesnet t.arff",
        lambda: (
            "@relation r\n" + "".join(f"@attribute a{n} real\n" for n in range(50_000)) + "@data\n" + "{}\n" * 50_000
        ),
        "limit",
    ),
    "brackets": ("show t.toml", lambda: "kind = " + "[" * 10**6, "nested"),
    "dotted key": ("show t.toml", lambda: "a." * 10**6 + "b = 1", "nested"),
    "deep XML": ("show t.xmlbif", lambda: "<a>" * 10**6 + "</a>" * 10**6, "t.xmlbif"),
    "deep NET": ("show t.net", lambda: "net {} node a { states = " + "(" * 10**6, "t.net"),
    "BIF states": ("show t.bif", lambda: bif(10**12, "(c) { table 0.5, 0.5; }"), "1000000000000"),
    "BIF table": ("show t.bif", lambda: bif(2, f"(c | {', '.join(PARENTS)}) {{ default 0.5, 0.5; }}"), "limit"),
    "noisy-MAX": ("convert t.xdsl n.bif", noisy_max, "limit"),
    "UAI table": ("show t.uai", lambda: uai("1", "40 " + " ".join(map(str, range(40))), str(9**40)), "t.uai"),
    "UAI factors": ("show t.uai", lambda: uai(str(10**12)), "t.uai"),
    "sparse chain": (
        "show t.toml",
        lambda: 'kind = "chain"\ntransitions = {size = 9999999999, rows = [0], columns = [0], values = [1]}',
        "each state",
    ),
    "states": ("fit hmm t.txt --states 100000", lambda: "1 2 3 " * 50_000, "4,096"),
    "lags": ("fit hmm t.txt --lags 1000000000", lambda: "1 2 3 " * 50, "1,000"),
    "hidden": ("fit bayesnet t.csv --hidden H=1000000000 --edges H:a", lambda: "a,b\nx,y\nz,w\n", "32,000"),
    "bins": ("fit bayesnet t.csv --bins 1000000000", lambda: "a,b\n0.5,y\n1.5,w\n", "32,000"),
    "gap": ("fit hmm t.csv --order t --step 1", lambda: "t,x\n0,1.5\n1,2\n99999999999,3\n", "step"),
    "sample": ("sample t.toml -n 99999999999", lambda: HMM, "limit"),
    "forecast": ("forecast t.toml -n 99999999999", lambda: HMM, "limit"),
    "lag": ("decode t.toml - --stream --lag 99999999999", lambda: HMM, "limit"),
    "unrolled": (
        "convert t.toml n.bif -n 99999999999",
        lambda: HMM.replace('poisson", rates = [1]', 'categorical", table = [[1]]'),
        "limit",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_refusal_takes_little(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SEPSET_THREADS", "2")  # Each thread's stack and buffers count as memory.
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    command, make, words = CASES[name]
    content = make()
    path = next(word for word in command.split() if word.startswith("t."))
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    arguments = [sys.executable, "-m", "sepset", *command.split()]
    done = subprocess.run(arguments, input="1\n", capture_output=True, text=True, preexec_fn=capped)
    Outcome(done.returncode, done.stdout, done.stderr).refused(words)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (lambda: pl.DataFrame({str(n): [1] for n in range(17_000)}), "16,384 columns"),
        (lambda: pl.DataFrame({"text": ["a" * 40_000]}), "32,767 characters"),
    ],
)
def test_l1_what_does_not_fit_a_sheet_is_refused(frame, words, tmp_path):
    with pytest.raises(ss.InputError, match=words):
        write_table(frame(), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_absurd_sizes_are_refused_in_python_too():
    cases = pl.DataFrame({"a": ["x", "y"] * 9})
    with pytest.raises(ss.InputError, match="32,000"):
        ss.BayesNet.fit(cases, [("H", "a")], hidden={"H": 10**9})
    with pytest.raises(ss.InputError, match="1,000,000,000 lags"):
        ss.HMM.fit([1.5, 2.5, 4.0], 2, lags=10**9)


def _many_states(count):
    return ss.Sequences.from_table({"t": range(3000), "s": [step % count for step in range(3000)]}, "s", order="t")


TOO_MUCH = {
    "longest stay": lambda: ss.HMM.fit(series("x"), 2, durations="free", max_duration=10**9),
    "hidden states in time": lambda: ss.HMM.fit(series("x"), 65, time="continuous"),
    "rates to fit": lambda: ss.ContinuousChain.fit(_many_states(300)),
    "histories": lambda: made("continuous-typed").simulate(1e18, subjects=10**10),
    "semi-Markov forecast": lambda: made("hmm-durations").forecast(None, 10**11),
    "many forecasts": lambda: ss.MarkovChain([[0.5, 0.5], [1, 0]]).forecast(ss.Sequences([[0]] * 10**5), 10**4),
    "dynamic sample": lambda: made("dynamic-fitted").sample(10**11),
    "dynamic forecast": lambda: made("dynamic-fitted").forecast(None, 10**11),
    "dynamic lag": lambda: made("dynamic-fitted").stream(lag=10**11),
    "unrolling": lambda: made("dynamic-fitted").unroll(10**9),
    "draws of numbers": lambda: made("bayesnet-typed-numbers").marginals(["ill"], samples=10**12),
    "steep softmax": lambda: ss.Softmax("c", [0, 1], [0, 0], {"x": [0, 1e308]}),
    "draws that overflow": lambda: ss.BayesNet([ss.Linear("x", 9), ss.Linear("y", 0, {"x": 1e308})]).sample(5),
    "a variance that overflows": lambda: str(
        ss.BayesNet([ss.CPT("c", [0, 1], [0.5, 0.5]), ss.Linear("x", 0, shifts={"c": [0, 1e200]})]).marginals()
    ),
    "size of a stay's distribution": lambda: ss.Durations.negative_binomial([3, 4], [2, 1e308]),
    "diagram sample": lambda: made("influence-typed").sample(10**11),
    "best tags": lambda: made("tagger-names").best_tags(["a"] * 60, 10**11),
    "listed word": lambda: made("segmenter").with_words(["随" * 100_000]),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_each_model_names_its_limit(name):
    with pytest.raises(ss.SepsetError, match=r"limit|up to"):
        TOO_MUCH[name]()
