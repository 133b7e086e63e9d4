"""What all the pages share, with no browser."""

import numpy as np
import pytest

import sepset as ss
from sepset.views.explorer.pages import percent
from sepset.views.explorer.server import make_server, page_for


def test_a_share_never_rounds_to_certainty():
    assert [percent(share) for share in (0, 1e-9, 1 - 1e-9, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]


def test_models_that_have_no_page(examples):
    with pytest.raises(ss.TooLarge, match="a chain of up to"):
        page_for(ss.MarkovChain(np.eye(300)), None)
    with pytest.raises(ss.InputError, match="this filter has no page"):
        page_for(ss.load(examples / "boxes.toml").stream(), None)


def test_a_port_that_is_taken():
    chain = ss.MarkovChain(np.eye(2))
    with make_server(chain, None, "first") as first, pytest.raises(ss.InputError, match="cannot be opened"):
        make_server(chain, None, "second", first.server_port)


def test_a_chain_starts_from_a_name_or_from_its_initial_distribution():
    page = page_for(ss.MarkovChain(np.eye(2), ["1", "0"], initial=[0.25, 0.75]), None)
    assert page.context({}, None)["boxes"][0].probability == "25.0%"
    assert page.context({"start": "1"}, None)["boxes"][0].probability == "100.0%"
    with pytest.raises(ss.InputError, match="unknown state '2'"):
        page.context({"start": "2"}, None)


def test_a_large_chain_lists_every_transition_with_the_likeliest_first():
    moves = np.random.default_rng(0).dirichlet(np.ones(50), 50)
    shown = page_for(ss.MarkovChain(moves), None).context({}, None)
    assert shown["diagram"] is None
    _, leaving = shown["rows"][7]
    expected = [(str(state), f"{moves[7, state]:.3g}") for state in np.argsort(-moves[7])]
    assert [(weight.target, weight.text) for weight in leaving] == expected
