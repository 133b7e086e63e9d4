import contextlib
import itertools
import pickle

import numpy as np
import polars as pl
import pytest
from factor_cases import binary, log_joint, log_product, random_network, summed
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss


def test_f1_a_factor_given_twice():
    factor = ss.Factor(["X", "Y"], [[1, 1], [1, 3]])
    field = ss.MRF({"X": [0, 1], "Y": [0, 1]}, [factor, factor])
    assert (np.exp(field.log_partition()), field.marginals()["X"][1]) == approx((12, 5 / 6))
    assert field.marginals(evidence={"X": 1}).log_evidence == approx(np.log(5 / 6)) == field.log_evidence({"X": 1})


@pytest.mark.parametrize(
    ("coupling", "log_z", "corner"),
    [(0.5, 7.987049041, 0.692375), (-0.5, 7.987049041, 0.692375), (70, 840.737487950, 0.645656)],
)
def test_f2_an_ising_grid(coupling, log_z, corner):
    grid = ss.MRF.ising([[0.5, 0, 0], [0, -0.2, 0], [0, 0, 0]], coupling)
    assert grid.log_partition() == approx(log_z, abs=1e-9)
    assert grid.marginals()[0, 0][1] == approx(corner, abs=1e-6) == grid.marginals().array[0, 0, 1]


def random_field(rng, size=7, zeros=0.0, spread=1.0, tree=False, arity=3, most=3):
    cardinalities = rng.integers(1, most + 1, size)
    if tree:
        scopes = [[v, int(rng.integers(v))] for v in range(1, size - 2)] + [[size - 1, 0, size - 2], [1]]
    else:
        scopes = [rng.permutation(size)[: rng.integers(0, arity + 1)].tolist() for _ in range(12)]
    tables = [np.asarray(rng.normal(size=cardinalities[scope]) * spread + 5) for scope in scopes]
    tables = [np.where((rng.random(table.shape) < zeros) & (table < table.max()), -np.inf, table) for table in tables]
    field = ss.MRF(
        {v: range(cardinality) for v, cardinality in enumerate(cardinalities)},
        [ss.Factor(s, energies=-t) for s, t in zip(scopes, tables, strict=True)],
    )
    evidence = {2: int(rng.integers(cardinalities[2]))} if rng.random() < 0.5 else {}
    held = [([v], np.where(np.arange(cardinalities[v]) == state, 0, -np.inf)) for v, state in evidence.items()]
    return field, evidence, log_product(cardinalities, [*zip(scopes, tables, strict=True), *held])


def cases(seed, count, **options):
    rng = np.random.default_rng(seed)
    drawn = (random_field(rng, zeros=rng.choice([0, 0.2]), **options) for _ in range(count))
    return [case for case in drawn if case[2].max() > -np.inf]


def laws_of(logs):
    return np.concatenate([np.exp(summed(logs, [v]) - summed(logs, [])) for v in range(logs.ndim)])


@pytest.mark.parametrize("spread", [1, 900])
def test_exact_queries_match_enumeration(spread):
    for field, evidence, logs in cases(0, 60, spread=spread):
        assert field.log_partition(evidence) == approx(summed(logs, []))
        assert_allclose(field.marginals(evidence=evidence).probabilities, laws_of(logs), rtol=1e-8, atol=1e-290)
        assert field.most_probable(evidence=evidence).log_score == approx(logs.max())


def test_belief_propagation_is_exact_on_trees():
    for field, evidence, logs in cases(1, 60, tree=True, spread=3):
        post = field.marginals(evidence=evidence, method="bp")
        assert post.exact and post.log_partition == approx(summed(logs, []))
        assert_allclose(post.probabilities, laws_of(logs), atol=1e-12)


def test_loopy_methods_are_close_on_a_weak_grid_and_say_how_they_ended():
    grid = ss.MRF.ising(np.random.default_rng(2).normal(size=(5, 5)) / 2, 0.15)
    truth = grid.marginals()
    for method, error in ("bp", 0.003), ("meanfield", 0.05), ("gibbs", 0.01):
        post = grid.marginals(method=method)
        assert post.converged and not post.exact and "Approximate" in str(post)
        assert_allclose(post.probabilities, truth.probabilities, atol=error)
    assert grid.log_partition(method="bp") == approx(truth.log_partition, abs=0.02)
    assert not grid.marginals(method="bp", max_iter=2).converged
    assert not ss.MRF.ising(np.zeros((4, 4)), 3.0).marginals(method="gibbs", chains=8).converged
    with pytest.raises(ss.InputError, match="no option 'damping'"):
        grid.marginals(method="gibbs", damping=0.5)


def test_bounds_hold():
    loose = 0
    for field, evidence, logs in cases(3, 60):
        log_z = float(summed(logs, []))
        upper, lower = (
            field.log_partition(evidence, method="minibucket", table_cells=6),
            field.log_partition(evidence, method="meanfield"),
        )
        assert -np.inf < lower <= log_z + 1e-9 <= upper + 2e-9
        assert field.log_partition(evidence, method="minibucket") == approx(log_z)
        loose += upper > log_z + 1e-6
        assert upper == approx(log_z) or not upper.exact
        for method, options in (
            ("mplp", {}),
            ("minibucket", {"table_cells": 6}),
            ("search", {}),
            ("search", {"moves": 5, "max_memory": 1}),
        ):
            try:
                best = field.most_probable(evidence=evidence, method=method, **options)
            except ss.CannotSolve:
                assert method != "search"
                continue
            assert best.log_score == approx(logs[tuple(best.indices)])
            assert best.log_score - 1e-9 <= logs.max() <= best.diagnostics["bound"] + 1e-9
            assert best.log_score == approx(logs.max()) or not (best.exact or method == "search")
    assert loose > 5


@pytest.mark.parametrize("zeros", [0, 0.15])
def test_a_beam_of_any_width_keeps_a_true_bound_and_a_wide_one_closes_it(zeros):
    rng, proved = np.random.default_rng(5), dict.fromkeys([2, 9, 81], 0)
    pairs = list(itertools.combinations(range(7), 2))
    for _ in range(15):
        tables = np.where(rng.random((21, 3, 3)) < zeros, 0, np.exp(rng.normal(size=(21, 3, 3))))
        tables[:, 0, 0] = 0.5  # One assignment is always possible.
        field = ss.MRF(dict.fromkeys(range(7), range(3)), list(map(ss.Factor, pairs, tables)))
        best = field.most_probable().log_score
        for cells in proved:
            with contextlib.suppress(ss.CannotSolve):
                found = field.most_probable(method="minibucket", table_cells=cells)
                assert found.log_score - 1e-9 <= best <= found.diagnostics["bound"] + 1e-9
                assert found.log_score == approx(best) or not found.exact
                proved[cells] += found.exact
    assert proved[2] < proved[81] == 15


def test_graph_cuts_match_the_junction_tree():
    rng = np.random.default_rng(4)
    for trial in range(60):
        pairwise, unary = rng.normal(size=(2, 2)), rng.normal(size=(*rng.integers(1, 11, 2), 2)) * rng.choice([0.3, 2])
        pairwise[0, 0] += max(0, pairwise[0, 1] + pairwise[1, 0] - pairwise.trace()) + rng.random()
        pairwise[0, 1] = -np.inf if trial % 7 == 0 else pairwise[0, 1]
        grid, evidence = ss.MRF.grid(np.round(unary) if trial % 3 else unary, pairwise), {0: 1} if trial % 2 else None
        found = grid.most_probable(evidence=evidence, method="graphcut")
        assert found.exact and found.array.shape == unary.shape[:2]
        assert (
            found.log_score
            == approx(grid.most_probable(evidence=evidence).log_score)
            == grid.factor_graph.log_scores(found.indices[None])[0]
        )
    with pytest.raises(ss.InputError, match="over 0 and 1 favours differing"):
        ss.MRF.ising(np.zeros((2, 2)), -1).most_probable(method="graphcut")


def test_no_expansion_improves_on_what_alpha_expansion_returns():
    rng = np.random.default_rng(5)
    for _ in range(10):
        grid = ss.MRF.potts(rng.normal(size=(3, 3, 4)), 0.8)
        found, moves = (
            grid.most_probable(method="expansion"),
            np.array(list(itertools.product([False, True], repeat=9))),
        )
        assert found.converged and not found.exact
        assert max(
            grid.factor_graph.log_scores(np.where(moves, alpha, found.indices)).max() for alpha in range(4)
        ) == approx(found.log_score)


def test_sampling_methods_on_networks():
    net, known = random_network(np.random.default_rng(6), 7, zeros=0), {"evidence": {6: 0}, "do": {1: 0}}
    logs, order = log_joint(net, **known), np.argsort(list(net.variables))
    for method in ("gibbs", "weighting"):
        post = net.marginals(method=method, **known)
        assert post.converged
        assert_allclose(np.concatenate([post.vector(net.variables.names[v]) for v in order]), laws_of(logs), atol=0.02)
    assert net.log_evidence(method="weighting", **known) == approx(summed(logs, []), abs=0.02)
    assert net.to_mrf().log_partition({6: 0}) == approx(net.log_evidence({6: 0}))
    draws = net.gibbs(3000, 0, thin=2, **known)
    assert (draws.to_frame()["0"] == 0).mean() == approx(draws[0][0], abs=0.04)


def test_zeros_that_trap_a_chain_are_reported():
    net = ss.BayesNet([binary("a", 0.001), binary("b", 0.001), binary("either", [0, 1, 1, 1], "ab")])
    post = net.marginals(method="gibbs")
    assert not post.converged and "'a', 'b', 'either'" in post.diagnostics["not_mixing"]
    assert net.marginals(evidence={"either": 0}, method="gibbs").converged


def test_structure():
    pair = [[1, 2], [2, 1]]
    field = ss.MRF(dict.fromkeys("abcde", (0, 1)), [ss.Factor(list(each), pair) for each in ("ab", "bc", "ca", "cd")])
    assert field.maximal_cliques() == [("a", "b", "c"), ("c", "d"), ("e",)]
    assert len(list(field.cliques())) == 10
    assert (field.markov_blanket("c"), field.open_path("a", "d")) == (("a", "b", "d"), ("a", "c", "d"))
    assert field.separated(["a", "b"], "d", given="c") and not field.separated("a", "d", given=["b"])


def test_hammersley_clifford():
    rng, cycle = np.random.default_rng(7), [("a", "b"), ("a", "d"), ("b", "c"), ("c", "d")]
    variables = dict(zip("abcd", [range(2), range(3), range(2), range(2)], strict=True))
    field = ss.MRF(variables, [ss.Factor(edge, rng.random([len(variables[v]) for v in edge]) + 0.1) for edge in cycle])
    table = ss.JointTable(variables, field.joint(list("abcd")).probabilities)
    assert table.minimal_graph() == cycle and not table.markov_properties(cycle).counter_examples
    assert_allclose(table.factorize().joint(list("abcd")).probabilities, table.probabilities)
    failure = table.markov_properties(cycle[1:]).counter_examples["pairwise"]
    assert failure.together == approx(
        np.exp(field.log_evidence(failure.a | failure.b | failure.given) - field.log_evidence(failure.given))
    )
    assert failure.together != approx(failure.apart)


def test_with_zeros_the_properties_part_and_the_theorem_is_refused():
    def copies(size, groups):
        table = np.zeros([2] * size)
        for bits in itertools.product([0, 1], repeat=max(groups) + 1):
            table[tuple(bits[group] for group in groups)] = 1
        return ss.JointTable(dict.fromkeys(range(size), (0, 1)), table)

    three, four = (
        copies(3, [0, 0, 0]).markov_properties([(1, 2)]),
        copies(4, [0] * 4).markov_properties([(0, 1), (2, 3)]),
    )
    assert (three.pairwise, three.local, four.local, four.global_) == (True, False, True, False)
    with pytest.raises(ss.InputError, match="strictly positive"):
        copies(3, [0, 0, 0]).factorize()


@pytest.mark.parametrize("blanks", [0, 0.1])
@pytest.mark.parametrize("method", [None, "pseudo"])
def test_a_field_is_recovered_from_its_samples(method, blanks):
    rng, truth = np.random.default_rng(8), ss.MRF.ising([[0.3, -0.5], [0, 0.2]], 0.4)
    table = pl.DataFrame(
        [column.set(pl.Series(rng.random(len(column)) < blanks), None) for column in truth.sample(20_000, seed=0)]
    )
    fitted = ss.MRF.fit(table, truth.edges, method=method)
    assert fitted.report.converged and bool(fitted.report.notes) == bool(method)
    assert_allclose(fitted.joint(list("0123")).probabilities, truth.joint(range(4)).probabilities, atol=0.01)
    if not (method or blanks):  # Maximum likelihood matches each clique's frequencies.
        assert fitted.joint(["0", "1"])[1, 1] == approx(((table["0"] == 1) & (table["1"] == 1)).mean(), abs=1e-5)


def test_a_graph_crf_on_a_chain_is_the_linear_crf(tmp_path):
    rng = np.random.default_rng(9)
    y = [rng.integers(3, size=n).tolist() for n in rng.integers(1, 7, 30)]
    x = [[{"f": k + rng.normal(), f"a{rng.integers(4)}": 1} for k in own] for own in y]
    y[0][0] = None
    linear = ss.CRF.fit(ss.Sequences(x), ss.Sequences(y), transition_attributes=["a0"], tol=1e-12)
    graphs = [
        ss.FeatureGraph(own, list(itertools.pairwise(range(len(own)))), [{"a0": step.get("a0")} for step in own[1:]])
        for own in x
    ]
    ss.save(ss.GraphCRF.fit(graphs, y, tol=1e-12), tmp_path / "g.json")
    general = ss.load(tmp_path / "g.json")
    assert general.report.objective == approx(linear.report.objective, rel=1e-9)
    for graph, own, labels in zip(graphs, x, y, strict=True):
        assert_allclose(general.marginals(graph).array, linear.smooth(own), atol=1e-5)
        assert general.decode(graph).array.tolist() == linear.decode(own).states.tolist()
        assert general.log_likelihood(graph, labels) == approx(linear.log_likelihood(own, labels), abs=1e-4)


@pytest.mark.parametrize("method", ["likelihood", "pseudo"])
def test_an_undirected_graph_crf_learns_to_smooth(method):
    rng, grid = np.random.default_rng(10), ss.MRF.ising(np.zeros((5, 5)), 0.6)
    labels = grid.sample(60, seed=0).to_numpy()
    noisy = labels + 1.5 * rng.normal(size=labels.shape)
    graphs = [ss.FeatureGraph(each[:, None], grid.edges) for each in noisy]
    crf = ss.GraphCRF.fit(graphs[:40], labels[:40], directed=False, method=method)
    decoded = np.array([crf.decode(graph).array for graph in graphs[40:]])
    assert (decoded == labels[40:]).mean() > (np.sign(noisy[40:]) == labels[40:]).mean() + 0.08
    turned = ss.FeatureGraph(noisy[0][:, None], [edge[::-1] for edge in grid.edges])
    assert_allclose(crf.marginals(turned).array, crf.marginals(graphs[0]).array)


@pytest.mark.parametrize("name", ["f.json", "f.toml", "f.uai", "pickle"])
def test_fields_come_back(name, tmp_path):
    for field in (
        cases(11, 5)[0][0],
        ss.MRF.grid(np.random.default_rng(0).normal(size=(2, 3, 2)), [[0, -np.inf], [0, 1]]),
    ):
        if name != "pickle":
            ss.save(field, tmp_path / name)
        back = pickle.loads(pickle.dumps(field)) if name == "pickle" else ss.load(tmp_path / name)
        assert_allclose(back.marginals().probabilities, field.marginals().probabilities, rtol=1e-13 * (name == "f.uai"))


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ([[[1, -1], [1, 1]]], r"factor over 'x', 'y' holds -1 at \[0, 1\]"),
        ([[[1, np.nan], [1, 1]]], "factor over 'x', 'y' holds nan"),
        ([[[1, 1, 1], [1, 1, 1]]], r"factor over 'x', 'y' has shape \(2, 3\)"),
        ([[[0, 0], [0, 0]]], "factor over 'x', 'y' is all zeros"),
        ([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], "factor over 'x', 'y' rules out all"),
    ],
)
def test_a_bad_factor_is_named(tables, message):
    with pytest.raises(ss.SepsetError, match=message):
        ss.MRF({"x": [0, 1], "y": [0, 1]}, [ss.Factor(["x", "y"], table) for table in tables]).marginals()


MAXIMA = {"Alchemy_11": 583.6918, "CSP_12": -1.3704, "DBN_14": 151.1554, "Grids_11": 168.4606, "Grids_12": 302.1929}
MAXIMA |= {
    "ObjectDetection_11": -104.8209,
    "Pedigree_12": -23.4480,
    "Promedus_24": -6.1023,
    "Segmentation_12": -10.5245,
}


@pytest.mark.parametrize("name", MAXIMA)
def test_competition_instances(public, sepset, name):
    from pathlib import Path

    model = public(f"uai/{name}.uai")
    for task in ("PR", "MAR"):
        assert sepset("query", model, "--evidence-file", [f"{model}.evid"], f"-o out.{task}").status == 0
        ours, published = (Path(path).read_text().split() for path in (f"out.{task}", f"{model}.{task}"))
        assert ours[0] == published[0]
        assert_allclose(np.array(ours[1:], float), np.array(published[1:], float), rtol=1e-5, atol=2e-6)
    best = sepset("query", model, "--evidence-file", [f"{model}.evid"], "-o out.MAP --json").json
    field, states = ss.load(model), np.array(Path("out.MAP").read_text().split()[2:], int)
    assert (
        best["log_score"]
        == approx(MAXIMA[name] * np.log(10), abs=2e-4)
        == field.factor_graph.log_scores(states[None])[0]
    )


def test_the_horse_comes_back(public):
    from matplotlib.image import imread

    clean = imread(public("images/horse.png"))[:, :, 0] > 0.5
    noisy = clean ^ (np.random.default_rng(0).random(clean.shape) < 0.2)
    grid = ss.MRF.potts(np.log(np.where(noisy[:, :, None] == [0, 1], 0.8, 0.2)), 1.0)
    assert (grid.most_probable(method="graphcut").array == clean).mean() > 0.99
    with pytest.raises(ss.TooLarge, match="graphcut"):
        grid.most_probable()


def test_chains_do_not_agree_on_one_of_two_mirrored_modes():
    for seed, coupling in itertools.product(range(8), (1.0, -1.0)):
        assert not ss.MRF.ising(np.zeros((8, 8)), coupling).marginals(method="gibbs", samples=300, seed=seed).converged
