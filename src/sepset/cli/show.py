"""`sepset show`, and the loading and printing of models that other verbs share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from sepset.cli import options
from sepset.core.errors import InputError


class Extra(NamedTuple):
    """More to say about a model: for JSON, and for people."""

    facts: Mapping[str, Any]
    blocks: Sequence[Any]


def command(
    model: Annotated[str, Argument(metavar="MODEL", help="A model file, or a chain's matrix from a spreadsheet.")],
    to: Annotated[
        list[str] | None, Option(metavar="A,B", help="For a chain: the chance of reaching these, and the mean time.")
    ] = None,
    table: Annotated[list[str] | None, Option(metavar="VARIABLE", help="For a network: print only this table.")] = None,
    orientation: options.Orientation = None,
    plot: options.Plot = None,
    json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """Print a model's parameters and what follows from them."""
    import sepset as ss
    from sepset.cli import console

    console.check_outputs([model], (plot, console.check_picture))
    loaded, extra = ss.load(model, orientation=orientation, encoding=encoding), None
    if targets := options.split(to):
        from sepset.views.chain.summary import hitting

        require(loaded, model, "--to", "chain")
        chances, times = loaded.hitting_probabilities(targets), loaded.hitting_times(targets, given_hit=True)
        facts = {
            "hitting_probabilities": chances,
            "hitting_times": loaded.hitting_times(targets),
            "times_given_hit": times,
        }
        extra = Extra(facts, [hitting(loaded, targets, chances, times)])
    console.save_picture(plot, lambda: ss.plot(loaded))
    if table and not json:
        from sepset.views.bayesnet import summary
        from sepset.views.document import Document

        require(loaded, model, "--table", "bayesnet")
        console.print_document(Document().extend(summary.table(loaded, name, None) for name in options.split(table)))
    else:
        print_model(loaded, json, extra)


def require(model: Any, path: str, verb: str, *kinds: str) -> None:
    if model.kind not in kinds:
        raise InputError(
            f"{path} holds a model of kind {model.kind}, and {verb} is for these kinds: {', '.join(kinds)}"
        )


def load(path: str, verb: str, *kinds: str) -> Any:
    """The model in a file, if it is of one of `kinds`."""
    import sepset as ss

    require(model := ss.load(path), path, verb, *kinds)
    return model


def print_model(model: Any, as_json: bool, extra: Extra | None = None) -> None:
    from sepset.cli import console
    from sepset.formats.stored.document import fields_of
    from sepset.views import dispatch

    facts, blocks = extra or ({}, [])
    if as_json:
        # The weights of a model of text are far too many to print; its file has them.
        fields = {"kind": model.kind} if model.kind in ("crf", "tagger", "segmenter") else fields_of(model)
        console.print_json(fields | dispatch.facts(model) | dict(facts))
    else:
        console.print_document(dispatch.summary(model).extend(blocks))


def on_device(model: Any, path: str, device: str) -> dict[str, Any]:
    """The keyword for a query, which only an HMM takes."""
    if device == "cpu":
        return {}
    require(model, path, "--device", "hmm")
    return {"device": device}


def finish_fit(
    model: Any, output: str | None, as_json: bool, plot: str | None, data: Any = None, extra: Extra | None = None
) -> None:
    """Save a model that was just learned, and show it."""
    import sepset as ss
    from sepset.cli import console

    if output is not None:
        console.remark(ss.save(model, output))
    console.save_picture(plot, lambda: ss.plot(model, data))
    if output != "-":
        print_model(model, as_json, extra)
    if output is None and not as_json:
        console.remark(["the model was not saved; pass -o FILE to keep it"])


def finish_answer(answer: Any, output: str | None, as_json: bool, plot: str | None, rows: Any = None) -> None:
    """Draw, write and print a result. `rows` are written in place of its own."""
    from sepset.cli import console
    from sepset.formats.tables.writer import write_table
    from sepset.views import dispatch

    console.save_picture(plot, lambda: dispatch.plot(answer))
    if output is not None:
        write_table(answer.to_frame() if rows is None else rows, output)
    if output != "-" and as_json:
        console.print_json(dispatch.facts(answer))
    elif output != "-":
        console.print_document(dispatch.summary(answer))
