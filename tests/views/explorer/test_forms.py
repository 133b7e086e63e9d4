"""The pages' answers to their forms, with no browser."""

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import sepset as ss
from sepset.views.explorer.pages import percent
from sepset.views.explorer.server import make_server, page_for


def test_a_share_never_rounds_to_certainty():
    assert [percent(share) for share in (0, 1e-9, 1 - 1e-9, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]


@pytest.mark.parametrize(("mode", "value"), [("backward", "0.2451"), ("viterbi", "0.0147")])
def test_the_trellis_shows_the_textbooks_numbers(examples, mode, value):
    page = page_for(ss.load(examples / "boxes.toml"), ["red", "white", "red"])
    step = "0" if mode == "backward" else "2"
    assert value in str(page.context({"mode": mode, "step": step}, None))
    with pytest.raises(ss.InputError, match="step must be a whole number"):
        page.context({"step": "last"}, None)


def test_a_long_sequence_is_shown_around_its_step(examples):
    page = page_for(ss.load(examples / "boxes.toml"), ["red"] * 60)
    assert "e-1" in str(page.context({"mode": "forward", "step": "55"}, None))


def test_a_segmenter_takes_the_first_line_of_a_file():
    page = page_for(ss.Segmenter.fit([["今天", "好"]], "hmm"), None)
    context = page.context({}, SimpleUploadedFile("a.txt", "今天好\n好\n".encode()))
    assert context["text"] == "今天好"
    assert "error" not in context
    assert page.context({}, SimpleUploadedFile("a.txt", b" "))["error"] == "the file is empty"


def test_a_chain_opens_on_its_initial_distribution():
    page = page_for(ss.MarkovChain(np.eye(2), initial=[0.25, 0.75]), None)
    assert "the initial distribution" in str(page.context({}, None))


def test_models_that_have_no_page():
    with pytest.raises(ss.TooLarge, match="a chain of up to"):
        page_for(ss.MarkovChain(np.eye(300)), None)
    with pytest.raises(ss.InputError, match="has no page"):
        page_for(ss.CRF.from_weights("AB", {("x", "A"): 1.0}), None)


def test_a_port_that_is_taken():
    chain = ss.MarkovChain(np.eye(2))
    with make_server(chain, None, "first") as first, pytest.raises(ss.InputError, match="cannot be opened"):
        make_server(chain, None, "second", first.server_port)


def test_several_columns_are_typed_with_a_step_on_each_line():
    model = ss.HMM.fit(np.random.default_rng(0).normal(size=(20, 2)), 1)
    context = page_for(model, np.array([[0.5, 1.5], [2.5, np.nan]])).context({}, None)
    assert context["text"] == "0.5,1.5\n2.5,?"
    assert "error" not in context
