"""What a verb prints and writes. Results go to standard output, and remarks to standard error."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from sepset.core.errors import InputError
from sepset.core.names import printable
from sepset.core.report import Callback, Progress
from sepset.formats import files
from sepset.views.document import Document, rows_table
from sepset.views.report import sentence

if TYPE_CHECKING:
    import polars as pl

PICTURES = (".png", ".svg", ".pdf")


def is_terminal() -> bool:
    return sys.stdout.isatty()


def remark(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        print(printable(sentence(note)), file=sys.stderr)


def print_document(document: Document) -> None:
    from rich.console import Console

    console = Console()
    for line, bold in document.lines():
        printed = line.encode(console.encoding, "backslashreplace").decode(console.encoding)
        console.out(printed, style="bold" if bold else None, highlight=False)


def print_json(value: Any) -> None:
    """One line of JSON. It has no infinities, so they are the strings "inf" and "-inf"."""
    with files.writing("-") as stream:
        stream.write(msgspec.json.encode(_plain(value)) + b"\n")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind == "f" and np.isfinite(value).all() else _plain(value.tolist())
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, float) and np.isinf(value) else value


def print_rows(frame: "pl.DataFrame", output: str | None, as_json: bool, facts: dict[str, Any] | None = None) -> None:
    """A result with many rows: to a file, as JSON with `facts`, as CSV down a pipe, or its ends on a terminal."""
    from sepset.formats.tables.writer import write_table

    if output is not None:
        write_table(frame, output)
    if as_json and output != "-":
        print_json((facts or {}) | ({} if output else {"rows": msgspec.Raw(frame.write_json())}))
    elif output is None and is_terminal():
        table = rows_table("", frame.columns, frame.get_columns(), 40)
        print_document(Document().add(table, *(["Write all rows with -o FILE."] if len(frame) > 40 else [])))
    elif output is None:
        write_table(frame, "-")


def check_outputs(inputs: Iterable[str | None], *outputs: tuple[str | None, Callable[[str], object]]) -> None:
    """Refuse, before the work, an output with a wrong extension or no folder, or that would replace an input."""
    read = [Path(path) for path in inputs if path not in (None, "-") and path is not None and Path(path).is_file()]
    for path, check_extension in outputs:
        if path is not None:
            check_extension(path)
            files.check_writable(path)
            if Path(path).exists() and any(Path(path).samefile(each) for each in read):
                raise InputError(f"{path} is an input, and would be overwritten; choose another name")


def check_picture(path: str) -> str:
    if (found := Path(path).suffix.lower()) not in PICTURES:
        raise InputError(f"{path}: a picture's name must end in one of {', '.join(PICTURES)}")
    return found


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    """Graphviz's own copy of Fontconfig complains, on descriptor 2, of settings meant for the system's newer one."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def save_picture(path: str | None, draw: Callable[[], Any]) -> None:
    if path is None:
        return
    picture = draw()
    with warnings.catch_warnings(record=True) as caught, _quiet_libraries():
        warnings.simplefilter("always")
        picture.savefig(buffer := io.BytesIO(), format=check_picture(path)[1:])
    if any("Glyph" in str(warning.message) for warning in caught):
        remark(["some letters have no installed font, and show as boxes; for Chinese, install Noto Sans CJK"])
    with files.writing(path) as stream:
        stream.write(buffer.getvalue())


@contextmanager
def progress() -> Iterator[Callback]:
    """A callback that shows how a fit is going, when standard error is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.BarColumn(20),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        display.console.show_cursor()  # Ctrl-C leaves no time to bring it back.
        task = display.add_task("starting", total=None)

        def show(step: Progress) -> None:
            held_out = "" if step.held_out is None else f", held out {step.held_out:.1f}"
            display.update(
                task, description=f"{step.stage}, iteration {step.iteration}: {step.objective:.4f}{held_out}"
            )

        yield show
