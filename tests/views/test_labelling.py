"""Summaries, plots and explanations of CRFs with many labels, many steps or no training."""

import pytest

import sepset as ss
from sepset.views.colours import colours

LABELS = [f"L{number}" for number in range(30)]
MANY = ss.CRF.from_weights(LABELS, {("x", "L0"): 1.0}, {("L3", "L7"): -4.0, ("L1", "L2"): 2.5})
FEW = ss.CRF.from_weights("AB", {("x", "A"): 1.0})


def test_many_labels_list_their_strongest_transitions():
    lines = str(MANY).partition("Strongest transitions")[2].splitlines()
    rows = [line.split() for line in lines if line.strip().startswith("L")]
    assert [(row[0], row[1], float(row[2])) for row in rows[:2]] == [("L3", "L7", -4), ("L1", "L2", 2.5)]


def test_feature_functions_are_counted():
    model = ss.CRF.from_functions("AB", [(len, 1.0)] * 2, [(len, 1.0)] * 3)
    assert "2 state features and 3 transition features" in str(model)


def test_given_weights_have_no_plot_of_training():
    plot = ss.plot(FEW)
    assert [panel.get_title(loc="left") for panel in plot.axes] == ["Transition weights", ""]  # and the colour bar


def test_a_graph_is_drawn_in_a_notebook(examples):
    assert ">Congestion<" in ss.plot(ss.load(examples / "season.toml"))._repr_svg_()


def test_only_a_model_or_a_result_is_drawn():
    with pytest.raises(ss.InputError, match="a str has no summary or plot"):
        ss.plot("model.json")


def test_the_plots_of_spans():
    x = ss.Sequences([[["x"], ["y"], ["z"]]] * 3)
    y = ss.Sequences([["B", "I", "O"]] * 3)
    model = ss.CRF.fit(x, y)
    for plot, words in [
        (ss.plot(model), "grey: forbidden"),
        (ss.plot(model.evaluate(x, y)), "F1 100.00% on whole spans"),
    ]:
        assert any(words in panel.get_title(loc="left") for panel in plot.axes)


def test_explanations_of_one_step_and_of_many():
    assert ": none." in ss.explain(FEW, [["unseen"]])._repr_html_()
    text = ss.explain(MANY, [["x"]] * 40).render("text")
    assert "steps are left out" in text
    assert "M at the other" in text


def test_only_a_model_is_saved(tmp_path):
    with pytest.raises(ss.InputError, match="save takes a model and then a path"):
        ss.save(tmp_path / "m.json", FEW)


def test_many_colours_all_differ():
    assert len(set(colours(60))) == 60
