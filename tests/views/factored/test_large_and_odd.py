"""Pictures, summaries and explanations of networks and fields that are too large to show whole, or otherwise odd."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx

import sepset as ss

STICKY = [[0.9, 0.1], [0.2, 0.8]]


def chain(length):
    later = [ss.CPT(f"v{n}", [0, 1], STICKY, f"v{n - 1}") for n in range(1, length)]
    return ss.BayesNet([ss.CPT("v0", [0, 1], [0.9999, 0.0001]), *later])


def complete(size):
    factors = [ss.Factor(pair, STICKY) for pair in combinations(range(size), 2)]
    return ss.MRF({n: [0, 1] for n in range(size)}, factors)


def potts(labels, side=6):
    return ss.MRF.potts(np.random.default_rng(0).normal(size=(side, side, labels)), 0.5)


def words(shown):
    return " ".join(str(shown).split())


def images(answer):
    return [panel.images[0].get_array().data for panel in ss.plot(answer).axes]


def test_a_large_network_is_drawn_around_what_was_asked_and_observed():
    source = ss.plot(chain(400).marginals("v300", {"v100": 1})).graph.string()
    assert "Shown: 150 of 400 variables" in source
    assert [n for n in (0, 70, 130, 200, 270, 330, 399) if f"v{n}<" in source] == [70, 130, 270, 330]


def test_a_drawing_marks_an_intervention_an_approximation_and_a_near_certainty():
    source = ss.plot(chain(3).marginals(do={"v1": 1}, method="bp")).graph.string()
    assert source.count("dotted") == 1
    assert "&lt;0.1" in source
    assert "&gt;99.9" in source
    assert "(approximate)" not in source  # Belief propagation is exact on a tree.
    assert "(approximate)" in ss.plot(complete(3).marginals(method="bp")).graph.string()


def test_a_model_is_plotted_with_a_dict_or_nothing():
    with pytest.raises(ss.InputError, match="give evidence as a dict"):
        ss.plot(chain(2), ["v0"])


def test_the_images_of_a_grid():
    binary = potts(2)
    assert images(binary)[0] == approx(binary.log_unary.argmax(axis=2))
    marginals = binary.marginals()
    assert images(marginals)[1][2, 3] == approx(marginals[2, 3][1])
    marginals = potts(3).marginals()
    assert images(marginals)[1][2, 3] == marginals.vector((2, 3)).argmax()
    assert len(images(binary.joint([0, 1]))) == 1


def test_a_field_beyond_exact_inference_is_still_shown():
    field = complete(45)
    assert "%" not in ss.plot(field).graph.string()
    assert "Variables have up to 2 states" in words(field)
    assert "The exact sum is too large to work through" in words(ss.explain(field))


def test_the_summary_of_an_image_counts_the_pixels_of_each_label():
    best = potts(2, side=15).most_probable(method="graphcut")
    ones = best.indices.sum()
    assert f"0 {225 - ones} 1 {ones}" in words(best)
    assert repr(best) == str(best)


def test_a_long_explanation_says_what_it_leaves_out():
    net = chain(70)
    assert "and 50 more" in words(ss.explain(net))
    assert "steps are left out" in words(ss.explain(net))
    assert "Only the first 60 findings" in words(ss.explain(net, {f"v{n}": 0 for n in range(65)}))
    assert "Every variable is observed, with probability 0.09999" in words(ss.explain(chain(2), {"v0": 0, "v1": 1}))


def test_paths_in_a_field():
    text = words(ss.explain(complete(6), between=[0, 1], given=[2]))
    assert "are not separated (the 12 shortest paths)" in text
    assert "blocked by 2, which is given" in text
    assert "7 potentials are left out" in text
    apart = ss.MRF({"a": [0, 1], "b": [0, 1]}, [ss.Factor("a", [1, 2])])
    assert "no path joins them" in words(ss.explain(apart))
    with pytest.raises(ss.InputError, match="`between` takes two"):
        ss.explain(apart, between="ab")


def test_the_one_open_path_is_shown_among_many_shorter_ones():
    middles = [f"m{n}" for n in range(13)]
    edges = [*((end, middle) for end in "ab" for middle in middles), ("a", "x"), ("x", "y"), ("y", "b")]
    field = ss.MRF({name: [0, 1] for name in [*"abxy", *middles]}, [ss.Factor(edge, STICKY) for edge in edges])
    text = words(ss.explain(field, between=["a", "b"], given=middles))
    assert "(12 of the paths)" in text
    assert text.count("blocked by") == 11
    assert "b open" in text


def test_long_tables_are_cut_short_in_a_summary():
    wide = ss.CPT("b", [0, 1], np.full((70, 2), 0.5), "a")
    net = ss.BayesNet([ss.CPT("a", [f"s{n}" for n in range(70)], np.full(70, 1 / 70)), wide])
    text = words(net)
    assert "s63 0.5" in text
    assert "s64 0.5" not in text
    assert "s69 1 0.5" not in words(net.to_mrf())


def test_a_drawing_stops_at_the_edge_of_what_is_connected():
    net = ss.BayesNet([ss.CPT(f"v{n}", [0, 1], [0.5, 0.5]) for n in range(200)])
    assert "Shown: 1 of 200 variables" in ss.plot(net.marginals("v7")).graph.string()
