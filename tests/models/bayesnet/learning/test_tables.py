"""EM for a network's tables: its acceleration, and its checkpoints."""

import numpy as np
import polars as pl
import pytest
from factor_cases import binary
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss
from sepset.learning import squarem

# The children say little about their parent, so EM crawls when that is hidden.
WEAK = ss.BayesNet([binary("h", 0.3), *(binary(name, [0.3, 0.6], "h") for name in "vwxyz")])


def with_blanks(table, share):
    rng = np.random.default_rng(0)
    return pl.DataFrame([column.set(pl.Series(rng.random(len(column)) < share), None) for column in table])


def measured_table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    columns = {"x": x, "y": x + rng.normal(size=400), "z": x + rng.normal(size=400) > 0}
    return with_blanks(pl.DataFrame(columns), 0.2)


FITS = {
    "tables": lambda **options: ss.BayesNet.fit(with_blanks(WEAK.sample(500, seed=0), 0.4), WEAK.edges, **options),
    "hidden": lambda **options: ss.BayesNet.fit(
        WEAK.sample(2000, seed=0).drop("h"), WEAK.edges, hidden={"h": 2}, max_iter=25, **options
    ),
    "structure": lambda **options: ss.BayesNet.fit(measured_table(), bootstrap=3, **options),
    "refit": lambda **options: WEAK.refit(with_blanks(WEAK.sample(500, seed=0), 0.4), freeze="v", **options),
}


class Interrupt:
    """A callback that counts its calls, and presses Ctrl-C at one of them."""

    def __init__(self, at=None):
        self.at = at
        self.calls = 0

    def __call__(self, progress):
        self.calls += 1
        if self.calls == self.at:
            raise KeyboardInterrupt


def test_leaps_reach_the_same_peak_in_fewer_iterations(monkeypatch):
    table = WEAK.sample(5000, seed=0).drop("h")
    leaping = WEAK.refit(table, smoothing=0, tol=1e-11, max_iter=5000).report
    monkeypatch.setattr(squarem, "step_length", lambda objectives: None)
    plain = WEAK.refit(table, smoothing=0, tol=1e-11, max_iter=5000).report
    assert leaping.converged and plain.converged
    assert leaping.iterations < plain.iterations / 3
    assert leaping.log_likelihood == approx(plain.log_likelihood, abs=1e-3)
    assert np.diff(leaping.history).min() > -1e-8


def test_leaps_keep_zeros_and_frozen_tables():
    net = ss.BayesNet([*WEAK.cpts.values(), binary("rare", [0.0, 0.02], "h")])
    refitted = net.refit(net.sample(3000, seed=1).drop("h"), freeze="v", tol=1e-11)
    assert refitted.report.iterations > 32
    assert refitted.cpts["rare"].table[0, 1] == 0
    assert (refitted.cpts["v"].table == net.cpts["v"].table).all()
    learned = refitted.cpts["w"]
    assert (learned.table * learned.experience[:, None] >= learned.counts).all()


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("share_done", [0.5, 0.9])
def test_an_interrupted_fit_goes_on_to_the_same_answer(name, share_done, tmp_path):
    fit = FITS[name]
    path = tmp_path / "progress.json"
    whole = Interrupt()
    expected = fit(callback=whole)

    with pytest.raises(KeyboardInterrupt):
        fit(callback=Interrupt(at=int(share_done * whole.calls)), checkpoint=ss.Checkpoint(path))
    assert path.exists()
    rest = Interrupt()
    resumed = fit(callback=rest, checkpoint=ss.Checkpoint(path))

    assert not path.exists()
    assert resumed.learned == expected.learned and resumed.edges == expected.edges
    assert resumed.report.history == expected.report.history
    assert_allclose(resumed.factor_graph.tables.values, expected.factor_graph.tables.values, rtol=1e-12)
    if name != "structure":  # A search is made again, and reports again.
        assert rest.calls < 0.7 * whole.calls


def test_a_checkpoint_of_other_data_or_options_is_refused(tmp_path):
    table = with_blanks(WEAK.sample(500, seed=0), 0.4)
    checkpoint = ss.Checkpoint(tmp_path / "progress.json")
    with pytest.raises(KeyboardInterrupt):
        ss.BayesNet.fit(table, WEAK.edges, callback=Interrupt(at=3), checkpoint=checkpoint)
    with pytest.raises(ss.InputError, match="other data or options"):
        ss.BayesNet.fit(table[1:], WEAK.edges, checkpoint=checkpoint)
    with pytest.raises(ss.InputError, match="other data or options"):
        ss.BayesNet.fit(table, WEAK.edges, smoothing=1, checkpoint=checkpoint)
    with pytest.raises(ss.InputError, match="seed"):
        ss.BayesNet.fit(table, WEAK.edges, seed=None, checkpoint=checkpoint)
