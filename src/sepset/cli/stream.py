"""`sepset decode --stream`: a line out for each line in, as it arrives."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Option

from sepset.cli import options
from sepset.cli.loading import ModelFile
from sepset.core import interrupts
from sepset.core.errors import InputError
from sepset.kinds import Ability

if TYPE_CHECKING:
    from sepset.core.names import Name
    from sepset.core.sequences import Source
    from sepset.models.dynamic.streaming import DynamicFilter
    from sepset.models.hmm.model import HMM
    from sepset.models.hmm.streaming import Filter
    from sepset.tasks.streaming import RowDecoder

_Tracker = TypeVar("_Tracker", "Filter", "DynamicFilter")


@dataclass(frozen=True)
class StreamOptions:
    """Whether and how a file is decoded line by line."""

    stream: Annotated[bool, Option("--stream", help="Answer each line as it arrives, from the past alone.")] = False
    lag: Annotated[int, Option(metavar="N", min=0, help="With --stream, answer N lines late, and so better.")] = 0
    resume: Annotated[
        str | None, Option(metavar="FILE", help="With --stream, go on from this file, and save to it.")
    ] = None

    @property
    def any_given(self) -> bool:
        """Whether any of these options was passed."""
        return self != StreamOptions()


def run(
    loaded: ModelFile,
    data_path: str,
    live: StreamOptions,
    columns: options.Columns,
    file: options.File,
    *,
    unknown: str,
    as_json: bool,
) -> None:
    """Decode lines until they end or the process is stopped. Either way, save the filter and print the rows held."""
    from sepset.cli import console
    from sepset.formats import files, models
    from sepset.formats.series.arriving import arriving_rows

    loaded.require("--stream", Ability.HIDDEN_STATES, Ability.REPEATS_A_SLICE)
    decoder = _decoder(loaded, live, columns, unknown)
    printer = console.RowPrinter(as_json=as_json)
    try:
        with sigterm_as_interrupt(), interrupts.raised(), files.about(data_path):
            for row in arriving_rows(data_path, loaded.model, columns.selection(), file.reading(), console.remark):
                answered = decoder.update(row)
                if answered is not None:
                    printer.print(answered)
    finally:
        if live.resume is not None:
            models.save(decoder.tracker, live.resume)
        for held in decoder.remaining():
            printer.print(held)


def _decoder(loaded: ModelFile, live: StreamOptions, columns: options.Columns, unknown: str) -> "RowDecoder[Any, Any]":
    """What answers the lines, for an HMM or for a dynamic network."""
    tracker = _new_or_resumed_filter(loaded, live, loaded.model.stream(live.lag, unknown=unknown))
    if loaded.kind.can(Ability.HIDDEN_STATES):
        from sepset.tasks.streaming import StateDecoder

        return StateDecoder(tracker, _column_of_times(loaded.model, columns))

    from sepset.tasks.slices import SliceDecoder

    _check_lines_are_steps(columns, loaded.model.source)
    return SliceDecoder(tracker)


def _new_or_resumed_filter(loaded: ModelFile, live: StreamOptions, new: _Tracker) -> _Tracker:
    """The filter in the --resume file, if that exists; otherwise the `new` one, which has seen nothing."""
    from sepset.cli import console
    from sepset.formats import models
    from sepset.formats.stored.document import fields_of

    console.check_outputs([loaded.path], (live.resume, partial(models.check_extension, kind=new.kind)))
    if live.resume is None or not Path(live.resume).exists():
        return new

    saved = ModelFile.load(live.resume)
    saved.require("--resume", Ability.RESUMES_STREAM)
    tracker: _Tracker = saved.model
    same_model = fields_of(tracker.model) == fields_of(new.model)
    if not same_model or tracker.lag != new.lag or tracker.unknown != new.unknown:
        raise InputError(f"{live.resume} is of another model, --lag or --unknown; remove it, or choose another name")
    return tracker


def _column_of_times(model: "HMM", columns: options.Columns) -> "Name | None":
    """The column that a stream reads its times from; None for a model that moves in steps."""
    if model.rates is None:
        _check_lines_are_steps(columns, model.source)
        return None
    _refuse_idle_columns(columns, sorts=False)
    order = columns.order or (model.source.order if model.source else None)
    if order in (None, "none"):
        raise InputError("the model is in continuous time; name the column of times with --order")
    return order


def _check_lines_are_steps(columns: options.Columns, source: "Source | None") -> None:
    """For a model that moves in steps, and so takes each line for the next."""
    _refuse_idle_columns(columns, sorts=columns.order not in (None, "none"))
    if not columns.order:
        _check_times_can_be_ignored(source)


def _refuse_idle_columns(columns: options.Columns, *, sorts: bool) -> None:
    if columns.weights not in (None, "none"):
        raise InputError("--stream gives each line its own answer, so it has no use for --weights")
    if sorts or columns.step or columns.lines:
        raise InputError("--stream takes the lines as they come, so it has no --order, --step or --lines")


def _check_times_can_be_ignored(source: "Source | None") -> None:
    """A stream does not read the column of times that the model was learned with. Say so, or refuse if it matters."""
    from sepset.cli import console

    if source is None:
        return
    if source.step:
        raise InputError(
            f"the model counts a skipped {source.order!r} as a missing step, and a stream does not read "
            "times. Send a row of NA for each, and pass --order none"
        )
    if source.order:
        console.remark([f"lines are taken as they come, not sorted by {source.order!r}"])


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """A service is stopped by SIGTERM, and must still save its filter, or remove the draft of its output."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
