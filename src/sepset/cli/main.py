"""The list of verbs, and how the command ends: a user's mistake is one message and exit status 2."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

import sepset
from sepset import kinds
from sepset.cli.groups import with_groups
from sepset.core.allowance import short_lived
from sepset.core.errors import SepsetError

# Importing NumPy, Numba and Polars makes many objects and little garbage, and at Python's usual 700, looking for that
# would take a tenth of a small command's time.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000

_VERBS = {
    "read": "sepset.cli.read:command",
    "show": "sepset.cli.show:command",
    "score": "sepset.cli.score:command",
    "decode": "sepset.cli.decode:command",
    "query": "sepset.cli.query:command",
    "sensitivity": "sepset.cli.sensitivity:command",
    "value-of-information": "sepset.cli.value_of_information:command",
    "effect": "sepset.cli.effect:command",
    "solve": "sepset.cli.solve:command",
    "forecast": "sepset.cli.forecast:command",
    "sample": "sepset.cli.sample:command",
    "evaluate": "sepset.cli.evaluate:command",
    "explain": "sepset.cli.explain:command",
    "explore": "sepset.cli.explore:command",
    "compare": "sepset.cli.compare:command",
    "convert": "sepset.cli.convert:command",
    "edit": "sepset.cli.edit:command",
    "rank": "sepset.cli.rank:command",
}
_MISTAKE = 2  # the exit status


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sepset {sepset.__version__}")
        raise typer.Exit


def _before_any_verb(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Probabilistic graphical models. A model file knows its kind, so the verbs are the same for all."""


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """The whole command: the verbs, and under `fit` the commands that each kind of model lists.

    If `arguments` start with one of those, the rest are left out, as each takes milliseconds to import and to build.
    """
    verbs = _VERBS
    fits = {name: reference for kind in kinds.KINDS for name, reference in kind.fit_commands.items()}
    match arguments:
        case [verb, *_] if verb in verbs:
            verbs = {verb: verbs[verb]}
            fits = {}
        case ["fit", name, *_] if name in fits:
            verbs = {}
            fits = {name: fits[name]}

    fit = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Learn a model from data.")
    _add_commands(fit, fits)
    whole = typer.Typer(
        callback=_before_any_verb,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    whole.add_typer(fit, name="fit")
    _add_commands(whole, verbs)
    return whole


def _add_commands(app: typer.Typer, references: Mapping[str, str]) -> None:
    for name, reference in references.items():
        app.command(name)(with_groups(kinds.resolve(reference)))


class _RemarkHandler(logging.Handler):
    """Prints each thing that the library logs, once."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "sepset.core.jit":  # It logs each kernel by name.
            remark = "Compiling for this processor; later runs start at once."
        else:
            remark = record.getMessage()
        if remark not in self._printed:
            self._printed.add(remark)
            print(remark, file=sys.stderr)


@contextmanager
def _log_as_remarks() -> Iterator[None]:
    log = logging.getLogger("sepset")
    handler = _RemarkHandler()
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def run(arguments: list[str] | None = None) -> None:
    """Run the command, on the process's own arguments by default. It always ends by raising `SystemExit`."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # Nor is there any use in looking for garbage as the process ends.
    app = build_app(sys.argv[1:] if arguments is None else arguments)
    try:
        try:
            with _log_as_remarks(), short_lived():
                app(arguments, prog_name="sepset")
        finally:
            sys.stdout.flush()  # A full disk or a closed pipe must show here, where it can be handled.
    except SepsetError as error:
        _fail(error)
    except MemoryError:
        _fail("out of memory")
    except BrokenPipeError:
        _discard_output()
        sys.exit(1)
    except OSError as error:
        _discard_output()
        _fail(f"{error.filename or 'the output cannot be written'}: {error.strerror or error}")


def _discard_output() -> None:
    """Python flushes standard output again as it exits, and that would fail again, with a traceback."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: object) -> NoReturn:
    from sepset.core.names import printable

    print(f"sepset: {printable(message)}", file=sys.stderr)
    sys.exit(_MISTAKE)
