"""The views of a Markov chain."""

import sepset as ss


def test_names_stay_text_in_a_drawing():
    from xml.etree import ElementTree

    names = ["<b>x</b>", "a\\Nb\\", 'q" & &amp;', "天气"]
    svg = ElementTree.fromstring(ss.plot(ss.MarkovChain([[0.25] * 4] * 4, names)).render("svg"))
    assert set(names) <= {element.text for element in svg.iter()}


def test_the_opening_histories_of_an_ergodic_process_are_not_shown_as_transient():
    fitted = ss.MarkovChain.fit(ss.MarkovChain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"]).sample(500, seed=0), order=2)
    assert b"stroke-dasharray" not in ss.plot(fitted).render("svg")
    working = str(ss.explain(fitted))
    assert "It is ergodic" in working and "transient" not in working
    assert f"{fitted.stationary(by_symbol=True)[0]:.6g}" in working.split("Summed over the runs")[1]
