"""Interruptions, full disks, closed pipes, unwritable folders, and many callers at once."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from each_kind import FITS, MAKERS, answers, made
from hmm_cases import random_hmm

import sepset as ss

resource = pytest.importorskip("resource")
COMMAND = [sys.executable, "-m", "sepset"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, examples):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(examples)


def start(line, program=COMMAND, settings=None, **keywords):
    """Start the command in a process of its own, with more environment `settings`, and pipes for its streams."""
    defaults = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"preexec_fn": hears_ctrl_c}
    environment = os.environ | (settings or {})
    return subprocess.Popen([*program, *line.split()], env=environment, text=True, **defaults | keywords)


def hears_ctrl_c():
    """A shell tells its background jobs to ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def patched(code):
    """The command, with some Python run before it."""
    return [sys.executable, "-c", f"import os, sepset as ss\n{code}\nfrom sepset.cli.main import run\nrun()"]


def files():
    """The text of each file in the current folder."""
    return {path.name: path.read_text() for path in Path().iterdir() if path.is_file()}


def test_ctrl_c_ends_a_call_that_never_returns_to_python():
    endless = "ss.pagerank = lambda *_, **__: print(flush=True) or sum(range(10**15))"
    with start("rank examples/four-pages.txt", patched(endless)) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(30) == -signal.SIGINT
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize("blow", ["SIGINT", "SIGKILL"])
def test_an_end_in_mid_write_leaves_the_earlier_file(blow):
    Path("out.json").write_text("earlier")
    program = patched(f"import signal; os.fsync = lambda _: signal.raise_signal(signal.{blow})")
    process = start("convert examples/boxes.toml out.json", program)
    assert (process.communicate(), process.returncode) == (("", ""), 130 if blow == "SIGINT" else -signal.SIGKILL)
    assert files()["out.json"] == "earlier"
    assert blow == "SIGKILL" or len(files()) == 1


def test_ctrl_c_saves_a_checkpoint():
    hook = "ss.Checkpoint.record = lambda self, entry: (self.entries.append(entry), os.kill(os.getpid(), 2))"
    process = start("fit hmm examples/nile.csv --checkpoint fit.json", patched(hook))
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, list(files())) == (130, ["fit.json"])


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_full_disk_leaves_the_earlier_file(name, tmp_path):
    Path(name).write_text("earlier")
    process = start(
        f"sample examples/shop.toml --sequences 99 -o {name}",
        settings={"NUMBA_CACHE_DIR": str(tmp_path / "cache")} if name == "out.csv" else {},  # It is full too.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert process.communicate()[1].endswith(f"sepset: {name} cannot be written: File too large\n")
    assert (process.returncode, files()) == (2, {name: "earlier"})


@pytest.mark.parametrize("line", ["--help", "show examples/shop.toml", "sample examples/boxes.toml -n 99999 --json"])
def test_output_that_goes_nowhere_prints_no_traceback(line):
    reading, writing = os.pipe()
    os.close(reading)
    assert "Error" not in start(line, stdout=writing).communicate()[1]
    os.close(writing)
    if Path("/dev/full").exists():
        with Path("/dev/full").open("w") as full:
            message = start(line, stdout=full).communicate()[1].splitlines()[-1]
        assert message == "sepset: the output cannot be written: No space left on device"


def test_no_folder_for_compiled_code(sepset):
    """Permissions do not bind root, so Numba is held to the user's cache folder, and that is put out of reach."""
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator", "XDG_CACHE_HOME": os.devnull, "HOME": os.devnull}
    out, err = start("fit hmm examples/nile.csv -k 2", settings=nowhere).communicate()
    assert out == sepset("fit hmm examples/nile.csv -k 2").out
    assert "Compiling" in err


def test_first_runs_at_once_leave_code_that_later_runs_use(sepset, tmp_path):
    line = "fit hmm examples/nile.csv -k 2"
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    wanted = sepset(line).out
    processes = [start(line, settings=cache) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == [wanted] * 3
    out, err = start(line, settings=cache).communicate()
    assert (out, "Compiling" in err) == (wanted, False)
    for path in tmp_path.rglob("*.nbc"):  # as after a power cut
        path.write_bytes(path.read_bytes()[:500])
    assert start(line, settings=cache).communicate()[0] == wanted


def test_many_threads_share_a_model_and_fit_their_own():
    jobs = [lambda name=name: answers(made(name)) for name in MAKERS]
    jobs += [lambda fit=fit: answers(fit(max_iter=2)) for fit in FITS.values()] + [lambda: on_arrays(0)]
    wanted = [job() for job in jobs]
    four_of_each = [job for job in jobs for _ in range(4)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda job: job(), four_of_each))
    assert results[3::4] == wanted


def on_arrays(seed):
    """Large enough to use the thread pool."""
    rng = np.random.default_rng(seed)
    x = random_hmm("gaussian", 2, rng).sample([500] * 400, seed=seed).values
    codes = rng.integers(3, size=(2, 999))
    words = [[str(each) for each in row] for row in codes]
    return [
        ss.HMM.fit(x, 2, restarts=1, max_iter=2).report.log_likelihood,
        ss.MarkovChain.fit(codes[0]).stationary().tolist(),
        ss.pagerank(ss.LinkGraph(*codes)).scores.tolist(),
        ss.BayesNet.fit({"a": codes[0], "b": codes[1]}).report.log_likelihood,
        ss.Tagger.fit(words, words[::-1], max_iter=2).report.objective,
        ss.MRF.ising(rng.normal(size=(3, 3)), 0.5).log_partition() + 0,
    ]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_after_the_parent_has_used_its_threads_and_polars():
    wanted = [on_arrays(seed) for seed in range(2)]
    made("bayesnet-fitted")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(on_arrays, range(2)).get(120) == wanted
