"""What can be read in the boxes of a network's nodes."""

import pytest
from browsing import PHONE, expect, opened, settle
from factor_cases import binary

import sepset as ss

# Whether no state's name is cut short, and no box is higher than the room that the layout gave it.
NAMES_ARE_WHOLE = "names => names.every(name => name.scrollWidth <= name.clientWidth)"
BOXES_KEEP_THEIR_ROOM = "boxes => boxes.every(box => box.offsetHeight <= parseInt(box.style.minHeight) + 2)"


@pytest.fixture(scope="module")
def pair():
    """P(b = 1) is 0.55, and 0.9 when a = 1."""
    return ss.BayesNet([binary("a", 0.5), binary("b", [0.2, 0.9], ["a"])])


def test_a_phone_shows_each_priors_figure(browser, pair):
    with opened(browser, pair, query="?is.a=1", viewport=PHONE) as page:
        settle(page)
        expect(page.locator('[aria-label="b"] .prior:visible')).to_have_text(["was 45.0%", "was 55.0%"])


def test_the_graph_shows_the_prior_of_the_focused_bar(browser, pair):
    with opened(browser, pair, query="?is.a=1") as page:
        expect(page.locator(".prior:visible")).to_have_count(0)
        page.focus('[name="toggle.b"][value="0"]')
        page.keyboard.press("Tab")
        expect(page.locator(".prior:visible")).to_have_text(["was 55.0%"])


def test_the_graph_shows_the_prior_interval_of_the_focused_number(browser):
    net = ss.BayesNet([ss.Linear("x", intercept=10, variance=4), ss.Linear("y", slopes={"x": 1}, variance=4)])
    with opened(browser, net, query="?is.y=14") as page:
        page.focus('[name="set.x"]')
        expect(page.locator(".prior:visible")).to_have_text(["was 95%: 6.08 to 13.92"])


@pytest.mark.parametrize("stem", ["MAXIMUM_WORKLOAD_", "<b>x</b>&amp;", "天气" * 15, "a long name for a state, " * 3])
def test_states_that_differ_only_at_the_end_are_shown_whole(browser, stem):
    net = ss.BayesNet([ss.CPT("x", [f"{stem}1", f"{stem}2"], [0.5, 0.5])])
    with opened(browser, net) as page:
        page.click(".node button >> nth=0")
        settle(page)
        assert page.locator(".graph button span").evaluate_all(NAMES_ARE_WHOLE)
        assert page.locator(".graph .node").evaluate_all(BOXES_KEEP_THEIR_ROOM)


def test_alarm_fits_a_laptops_window(browser, public):
    alarm = ss.load(public("bayesnet/alarm.bif"))
    with opened(browser, alarm, {"CVP": "HIGH", "BP": "LOW", "HRBP": "HIGH"}) as page:
        expect(page.locator(".graph .node")).to_have_count(37)
        expect(page.locator("#movers li")).to_have_count(10)
        page.wait_for_function("() => document.documentElement.scrollHeight <= innerHeight")


def test_a_tall_box_keeps_its_room_in_a_shrunken_graph(browser):
    net = ss.BayesNet([ss.CPT("x", range(100), [0.01] * 100)])
    with opened(browser, net, query="?view=graph") as page:
        assert page.locator(".graph .node").evaluate_all(BOXES_KEEP_THEIR_ROOM)
