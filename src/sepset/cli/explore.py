"""`sepset explore`."""

import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Option

from sepset import kinds
from sepset.cli import explain, options
from sepset.cli.loading import ModelFile
from sepset.core.errors import InputError, needs_extra


def command(
    model_path: options.Model,
    data_path: explain.DataFile = None,
    *,
    typed: explain.TypedData = None,
    evidence: explain.Evidence = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="Default: a free one.", show_default=False)] = 0,
    browser: Annotated[bool, Option("--browser/--no-browser", help="Whether to open the page.")] = True,
    columns: options.Columns,
    file: options.File,
) -> None:
    """Open a page, served to this machine only, on which to explore a model. Ctrl-C ends it."""
    with needs_extra("explore", "the page"):
        from sepset.views.explorer.server import make_server

    loaded = ModelFile.load(model_path)
    loaded.require_kind("explore", [kind for kind in kinds.KINDS if kind.page is not None])
    if (data_path or typed) and not loaded.kind.page_takes_data:
        raise InputError(f"a {loaded.kind.name} is explored with no data; its start is chosen on the page")
    data = explain.read_data(loaded.model, data_path, typed, evidence, columns, file)

    with make_server(loaded.model, data, Path(model_path).name, port) as server:
        address = f"http://127.0.0.1:{server.server_port}/"
        print(address, flush=True)
        if browser:
            webbrowser.open(address)
        server.serve_forever()
