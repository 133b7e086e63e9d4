"""`sepset show`, and the loading and printing of models that other verbs share."""

from typing import Any

from sepset.cli import options
from sepset.core.errors import InputError


def command(model: options.Model, plot: options.Plot = None, json: options.Json = False) -> None:
    """Print a model's parameters and what follows from them."""
    import sepset as ss
    from sepset.cli import console

    console.check_outputs([model], (plot, console.check_picture))
    loaded = ss.load(model)
    print_model(loaded, json)
    console.save_picture(plot, lambda: ss.plot(loaded))


def load(path: str, verb: str, *kinds: str) -> Any:
    """The model in a file, if it is of one of `kinds`."""
    import sepset as ss

    model = ss.load(path)
    if model.kind not in kinds:
        raise InputError(f"{path} holds a model of kind {model.kind}, and {verb} takes {' or '.join(kinds)}")
    return model


def print_model(model: Any, as_json: bool) -> None:
    from sepset.cli import console
    from sepset.formats.stored.document import fields_of
    from sepset.views import dispatch

    if as_json:
        console.print_json(fields_of(model) | dispatch.facts(model))
    else:
        console.print_document(dispatch.summary(model))


def finish_fit(model: Any, output: str | None, as_json: bool) -> None:
    """Save a model that was just learned, and show it."""
    import sepset as ss
    from sepset.cli import console

    if output is not None:
        ss.save(model, output)
    if output != "-":
        print_model(model, as_json)
    if output is None and not as_json:
        console.remark(["the model was not saved; pass -o FILE to keep it"])
