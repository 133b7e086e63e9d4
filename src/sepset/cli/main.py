"""The verbs, and how the command ends: a user's mistake is one message and exit status 2."""

import logging
import os
import sys
from typing import Annotated, NoReturn

import typer

import sepset
from sepset.cli import (
    convert,
    decode,
    evaluate,
    explain,
    explore,
    fit_chain,
    fit_hmm,
    fit_network,
    fit_text,
    forecast,
    query,
    rank,
    sample,
    score,
    show,
)
from sepset.cli.options import with_groups
from sepset.core.errors import SepsetError

_PLAIN = {"help_option_names": ["-h", "--help"]}
app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False, context_settings=_PLAIN)
fit = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Learn a model from data.")
fit.command("hmm")(with_groups(fit_hmm.command))
fit.command("chain")(with_groups(fit_chain.command))
fit.command("bayesnet")(with_groups(fit_network.bayesnet))
fit.command("naive-bayes")(with_groups(fit_network.naive_bayes))
fit.command("tagger")(with_groups(fit_text.tagger))
fit.command("segmenter")(with_groups(fit_text.segmenter))
app.add_typer(fit, name="fit")
for _verb in (show, score, decode, query, forecast, sample, evaluate, explain, explore, convert, rank):
    app.command(_verb.__name__.rpartition(".")[2])(with_groups(_verb.command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sepset {sepset.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Probabilistic graphical models. A model file knows its kind, so the verbs are the same for all."""


class _Remarks(logging.Handler):
    """Prints each thing that the library logs, once."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        compiling = record.name == "sepset.core.jit"
        remark = "Compiling for this processor; later runs start at once." if compiling else record.getMessage()
        if remark not in self._said:
            self._said.add(remark)
            print(remark, file=sys.stderr)


def run(arguments: list[str] | None = None) -> None:
    log, remarks = logging.getLogger("sepset"), _Remarks()
    log.setLevel(logging.DEBUG)
    log.addHandler(remarks)
    try:
        try:
            app(arguments, prog_name="sepset")
        finally:
            log.removeHandler(remarks)
            sys.stdout.flush()
    except SepsetError as error:
        _fail(error)
    except MemoryError:
        _fail("out of memory")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits.
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        _fail(f"{error.filename or 'the output cannot be written'}: {error.strerror or error}")


def _fail(message: object) -> NoReturn:
    from sepset.core.names import printable

    print(f"sepset: {printable(message)}", file=sys.stderr)
    sys.exit(2)
