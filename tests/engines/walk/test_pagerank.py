"""The sweeps of PageRank."""

import numpy as np

import sepset as ss
from sepset.engines.walk import pagerank


def test_threaded_sweeps_agree_and_do_not_depend_on_the_threads(monkeypatch):
    links = ss.LinkGraph(*np.random.default_rng(0).zipf(1.5, (2, 5000)) % 700)
    plain, found = ss.pagerank(links).scores, []
    monkeypatch.setattr(pagerank, "_LEAST_THREADED_LINKS", 0)
    monkeypatch.setattr("sepset.engines.walk.anderson._ENTRIES_PER_TASK", 50)
    for threads in "13":
        monkeypatch.setenv("SEPSET_THREADS", threads)
        found.append(ss.pagerank(links).scores)
    assert found[0].tobytes() == found[1].tobytes()
    assert np.abs(found[0] - plain).sum() < 2e-10
