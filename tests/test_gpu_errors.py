"""Asking for a GPU that cannot be used gives one clear message, in Python, from the command and through Dask."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from distributed import Client, LocalCluster

import sepset as ss
from sepset.dask import Partitioned

X = [0.1, 0.3, 4.0, 4.2, 0.2, 3.9]
HMM = ss.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], ss.Gaussian([0, 4], 1))
WORDS = ss.Sequences([[["a"], ["b"]]])
TAGS = ss.Sequences([["A", "B"]])
CRF = ss.CRF.from_weights(["A", "B"], {("a", "A"): 1.0})
GIGABYTE = 10**9


def raising(error):
    def fail(*arguments, **keywords):
        raise error

    return fail


@pytest.fixture
def toolchain(monkeypatch):
    """The toolchain, on a machine that seems to have a sound GPU until a test says otherwise."""
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    triton = pytest.importorskip("triton", reason="Triton is not installed")
    from sepset.engines.trellis.gpu import toolchain

    monkeypatch.setattr(toolchain, "IS_INTERPRETED", False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(triton.runtime, "driver", SimpleNamespace(active=SimpleNamespace(get_current_target=dict)))
    answers = {
        "is_available": True,
        "current_device": 0,
        "get_device_capability": (9, 0),
        "get_device_name": "Example 100",
        "mem_get_info": (80 * GIGABYTE, 80 * GIGABYTE),
        "get_per_process_memory_fraction": 1.0,
        "memory_reserved": 0,
        "memory_allocated": 0,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *device, answer=answer: answer)
    monkeypatch.setattr(toolchain, "_run_a_kernel", lambda device: None)
    toolchain.require_usable.cache_clear()
    yield toolchain
    toolchain.require_usable.cache_clear()


@pytest.fixture(scope="module")
def client():
    """Its worker is a thread, and so sees the same machine."""
    settings = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **settings) as cluster, Client(cluster, set_as_default=False) as result:
        yield result


@pytest.fixture
def refused_everywhere(sepset, client):
    """A function that asks for a device in every way, and expects an error of this type that holds these words."""
    Path("data").mkdir()
    pl.DataFrame({"x": X}).write_parquet("data/a.parquet")
    ss.save(HMM, "model.json")
    ss.save(CRF, "crf.json")
    Path("features.txt").write_text("A\ta\nB\tb\n\n")
    Path("template").write_text("U0:%x[0,0]\nB\n")
    Path("rows.txt").write_text("a A\nb B\n\n")
    ss.save(ss.CRF.fit_template("U0:%x[0,0]\nB\n", [[["a", "A"], ["b", "B"]]]), "template.json")

    def check(error, words, device="cuda"):
        with Partitioned("data", client=client) as table:
            for call in (
                lambda: HMM.log_likelihood(X, device=device),
                lambda: HMM.smooth(X, device=device),
                lambda: HMM.decode(X, device=device),
                lambda: HMM.refit(X, device=device),
                lambda: ss.HMM.fit(X, 2, device=device),
                lambda: CRF.decode(WORDS, device=device),
                lambda: ss.CRF.fit(WORDS, TAGS, device=device),
                lambda: ss.HMM.fit(table, 2, device=device),
                lambda: table.score(HMM, device=device),
                lambda: table.decode(HMM, "out", device=device),
            ):
                with pytest.raises(error, match=words):
                    call()
        for command in (
            "fit hmm data/a.parquet --states 2",
            "score model.json data/a.parquet",
            "decode model.json data/a.parquet",
            "fit hmm data --states 2",
            "score model.json data -o out",
            "decode model.json data -o out",
            "fit tagger features.txt --format crfsuite",
            "fit tagger features.txt --format crfsuite --start crf.json",
            "fit tagger rows.txt --template template",
            "decode crf.json features.txt",
            "decode template.json rows.txt",
        ):
            sepset(command, "--device", device).refused(words)
        assert not Path("out").exists()

    return check


@pytest.mark.parametrize(
    ("device", "words"),
    [("gpu", "a GPU is 'cuda'"), ("cuda:1", "CUDA_VISIBLE_DEVICES=1"), ("mps", "unknown device 'mps'")],
)
def test_a_wrong_device(refused_everywhere, device, words):
    refused_everywhere(ss.InputError, words, device)


def test_what_runs_on_the_cpu_alone_says_so(sepset):
    ss.save(CRF, "crf.json")
    Path("features.txt").write_text("A\ta\nB\tb\n\n")
    Path("words.txt").write_text("a/A b/B\n")
    sepset("decode crf.json features.txt --probabilities --device cuda").refused("on the cpu alone")
    sepset("fit tagger words.txt --device cuda").refused("a tagger of words learns on the cpu")


def test_a_device_of_pytorchs():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    with pytest.raises(ss.InputError, match="must be the text 'cpu' or 'cuda'"):
        HMM.smooth(X, device=torch.device("cuda"))


def test_no_package(refused_everywhere, monkeypatch):
    monkeypatch.setattr("sepset.core.errors.import_module", raising(ModuleNotFoundError(name="torch")))
    refused_everywhere(ss.SepsetError, "the GPU needs torch; in a clone of sepset, run pip install")


@pytest.mark.parametrize("error", [ImportError, OSError])
def test_a_package_that_does_not_load(error, monkeypatch):
    monkeypatch.setattr("sepset.core.errors.import_module", raising(error("libcudnn.so.9 is missing")))
    with pytest.raises(ss.SepsetError, match=r"could not be loaded \(libcudnn"):
        HMM.smooth(X, device="cuda")


def test_another_system(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr("sepset.core.errors.import_module", raising(ModuleNotFoundError(name="triton")))
    with pytest.raises(ss.SepsetError, match="needs Linux"):
        HMM.smooth(X, device="cuda")


def test_no_driver(toolchain, refused_everywhere, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    refused_everywhere(ss.SepsetError, "check the driver with nvidia-smi")


def test_too_little_memory(toolchain, refused_everywhere, monkeypatch):
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda device: (100, 80 * GIGABYTE))
    refused_everywhere(ss.TooLarge, "on the GPU, would take")


def test_a_gpu_too_full_to_start_on(toolchain, refused_everywhere, monkeypatch):
    """This error is CUDA's own, and not the `OutOfMemoryError` of PyTorch's allocator."""
    error = toolchain.torch.AcceleratorError("CUDA error: out of memory\nCUDA kernel errors might be...")
    monkeypatch.setattr(toolchain, "_run_a_kernel", raising(error))
    refused_everywhere(ss.TooLarge, "the GPU ran out of memory")


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("torch.version.cuda", None, "built without CUDA"),
        ("torch.cuda.get_device_capability", lambda device: (7, 5), "Example 100 has compute capability 7.5"),
        ("torch.cuda.current_device", raising(RuntimeError("in forked subprocess")), "cannot use.*forked"),
        ("torch.cuda.get_device_capability", raising(RuntimeError("in forked subprocess")), "cannot use.*forked"),
        ("sepset.engines.trellis.gpu.toolchain._run_a_kernel", raising(RuntimeError("no kernel image")), "no kernel"),
        ("triton.runtime.driver.active.get_current_target", raising(RuntimeError("no gcc")), "no gcc.*C compiler"),
        ("torch.cuda.get_per_process_memory_fraction", lambda device: 1e-9, "on the GPU, would take"),
    ],
)
def test_other_causes(toolchain, name, value, words, monkeypatch):
    monkeypatch.setattr(name, value)
    with pytest.raises(ss.SepsetError, match=words):
        HMM.smooth(X, device="cuda")


def test_the_gpu_is_pytorchs_current_one_on_every_thread(toolchain, monkeypatch):
    """As in PyTorch, a thread that has not chosen has the first."""

    def free_memory(device):
        asked.append(device.index)
        return 100, 80 * GIGABYTE

    def on_another_thread(function, items):
        with ThreadPoolExecutor(1) as pool:
            return list(pool.map(function, items))

    asked = []
    caller = threading.current_thread()
    monkeypatch.setattr("torch.cuda.current_device", lambda: 2 if threading.current_thread() is caller else 0)
    monkeypatch.setattr("torch.cuda.mem_get_info", free_memory)
    monkeypatch.setattr("sepset.models.crf.gradient.parallel_map", on_another_thread)
    for call in (partial(HMM.smooth, X), partial(ss.HMM.fit, X, 2), partial(ss.CRF.fit, WORDS, TAGS)):
        with pytest.raises(ss.TooLarge):
            call(device="cuda")
    assert asked == [2, 2, 2]
