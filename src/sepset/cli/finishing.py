"""How a verb ends: it saves, draws and prints a model or a result."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from sepset import kinds

if TYPE_CHECKING:
    import polars as pl

    from sepset.views.document import Block, Document


class Extra(NamedTuple):
    """More to say about a model than its summary does."""

    facts: Mapping[str, object]  # for JSON
    blocks: "Sequence[Block | str]"  # for people

    def joined(self, other: "Extra") -> "Extra":
        """This, and then the other."""
        return Extra({**self.facts, **other.facts}, [*self.blocks, *other.blocks])


class TabularResult(Protocol):
    """A result that can be written as a table."""

    def to_frame(self) -> Any:
        """The result as a Polars frame."""


def print_model(model: object, as_json: bool, extra: Extra | None = None) -> None:
    """Print a model's summary; or as JSON, what its file holds and what follows from that."""
    from sepset.cli import console
    from sepset.formats.stored.document import fields_of
    from sepset.views import dispatch, report

    extra = extra or Extra({}, [])
    if as_json:
        kind = kinds.of(model)
        fields = fields_of(model) if kind.prints_parameters else {"kind": kind.name}
        criteria = report.criteria_facts(getattr(model, "report", None))
        console.print_json({**fields, **dispatch.facts(model), **criteria, **extra.facts})
    else:
        console.print_document(dispatch.summary(model).extend(extra.blocks))


def finish_fit(
    model: object,
    output: str | None,
    as_json: bool,
    plot: str | None,
    data: object = None,
    extra: Extra | None = None,
    summary: "Callable[[Any], Document] | None" = None,
) -> None:
    """Save a model that was just learned, draw it with its `data`, and print it, by its own `summary` if any."""
    from sepset.cli import console
    from sepset.core.sequences import Sequences
    from sepset.formats import models
    from sepset.views import dispatch

    if output is not None:
        console.remark(models.save(model, output))
    if isinstance(data, Sequences):
        data = data.without_weightless()  # The model may not know their symbols.
    console.save_picture(plot, lambda: dispatch.plot(model, data))
    if output != "-" and summary is not None and not as_json:
        console.print_document(summary(model))
    elif output != "-":
        print_model(model, as_json, extra)
    if output is None and not as_json:
        console.remark(["the model was not saved; pass -o FILE to keep it"])


def finish_answer(
    answer: TabularResult, output: str | None, as_json: bool, plot: str | None, rows: "pl.DataFrame | None" = None
) -> None:
    """Draw, write and print a result. `rows` of the input are written in place of the result's own table."""
    from sepset.cli import console
    from sepset.formats.tables.writer import write_table
    from sepset.views import dispatch

    console.save_picture(plot, lambda: dispatch.plot(answer))
    if output is not None:
        write_table(answer.to_frame() if rows is None else rows, output, echoes_input=rows is not None)
    if output == "-":
        return
    if as_json:
        console.print_json(dispatch.facts(answer))
    else:
        console.print_document(dispatch.summary(answer))
