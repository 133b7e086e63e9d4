"""`sepset show`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sepset.cli import options
from sepset.cli.finishing import Extra, print_model
from sepset.cli.loading import ModelFile
from sepset.core.errors import InputError
from sepset.kinds import Ability

if TYPE_CHECKING:
    from sepset.models.bayesnet.model import BayesNet
    from sepset.models.chain.model import MarkovChain
    from sepset.models.chain.results import RemovalEffects
    from sepset.models.continuous.model import ContinuousChain
    from sepset.models.dynamic.model import DynamicNet
    from sepset.models.influence.model import InfluenceDiagram


def command(
    model_path: Annotated[str, Argument(metavar="MODEL", help="A model file, or a chain's matrix from a spreadsheet.")],
    to: Annotated[
        list[str] | None, Option(metavar="A,B", help="For a chain: the chance of reaching these, and the mean time.")
    ] = None,
    at: options.At = None,
    given: options.Given = None,
    removal: Annotated[
        bool, Option("--removal", help="With --to: the share of that chance which is lost without each state.")
    ] = False,
    table: Annotated[list[str] | None, Option(metavar="VARIABLE", help="For a network: print only this table.")] = None,
    structure: Annotated[
        bool, Option("--structure", help="With --plot: draw the graph alone, which needs no inference.")
    ] = False,
    orientation: options.Orientation = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """Print a model's parameters and what follows from them."""
    from sepset.cli import console
    from sepset.views import dispatch

    if structure and plot is None:
        raise InputError("--structure says what to draw; name the picture with --plot")
    console.check_outputs([model_path], (plot, console.check_picture))
    loaded = ModelFile.load(model_path, orientation=orientation, encoding=encoding)
    if (given or at or to) and loaded.is_in_continuous_time and loaded.kind.can(Ability.HIDDEN_STATES):
        console.remark(["this is the chain of the hidden states"])
        loaded = loaded.holding(loaded.model.to_chain(options.covariate_values(given) or None))
    elif given:
        loaded.require("--given", Ability.OBSERVED_IN_TIME)
        loaded = loaded.holding(loaded.model.given(options.covariate_values(given)))
    targets = options.split(to)
    times = options.times(at)
    extra = Extra({}, [])
    if targets:
        duration = loaded.choose("--to", {Ability.OBSERVED_STATES: "steps", Ability.OBSERVED_IN_TIME: "time"})
        extra = _hitting(loaded.model, targets, duration)
    if times is not None:
        loaded.require("--at", Ability.OBSERVED_IN_TIME)
        extra = extra.joined(_at_times(loaded.model, times, targets))

    drawn = loaded.model
    if removal:
        loaded.require("--removal", Ability.OBSERVED_STATES)
        drawn = loaded.model.removal_effects(targets)
        extra = extra.joined(_removal(loaded.model, drawn))

    if structure:
        from sepset.views.structure import plot_structure

        console.save_picture(plot, lambda: plot_structure(loaded.model))
    else:
        console.save_picture(plot, lambda: dispatch.plot(drawn))
    if table and not as_json:
        printers: dict[Ability, Callable[..., None]] = {
            Ability.PROBABILITY_TABLES: _print_tables,
            Ability.REPEATS_A_SLICE: _print_nodes_of_slices,
            Ability.DECIDES: _print_nodes_of_diagram,
        }
        loaded.choose("--table", printers)(loaded.model, options.split(table))
    else:
        print_model(loaded.model, as_json, extra)


def _hitting(chain: "MarkovChain | ContinuousChain", targets: list[str], duration: str) -> Extra:
    """From each state, the chance of reaching the targets and the mean time that it takes."""
    from sepset.views.chain.summary import hitting

    probabilities = chain.hitting_probabilities(targets)
    times_given_hit = chain.hitting_times(targets, given_hit=True)
    facts = {
        "hitting_probabilities": probabilities,
        "hitting_times": chain.hitting_times(targets),
        "times_given_hit": times_given_hit,
    }
    return Extra(facts, [hitting(chain.states, targets, probabilities, times_given_hit, duration)])


def _removal(chain: "MarkovChain", effects: "RemovalEffects") -> Extra:
    """The removal effects; in print, unless the chain's own summary has them."""
    from sepset.core.sequences.path_tables import CONVERSION
    from sepset.views import dispatch
    from sepset.views.chain.facts import credits_conversions

    is_shown = credits_conversions(chain) and effects.targets == (CONVERSION,)
    return Extra(dispatch.facts(effects), [] if is_shown else dispatch.summary(effects).blocks)


def _at_times(chain: "ContinuousChain", times: list[float], targets: list[str]) -> Extra:
    """From each state: where the chain is at each time, where it has been, and whether it has reached the targets."""
    from sepset.views.continuous import summary

    transitions = chain.transitions(times)
    spent = chain.expected_times(horizon=times)
    facts = {"at": times, "transitions": transitions, "expected_times": spent}
    blocks = list(summary.at_times(chain, times, transitions, spent))
    if targets:
        reached = chain.hitting_probabilities(targets, within=times)
        facts["hitting_probabilities_within"] = reached
        blocks.insert(0, summary.hitting_within(chain, targets, times, reached))
    return Extra(facts, blocks)


def _print_tables(network: "BayesNet", variables: list[str]) -> None:
    """Print the whole table or equation of each variable."""
    from sepset.cli import console
    from sepset.views.bayesnet import summary
    from sepset.views.document import Document

    document = Document()
    for name in variables:
        document.extend(summary.node_blocks(network, name, None))
    console.print_document(document)


def _print_nodes_of_slices(network: "DynamicNet", variables: list[str]) -> None:
    """Print each variable's nodes in full, in both slices."""
    from sepset.cli import console
    from sepset.views.document import Document
    from sepset.views.dynamic.summary import nodes_of

    console.print_document(Document().extend(block for name in variables for block in nodes_of(network, name)))


def _print_nodes_of_diagram(diagram: "InfluenceDiagram", nodes: list[str]) -> None:
    """Print the whole table of each chance node or utility, and what each decision knows."""
    from sepset.cli import console
    from sepset.views.document import Document
    from sepset.views.influence.summary import node_blocks

    console.print_document(Document().extend(block for name in nodes for block in node_blocks(diagram, name, None)))
