"""`sepset explore`."""

import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Option

from sepset.cli import explain, options
from sepset.core.errors import InputError, needs_extra


def command(
    model: options.Model,
    data: explain.Subject = None,
    *,
    typed: explain.Typed = None,
    evidence: explain.Evidence = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="Default: a free one.", show_default=False)] = 0,
    browser: Annotated[bool, Option("--browser/--no-browser", help="Whether to open the page.")] = True,
    columns: options.Columns,
    file: options.File,
) -> None:
    """Open a page, served to this machine only, on which to explore a model. Ctrl-C ends it."""
    from sepset.cli import show

    with needs_extra("explore", "the page"):
        from sepset.views.explorer.server import make_server
    loaded = show.load(model, "explore", "bayesnet", "mrf", "hmm", "tagger", "segmenter", "chain")
    if loaded.kind == "chain" and (data or typed):
        raise InputError("a chain is explored with no data; its start is chosen on the page")
    with make_server(
        loaded, explain.subject(loaded, data, typed, evidence, columns, file), Path(model).name, port
    ) as server:
        print(address := f"http://127.0.0.1:{server.server_port}/", flush=True)
        if browser:
            webbrowser.open(address)
        server.serve_forever()
