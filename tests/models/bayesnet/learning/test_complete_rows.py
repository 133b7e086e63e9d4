"""What a fit to complete rows spares itself, against the general way of doing the same."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

import sepset as ss
from sepset.models.bayesnet.learning.mixed import newton
from sepset.models.bayesnet.learning.mixed.fitting import regressions_alone
from sepset.models.bayesnet.learning.recipe import Recipe
from sepset.models.bayesnet.learning.shards import TrainingTable

EDGES = (("g", "y"), ("x", "y"), ("g", "z"), ("x", "z"), ("y", "z"), ("y", "c"))


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    g = rng.integers(3, size=400)
    x = rng.normal(50, 10, 400)
    y = x * (g - 1) + rng.normal(size=400)
    z = g + x - y + rng.normal(size=400)
    return {"g": g, "x": x, "y": y, "z": z, "c": np.where(y + 40 * rng.logistic(size=400) > 0, "yes", "no")}


def assert_same_fields(node, other):
    ours, theirs = ({**vars(each), "parent_states": None} for each in (node, other))
    assert ours.keys() == theirs.keys()
    for field, value in ours.items():
        assert type(value) is type(theirs[field])
        if field in ("slopes", "shifts"):
            np.testing.assert_equal(dict(value), dict(theirs[field]))
        else:
            np.testing.assert_equal(value, theirs[field])


def test_a_learned_linear_node_is_the_one_that_its_constructor_builds(table):
    nodes = ss.BayesNet.fit(table, EDGES, numeric="gaussian").nodes
    assert nodes["y"].given and nodes["z"].shifts
    for name in "xyz":
        node = nodes[name]
        kept = {field: getattr(node, field) for field in ("shifts", "seen_range", "experience", "information")}
        assert_same_fields(node, ss.Linear(name, node.intercept, node.slopes, node.variance, node.given, **kept))
        arrays = [node.intercept, node.variance, node.experience, *node.information, *node.slopes.values()]
        assert not any(array.flags.writeable for array in [*arrays, *node.shifts.values()])


def test_regressions_fitted_alone_are_those_of_the_whole_network(table):
    weights = np.random.default_rng(1).uniform(0.5, 2, 400)
    recipe = Recipe(edges=EDGES, numeric="gaussian")
    whole = ss.BayesNet.fit(table, EDGES, numeric="gaussian", weights=weights).nodes
    alone = regressions_alone(TrainingTable(table, weights), recipe, ["y", "z", "c"])
    assert sorted(alone) == ["c", "y", "z"]
    for name, node in alone.items():
        assert_same_fields(node, whole[name])


def test_a_table_or_a_blank_needs_the_whole_fit(table):
    recipe = Recipe(edges=EDGES, numeric="gaussian")
    assert regressions_alone(TrainingTable(table, None), recipe, ["g", "y"]) is None
    table["z"][3] = np.nan
    assert regressions_alone(TrainingTable(table, None), recipe, ["y"]) is None


def test_regressions_fitted_alone_are_refused_collinear_parents(table):
    recipe = Recipe(edges=EDGES, numeric="gaussian")
    with_copy = replace(recipe, edges=(*EDGES, ("w", "y")))
    with pytest.raises(ss.InputError, match="are collinear"):
        regressions_alone(TrainingTable(table | {"w": 2 * table["x"]}, None), with_copy, ["y"])


@pytest.mark.parametrize("frozen", [[], ["y"], ["c", "x"], ["x", "y", "z", "c"]])
def test_the_reported_likelihood_is_that_of_the_rows_whatever_is_frozen(table, frozen):
    first, later = ({name: column[part] for name, column in table.items()} for part in (slice(200), slice(200, None)))
    net = ss.BayesNet.fit(first, EDGES, numeric="gaussian").refit(later, freeze=frozen)
    assert net.report.log_likelihood == approx(net.log_likelihood(later))


def test_statistics_that_are_summed_in_blocks_are_those_of_all_the_rows(table, monkeypatch):
    whole = ss.BayesNet.fit(table, EDGES, numeric="gaussian")
    monkeypatch.setattr(newton, "_ROWS_AT_ONCE", 37)
    in_blocks = ss.BayesNet.fit(table, EDGES, numeric="gaussian")
    assert in_blocks.report.log_likelihood == approx(whole.report.log_likelihood)
    for name in "zc":
        assert in_blocks.nodes[name].experience == approx(400)
        assert in_blocks.nodes[name].information.matrices == approx(whole.nodes[name].information.matrices, abs=1e-9)
