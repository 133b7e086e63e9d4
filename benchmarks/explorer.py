"""From a click on the explorer page to the frame that shows its answer, in headless Chromium."""

import shutil
import statistics
import threading
from collections.abc import Callable
from functools import partial

import sepset as ss
from benchmarks.harness import data_file, duration
from sepset.views.explorer.server import make_server

_CLICK = """id => new Promise(done => {
    const start = performance.now(), shown = () => setTimeout(() => done(performance.now() - start));
    document.addEventListener("htmx:afterSettle", () => requestAnimationFrame(shown), {once: true});
    document.getElementById(id).click();
})"""


def click(name: str) -> str:
    from playwright.sync_api import sync_playwright

    net = ss.load(data_file(f"bayesnet/{name}.bif"))
    if (program := shutil.which("chromium")) is None:
        return "skipped: no Chromium is on the path"
    with make_server(net, None, name) as server, sync_playwright() as driver:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page, times = driver.chromium.launch(executable_path=program).new_page(), []
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        for v in range(0, 30, 3):
            page.wait_for_timeout(500)
            times.append(page.evaluate(_CLICK, f"s{v}:1") / 1000)
        server.shutdown()
    return f"median {duration(statistics.median(times))}; slowest of ten {duration(max(times))}"


ROWS: dict[str, Callable[[], str]] = {f"a click on {name}": partial(click, name) for name in ("alarm", "hepar2")}
