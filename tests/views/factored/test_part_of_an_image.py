"""An answer about some pixels of an image says nothing of the others."""

import numpy as np
import pytest

import sepset as ss


@pytest.mark.parametrize("query", ["marginals", "most_probable"])
@pytest.mark.parametrize("labels", [2, 3])
def test_only_the_pixels_that_are_asked_for_or_known_are_drawn(query, labels):
    grid = ss.MRF.potts(np.random.default_rng(0).normal(size=(6, 6, labels)), 0.5)
    answer = getattr(grid, query)([3, 4], {20: 1})
    image = ss.plot(answer).axes[1].images[0].get_array()
    assert np.flatnonzero(~image.mask).tolist() == [3, 4, 20]
    assert image[3, 2] == 1


def test_only_those_pixels_are_counted():
    grid = ss.MRF.ising(np.ones((2, 150)), 0.1)
    best = grid.most_probable([*range(105), *range(150, 255)], {299: -1})
    assert " ".join(str(best).split()).endswith("label pixels -1 1 1 210")


@pytest.mark.parametrize(("side", "panels"), [(6, 3), (60, 2)])
def test_the_plot_of_a_grid_shows_the_evidence_and_the_marginals_if_they_are_in_reach(side, panels):
    grid = ss.MRF.ising(np.ones((side, side)), 0.5)
    axes = ss.plot(grid, {(1, 2): -1, (4, 0): 1}).axes
    image = axes[-1].images[0].get_array()
    assert len(axes) == panels and axes[-1].get_title(loc="left") + axes[-1].get_title() == "Evidence: 2 pixels"
    assert np.argwhere(~image.mask).tolist() == [[1, 2], [4, 0]] and image.compressed().tolist() == [0, 1]
    assert axes[-1].collections[0].get_offsets().tolist() == [[2, 1], [0, 4]]
