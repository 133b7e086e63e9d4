"""`sepset sample`: simulated data. `_SAMPLERS` gives the function for what each model can do.

Each of those draws the data, saves the picture if one was asked for, and returns the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from sepset.cli import options
from sepset.cli.loading import ModelFile
from sepset.kinds import Ability

if TYPE_CHECKING:
    import polars as pl

    from sepset.models.chain.model import MarkovChain
    from sepset.models.hmm.model import HMM
    from sepset.models.protocols import TableModel


@dataclass(frozen=True)
class _SampleRequest:
    """What to draw."""

    count: int
    sequences: int
    seed: int | None
    start: str | None
    covariates_path: str | None
    known: options.Findings
    method: str
    plot: str | None

    @property
    def lengths(self) -> list[int]:
        """The number of steps in each sequence."""
        return [self.count] * self.sequences


def command(
    model_path: options.Model,
    *,
    output: options.Output = None,
    count: Annotated[
        int, Option("--count", "--steps", "-n", metavar="N", min=1, help="Steps in each sequence, or rows.")
    ] = 100,
    sequences: Annotated[int, Option(metavar="N", min=1, max=100_000_000, help="How many sequences.")] = 1,
    seed: Annotated[int | None, Option(metavar="N", help="Give a seed to get the same sample again.")] = None,
    start: options.Start = None,
    covariates: options.Covariates = None,
    known: options.Findings,
    method: Annotated[str, Option(metavar="exact|gibbs", help="For a network or a field.")] = "exact",
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Simulate data from a model."""
    from sepset.cli import console

    console.check_table_outputs([model_path], output, plot)
    loaded = ModelFile.load(model_path)
    draw = loaded.choose("sample", _SAMPLERS)
    if start is not None:
        loaded.require("--start", Ability.OBSERVED_STATES)
    if covariates is not None:
        loaded.require("--covariates", Ability.HIDDEN_STATES)
    if sequences > 1:
        loaded.require("--sequences", Ability.MODELS_SEQUENCES)
    if known != options.Findings() or method != "exact":
        loaded.require("evidence or a method", Ability.MODELS_TABLES)

    rows = draw(loaded.model, _SampleRequest(count, sequences, seed, start, covariates, known, method, plot))
    console.print_rows(rows, output, as_json)


def _sample_states_and_emissions(model: "HMM", request: _SampleRequest) -> "pl.DataFrame":
    from sepset.cli import console
    from sepset.tasks.reading import read_covariates
    from sepset.views import dispatch

    covariates = read_covariates(model, request.covariates_path, options.File().reading())
    sample = model.sample(request.lengths, request.seed, covariates=covariates)
    console.save_picture(request.plot, lambda: dispatch.plot(model, sample.values))
    rows: pl.DataFrame = sample.to_frame()
    return rows


def _sample_states(model: "MarkovChain", request: _SampleRequest) -> "pl.DataFrame":
    from sepset.cli import console
    from sepset.tasks.tables import steps_table
    from sepset.views import dispatch

    paths = model.sample(request.lengths, request.seed, start=options.state_or_distribution(request.start))
    console.save_picture(request.plot, lambda: dispatch.plot(model, paths))
    return steps_table(paths, model.source)


def _sample_rows(model: "TableModel", request: _SampleRequest) -> "pl.DataFrame":
    from sepset.cli import console, findings
    from sepset.core.names import choose
    from sepset.views import dispatch
    from sepset.views.factored.summary import trust

    known = findings.known(model, request.known)
    choose(request.method, ("exact", "gibbs"), "method")
    if request.method == "gibbs":
        draws = model.gibbs(request.count, request.seed, **known)
        console.remark(sentence.rstrip(".") for sentence in trust(draws))
        console.save_picture(request.plot, lambda: dispatch.plot(draws))
        return cast("pl.DataFrame", draws.to_frame())

    rows: pl.DataFrame = model.sample(request.count, request.seed, **known)
    if request.plot:
        console.remark(["the plot shows the probabilities that the rows were drawn from"])
    console.save_picture(request.plot, lambda: dispatch.plot(model.marginals(**known)))
    return rows


_SAMPLERS: dict[Ability, Callable[..., "pl.DataFrame"]] = {
    Ability.HIDDEN_STATES: _sample_states_and_emissions,
    Ability.OBSERVED_STATES: _sample_states,
    Ability.MODELS_TABLES: _sample_rows,
}
