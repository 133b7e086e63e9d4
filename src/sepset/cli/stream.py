"""`sepset decode --stream`: a line out for each line in, as it arrives."""

import signal
import sys
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sepset.cli import options
from sepset.core import interrupts
from sepset.core.errors import InputError, SepsetError


@dataclass(frozen=True)
class Live:
    stream: Annotated[bool, Option("--stream", help="Answer each line as it arrives, from the past alone.")] = False
    lag: Annotated[int, Option(metavar="N", min=0, help="With --stream, answer N lines late, and so better.")] = 0
    resume: Annotated[
        str | None, Option(metavar="FILE", help="With --stream, go on from this file, and save to it.")
    ] = None


def _filter(path: str, live: Live, unknown: str) -> Any:
    from sepset.cli import console, show
    from sepset.formats import models
    from sepset.formats.stored.document import fields_of

    model = show.load(path, "--stream", "hmm")
    console.check_outputs([path], (live.resume, lambda name: models.check_extension(name, "filter")))
    if live.resume is None or not Path(live.resume).exists():
        return model.stream(live.lag, unknown=unknown)
    found = show.load(live.resume, "--resume", "filter")
    if fields_of(found.model) != fields_of(model) or (found.lag, found.unknown) != (live.lag, unknown):
        raise InputError(f"{live.resume} is of another model, --lag or --unknown; remove it, or choose another name")
    return found


def run(
    path: str, data: str, live: Live, columns: options.Columns, unknown: str, as_json: bool, file: options.File
) -> None:
    import sepset as ss
    from sepset.cli import console
    from sepset.core.names import unused
    from sepset.formats import files
    from sepset.formats.series.arriving import arriving_rows
    from sepset.formats.tables.writer import csv_line

    if columns.order not in (None, "none") or columns.step or columns.lines:
        raise InputError("--stream takes the lines as they come, so it has no --order, --step or --lines")
    tracker, waiting, headed = _filter(path, live, unknown), defaultdict[Any, deque[dict[str, Any]]](deque), as_json
    states, source = tracker.model.states, tracker.model.source
    if source and source.step and not columns.order:
        raise InputError(
            f"the model counts a skipped {source.order!r} as a missing step, and a stream does not read "
            "times. Send a row of NA for each, and pass --order none"
        )
    console.remark(
        [f"lines are taken as they come, not sorted by {source.order!r}"]
        if source and source.order and not columns.order
        else []
    )

    def answer(key: Any, law: Any) -> None:
        nonlocal headed
        row = waiting[key].popleft()
        added = {"state": states[law.argmax()]} | {
            f"p_{state}": p for state, p in zip(states, law.tolist(), strict=True)
        }
        row |= {unused(name, row): value for name, value in added.items()}
        if not headed:
            headed = sys.stdout.write(csv_line(row)) > 0
        if as_json:
            console.print_json(row)
        else:
            sys.stdout.write(csv_line(row.values()))
        sys.stdout.flush()

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # A service is stopped so, and must still save.
    try:
        with interrupts.raised(), files.about(data):
            arriving = arriving_rows(data, tracker.model, columns.selection(), file.reading(), console.remark)
            for line, cells, key, values in arriving:
                try:
                    step = tracker.update(values, key)
                except SepsetError as error:
                    raise type(error)(f"line {line}: {error}") from None
                waiting[key].append(cells | {unused("surprise", cells): step.surprise})
                if len(waiting[key]) > live.lag:
                    answer(key, step.lagged)
    finally:
        signal.signal(signal.SIGTERM, before)
        if live.resume is not None:
            ss.save(tracker, live.resume)
        for key, rows in waiting.items():
            for law in tracker.pending(key)[-len(rows) :] if rows else ():
                answer(key, law)
