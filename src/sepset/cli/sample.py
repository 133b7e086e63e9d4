"""`sepset sample`: simulated data. `_SAMPLERS` gives the function for what each model can do.

Each of those draws the data, saves the picture if one was asked for, and returns the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, cast

from typer import Option

from sepset.cli import options
from sepset.cli.loading import ModelFile
from sepset.core.errors import InputError
from sepset.kinds import Ability

if TYPE_CHECKING:
    import polars as pl

    from sepset.models.chain.model import MarkovChain
    from sepset.models.continuous.model import ContinuousChain
    from sepset.models.dynamic.model import DynamicNet
    from sepset.models.hmm.model import HMM
    from sepset.models.influence.model import InfluenceDiagram
    from sepset.models.protocols import TableModel

_DEFAULT_COUNT = 100


@dataclass(frozen=True)
class _SampleRequest:
    """What to draw."""

    given_count: int | None
    sequences: int
    seed: int | None
    start: str | None
    covariates_path: str | None
    known: options.Findings
    method: str
    plot: str | None
    first_level: float | None
    times: list[float] | None
    until: float | None
    given: list[str] | None

    @property
    def count(self) -> int:
        """The steps in each sequence, or the rows."""
        return self.given_count or _DEFAULT_COUNT

    @property
    def lengths(self) -> list[int]:
        """The number of steps in each sequence."""
        return [self.count] * self.sequences


def command(
    model_path: options.Model,
    *,
    output: options.Output = None,
    count: Annotated[
        int | None,
        Option("--count", "--steps", "-n", metavar="N", min=1, help="Steps in each sequence, or rows. Default: 100."),
    ] = None,
    at: options.At = None,
    until: Annotated[
        float | None, Option(metavar="T", min=0, help="In continuous time: give every jump up to this time.")
    ] = None,
    sequences: Annotated[int, Option(metavar="N", min=1, max=100_000_000, help="How many sequences.")] = 1,
    seed: Annotated[int | None, Option(metavar="N", help="Give a seed to get the same sample again.")] = None,
    start: options.Start = None,
    given: options.Given = None,
    covariates: options.Covariates = None,
    first_level: Annotated[
        float | None, Option(metavar="X", help="For an HMM with a transform: where levels start. Default: 100, or 0.")
    ] = None,
    known: options.Findings,
    order: options.DecisionOrder = None,
    method: Annotated[str, Option(metavar="exact|gibbs", help="For a network or a field.")] = "exact",
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Simulate data from a model."""
    from sepset.cli import console

    console.check_table_outputs([model_path, covariates, known.evidence_file], output, plot)
    loaded = ModelFile.load(model_path).in_order(options.split(order))
    draw = loaded.choose("sample", _SAMPLERS)
    if start is not None:
        loaded.require("--start", Ability.OBSERVED_STATES, Ability.OBSERVED_IN_TIME)
    if covariates is not None:
        loaded.require("--covariates", Ability.HIDDEN_STATES)
    if first_level is not None:
        loaded.require("--first-level", Ability.HIDDEN_STATES)
    if sequences > 1:
        loaded.require("--sequences", Ability.MODELS_SEQUENCES, Ability.OBSERVED_IN_TIME)
    if at is not None and not loaded.is_in_continuous_time:
        loaded.require("--at", Ability.OBSERVED_IN_TIME)
    if given and (covariates is not None or not loaded.is_in_continuous_time):
        loaded.require("--given", Ability.OBSERVED_IN_TIME)
    if until is not None:
        loaded.require("--until", Ability.OBSERVED_IN_TIME)
    if known != options.Findings():
        loaded.require("evidence", Ability.MODELS_TABLES, Ability.DECIDES)
    if method != "exact":
        loaded.require("--method", Ability.MODELS_TABLES)

    request = _SampleRequest(
        count, sequences, seed, start, covariates, known, method, plot, first_level, options.times(at), until, given
    )
    rows = draw(loaded.model, request)
    console.print_rows(rows, output, as_json)


def _sample_states_and_emissions(model: "HMM", request: _SampleRequest) -> "pl.DataFrame":
    from sepset.cli import console
    from sepset.tasks.reading import read_covariates
    from sepset.views import dispatch

    covariates = read_covariates(model, request.covariates_path, options.File().reading())
    if model.rates is None:
        sample = model.sample(request.lengths, request.seed, covariates=covariates, first_level=request.first_level)
    elif request.times is None or request.given_count is not None:
        raise InputError("the model is in continuous time and has no steps; name the visits, as in --at 0,1,5")
    else:
        values = options.covariate_values(request.given) if covariates is None else covariates
        sample = model.sample(seed=request.seed, times=request.times, subjects=request.sequences, covariates=values)
    if model.transformer is not None:
        console.remark([f"the columns hold levels; beside them are {model.transformer.in_words(model.columns)}"])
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


def _sample_in_time(model: "ContinuousChain", request: _SampleRequest) -> "pl.DataFrame":
    from sepset.cli import console
    from sepset.views import dispatch

    if request.given_count is not None or (request.times is None) == (request.until is None):
        raise InputError(
            "a chain in continuous time has no steps; give either --at with the times of visits, as in --at 0:10, or "
            "--until T for every jump up to then (inf: until absorbed)"
        )
    if request.given:
        model = model.given(options.covariate_values(request.given))
    start = options.state_or_distribution(request.start)
    if start is None and model.initial is None and not model.is_irreducible:
        raise InputError("the chain has no initial distribution; give --start STATE")
    if request.times is None:
        histories = model.simulate(request.until, request.seed, start=start, subjects=request.sequences)
    else:
        histories = model.sample(request.times, request.seed, start=start, subjects=request.sequences)
    console.save_picture(request.plot, lambda: dispatch.plot(histories))
    return cast("pl.DataFrame", histories.to_frame())


def _sample_slices(model: "DynamicNet", request: _SampleRequest) -> "pl.DataFrame":
    from sepset.cli import console
    from sepset.views import dispatch

    sample = model.sample(request.lengths, request.seed)
    console.save_picture(request.plot, lambda: dispatch.plot(model, sample))
    return cast("pl.DataFrame", sample.to_frame())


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


def _sample_under_best_policy(model: "InfluenceDiagram", request: _SampleRequest) -> "pl.DataFrame":
    from sepset.cli import console, findings
    from sepset.cli.following import FOLLOWS_THE_POLICY
    from sepset.views import dispatch

    solution = model.solve(**findings.known(model, request.known))
    console.remark([FOLLOWS_THE_POLICY])
    if request.plot:
        console.remark(["the plot shows the distribution that the totals were drawn from"])
    console.save_picture(request.plot, lambda: dispatch.plot(solution))
    return cast("pl.DataFrame", solution.sample(request.count, request.seed))


_SAMPLERS: dict[Ability, Callable[..., "pl.DataFrame"]] = {
    Ability.HIDDEN_STATES: _sample_states_and_emissions,
    Ability.OBSERVED_STATES: _sample_states,
    Ability.OBSERVED_IN_TIME: _sample_in_time,
    Ability.REPEATS_A_SLICE: _sample_slices,
    Ability.MODELS_TABLES: _sample_rows,
    Ability.DECIDES: _sample_under_best_policy,
}
