"""`sepset edit`."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sepset.cli import options
from sepset.cli.loading import ModelFile
from sepset.cli.word_options import NameOptions, WordOptions, with_lists
from sepset.core.errors import InputError
from sepset.kinds import Ability

if TYPE_CHECKING:
    from sepset.cli.edits import Model
    from sepset.core.names import Name

_Many = list[str] | None
_NOT_SAVED = "the new model was not saved; for that, add -o FILE or --in-place"


@dataclass(frozen=True)
class Edits:
    """The changes, in the order in which they are made. Each option may be repeated."""

    remove_edge: Annotated[
        _Many, Option(metavar="A,B", help="Average A out of B's table; with A=STATE,B, keep that state's rows.")
    ] = None
    remove: Annotated[_Many, Option(metavar="A,B", help="Remove these nodes, and average them out.")] = None
    keep_joint: Annotated[
        bool, Option("--keep-joint", help="With --remove: add the edges that keep every other answer.")
    ] = False
    add: Annotated[_Many, Option(metavar="NAME=S,T", help="Add a variable with these equally likely states.")] = None
    add_decision: Annotated[_Many, Option(metavar="NAME=S,T", help="Add a decision with these options.")] = None
    add_utility: Annotated[_Many, Option(metavar="NAME", help="Add a utility of 0.")] = None
    add_edge: Annotated[_Many, Option(metavar="A,B", help="Make A a parent of B, with no effect yet.")] = None
    table: Annotated[
        _Many, Option(metavar="NAME=FILE", help="Read a node's table, and so its parents, from a spreadsheet.")
    ] = None
    row: Annotated[
        _Many, Option(metavar="TEXT", help="Change a row, as in 'wet | rain=no : 0.9,0.1' or 'rain : yes=0.3'.")
    ] = None
    rename_state: Annotated[_Many, Option(metavar="NAME:OLD=NEW", help="Rename a state.")] = None
    rename: Annotated[_Many, Option(metavar="OLD=NEW", help="Rename a node.")] = None


def command(
    model_path: options.Model,
    *,
    edits: Edits,
    words: WordOptions,
    names: NameOptions,
    export: Annotated[
        _Many, Option(metavar="NAME=FILE", help="Write a node's table, after any changes: .csv, .tsv or .xlsx.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="MODEL", help="Save the new model, in any format.")
    ] = None,
    in_place: Annotated[bool, Option("--in-place", help="Save it over the file that was read.")] = False,
    as_json: options.Json = False,
    file: options.File,
) -> None:
    """Change the nodes, edges, tables or names of a network or a diagram; or add words to a model of text.

    The changes are made in the order of this list. With neither -o nor --in-place, they are only shown.
    """
    import sepset as ss
    from sepset.cli import console, finishing
    from sepset.cli import edits as apply
    from sepset.formats import models
    from sepset.formats.tables import writer

    list_paths = [*words.paths, *names.paths]
    if edits == Edits() and not export and not list_paths:
        raise InputError(
            "say what to change, such as --table NAME=FILE, --add-edge A,B or --words FILE; --help lists them all"
        )
    if in_place and output is not None:
        raise InputError("give -o or --in-place, not both")
    loaded = ModelFile.load(model_path, encoding=None if edits.table or list_paths else file.encoding)
    if list_paths and edits == Edits() and not export:
        console.check_outputs(
            [model_path, *list_paths], (output, partial(models.check_extension, kind=loaded.kind.name))
        )
        _finish_text(with_lists(loaded, words, names, file.encoding), model_path if in_place else output, as_json)
        return
    if list_paths:
        raise InputError("--words, --split and --names are for a model of text, and the other changes for a network")
    loaded.require("edit", Ability.PROBABILITY_TABLES, Ability.DECIDES)
    sheets = [apply.name_and_rest(text, "--table", "NAME=FILE", loaded.model)[1] for text in edits.table or ()]
    console.check_outputs([model_path, *sheets], (output, lambda path: models.check_extension(path, loaded.kind.name)))

    with_old_names = apply.edited(loaded.model, edits, file.reading())
    edited = apply.renamed(with_old_names, edits)
    exports = [apply.name_and_rest(text, "--export", "NAME=FILE", edited) for text in export or ()]
    frames = {path: apply.frame_of(edited, name) for name, path in exports}
    target = model_path if in_place else output
    if len({*frames, target}) <= len(exports):
        raise InputError("two of the outputs have one name; give each its own")
    console.check_outputs([model_path, *sheets], *((path, writer.check_extension) for path in frames))

    if target is not None:
        console.remark(ss.save(edited, target))
    for path, frame in frames.items():
        writer.write_table(frame, path)
    if edits == Edits() or "-" in (target, *frames):
        return
    if as_json:
        finishing.print_model(edited, as_json=True)
    else:
        _print_changes(loaded.model, edited, apply.new_names(with_old_names, edits))
    if target is None:
        console.remark([_NOT_SAVED])


def _finish_text(model: object, target: str | None, as_json: bool) -> None:
    """Save and print a tagger or a segmenter."""
    import sepset as ss
    from sepset.cli import console, finishing

    console.remark([_NOT_SAVED] if target is None else ss.save(model, target))
    if target != "-":
        finishing.print_model(model, as_json=as_json)


def _print_changes(before: "Model", after: "Model", new_names: "dict[Name, str]") -> None:
    from sepset.cli import console
    from sepset.views.edits import summary_of_changes

    console.print_document(summary_of_changes(before, after, new_names))
