"""The pages on sequences and chains, in Chromium."""

import numpy as np
import pytest
from browsing import DESKTOP, PHONE, expect, fits_the_window, focus_is_in_sight, opened, settle, shows

import sepset as ss

# Every piece of text under some elements that overlaps another, leaves its own element, or is off the screen.
ILLEGIBLE = """(selector) => {
    const faults = [];
    const boxes = [];
    for (const root of document.querySelectorAll(selector)) {
        const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
        while (texts.nextNode()) {
            const node = texts.currentNode;
            if (!node.data.trim()) continue;
            const range = document.createRange();
            range.selectNodeContents(node);
            const holder = node.parentElement.closest("th, td, .state-box").getBoundingClientRect();
            for (const box of range.getClientRects()) {
                const isOutside = box.left < holder.left - 1 || box.right > holder.right + 1 ||
                    box.bottom > holder.bottom + 1;
                const isOffScreen = box.right > innerWidth && !root.closest("#diagram");
                const overlaps = boxes.some(([other, text]) => text !== node &&
                    Math.min(box.right, other.right) - Math.max(box.left, other.left) > 1 &&
                    Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top) > 2);
                if (box.width && (isOutside || isOffScreen || overlaps)) faults.push(node.data);
                boxes.push([box, node]);
            }
        }
    }
    return boxes.length ? faults : ["nothing was found"];
}"""


def long_names(count):
    prefixes = ["a_long_prefix_that_many_states_share_", "许多状态共用的一个很长的名字的开头"]
    return [f"{prefixes[number % 2]}{number}" for number in range(count)]


def test_a_trellis_by_keyboard_through_reload_and_back(browser, examples):
    with opened(browser, ss.load(examples / "boxes.toml")) as page:
        page.fill("#text", "red white red")
        page.keyboard.press("Enter")
        shows(page, "#facts", "P(path, O) = 0.0147")
        page.check("#backward")
        expect(page.locator("#step")).to_have_value("3")
        page.focus("#next")
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        shows(page, ".formula >> nth=0", "= 0.2451")
        assert focus_is_in_sight(page)
        page.reload()
        shows(page, ".formula >> nth=0", "= 0.2451")
        page.go_back()
        shows(page, ".formula >> nth=0", "= 0.54")
        expect(page.locator("#step")).to_have_value("2")
        expect(page.locator("#text")).to_have_value("red white red")
        expect(page.locator("#backward")).to_be_checked()


def test_a_files_chosen_sequence_survives_a_reload_and_names_stay_text(browser):
    tagger = ss.Tagger.fit([["the", "dog"]] * 2, [["<i>", "N"]] * 2)
    content = b"the dog\n<img src=x> dog.\n"
    with opened(browser, tagger, viewport=PHONE) as page:
        page.set_input_files("#file", {"name": "<b>.txt", "mimeType": "text/plain", "buffer": content})
        shows(page, "#answer", "the/<i> dog/N")
        page.select_option("#choose", "2")
        expect(page.locator("#text")).to_have_value("<img src=x> dog.")
        page.reload()
        expect(page.locator("#choose")).to_have_value("2")
        shows(page, ".formula >> nth=0", "<i>")
        assert page.locator("img, main i").count() == 0
        page.select_option("#choose", "1")
        shows(page, "#answer", "the/<i> dog/N")
        page.click(".piece >> nth=1")
        expect(page.locator("#step")).to_have_value("2")
        assert fits_the_window(page)


@pytest.mark.parametrize("count", [2, 50])
def test_no_label_or_number_of_a_trellis_is_cut_or_overlapped(browser, count):
    rng = np.random.default_rng(0)
    symbols = ["internationalisation_and_more", "一个很长很长的观测符号", "x"]
    emissions = ss.Categorical(rng.dirichlet(np.ones(3), count), symbols)
    model = ss.HMM(np.full(count, 1 / count), rng.dirichlet(np.ones(count), count), emissions, long_names(count))
    with opened(browser, model, symbols * 100, query="?mode=forward&step=300&all=1") as page:
        assert page.locator(".trellis th.name").all_inner_texts() == long_names(count)
        for viewport in (DESKTOP, {"width": 720, "height": 800}, PHONE):
            page.set_viewport_size(viewport)
            assert page.evaluate(ILLEGIBLE, ".trellis") == []
            assert fits_the_window(page)


def test_a_chains_slider_agrees_with_its_numbers_after_back(browser, examples):
    with opened(browser, ss.load(examples / "shop.toml")) as page:
        page.focus("#slider")
        page.keyboard.press("End")
        shows(page, '[aria-label="buy"] .now', "18.5%")
        page.select_option("#start", "buy")
        shows(page, '[aria-label="buy"] .now', "100.0%")
        assert page.url.endswith("&start=buy&steps=100")
        page.go_back()
        shows(page, '[aria-label="buy"] .now', "18.5%")
        expect(page.locator("#start")).to_have_value("")
        page.go_back()
        shows(page, "#status", "after 0 steps")
        expect(page.locator("#slider")).to_have_value("0")


def test_a_chain_in_continuous_time_under_the_slider(browser, examples):
    with opened(browser, ss.load(examples / "illness.toml")) as page:
        page.focus("#slider")
        for _ in range(5):
            page.keyboard.press("ArrowRight")
        shows(page, '[aria-label="well"] .now', "83.7%")
        settle(page)
        assert page.url.endswith("&time=1")


@pytest.mark.parametrize("count", [12, 14])
def test_a_chain_of_a_dozen_states_or_more_is_legible(browser, count):
    moves = 0.25 * np.eye(count, k=1) + 1.2e-5 * np.eye(count, k=-1)
    moves += np.diag(1 - moves.sum(axis=1))
    with opened(browser, ss.MarkovChain(moves, long_names(count))) as page:
        assert page.locator(".state-box b").all_inner_texts() == long_names(count)
        assert page.locator(".weight:not(:empty)").count() == 3 * count - 2
        shows(page, "#states tbody tr:last-child", "1.2e-05")
        shows(page, "#states tbody tr:last-child", "0.99999")
        for viewport in (DESKTOP, PHONE):
            page.set_viewport_size(viewport)
            assert page.evaluate(ILLEGIBLE, "#states, .state-box") == []
            assert fits_the_window(page)


def test_a_dynamic_network_on_a_phone(browser, examples):
    with opened(browser, ss.load(examples / "umbrella.toml"), viewport=PHONE) as page:
        page.fill("#text", "Umbrella: yes yes")
        page.keyboard.press("Enter")
        shows(page, '[aria-label="Rain"] td.filtered >> nth=0', "81.8%")
        page.click("#next")
        shows(page, '[aria-label="Rain"] td.filtered >> nth=0', "88.3%")
        assert page.evaluate(ILLEGIBLE, "#variables") == []
        assert fits_the_window(page)


# The matches of a pattern, in the text under some elements, that a line breaks in.
BROKEN = """([selector, pattern]) => {
    const broken = [];
    let count = 0;
    for (const root of document.querySelectorAll(selector)) {
        const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
        while (texts.nextNode()) {
            for (const match of texts.currentNode.data.matchAll(new RegExp(pattern, "g"))) {
                const range = document.createRange();
                range.setStart(texts.currentNode, match.index);
                range.setEnd(texts.currentNode, match.index + match[0].length);
                if (new Set(Array.from(range.getClientRects(), box => box.top)).size > 1) broken.push(match[0]);
                count += 1;
            }
        }
    }
    return count ? broken : ["nothing was found"];
}"""


@pytest.mark.parametrize("states", [["box one", "box two"], ["B-ORG", "I-ORG"]])
def test_no_line_breaks_in_a_states_name_or_in_an_exponent(browser, states):
    model = ss.HMM([0.5, 0.5], np.full((2, 2), 0.5), ss.Categorical([[0.9, 0.1], [0.1, 0.9]]), states)
    with opened(browser, model, [0, 1] * 20, query="?mode=forward&step=40") as page:
        for width in range(300, 420, 12):
            page.set_viewport_size({"width": width, "height": 667})
            assert page.evaluate(BROKEN, ["#answer", "|".join(states)]) == []
            assert page.evaluate(BROKEN, [".formula", r"[\d.]+e-\d+"]) == []


@pytest.mark.parametrize("name", ["shop.toml", "illness.toml"])
def test_a_small_chains_diagram_fits_a_phone(browser, examples, name):
    with opened(browser, ss.load(examples / name), viewport=PHONE) as page:
        assert page.locator("#diagram").evaluate("diagram => diagram.scrollWidth <= diagram.clientWidth")
        assert page.locator("#diagram svg:visible").count() == 1
        assert page.evaluate(ILLEGIBLE, ".state-box") == []
