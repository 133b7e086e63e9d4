"""What `DynamicNet.fit` and `refit` do."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sepset.core import checks
from sepset.core.arrays import Array
from sepset.core.errors import BadValue, InputError
from sepset.core.frames import Frame, find_column, is_table
from sepset.core.names import Name, counted, listed
from sepset.core.report import Callback, FitReport
from sepset.core.roles.arrangement import refuse_other_arrangements, refuse_other_index
from sepset.core.roles.columns import Column
from sepset.core.roles.doubts import refuse_unnamed_sentinel
from sepset.core.roles.survey import Survey
from sepset.core.roles.timeline import is_year
from sepset.core.sequences import SequenceData, Sequences, Source, as_sequences, spacing_notes
from sepset.core.sequences.weights import column_weights
from sepset.core.shards import PartitionedTable
from sepset.learning.em import EM
from sepset.learning.journal import Journal, journalled
from sepset.learning.stopping import Stopping
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.learning.recipe import Learned, Recipe, Refitted
from sepset.models.bayesnet.regressions import Linear
from sepset.models.dynamic.choosing import engine_for
from sepset.models.dynamic.engine import Observations
from sepset.models.dynamic.learning import hidden
from sepset.models.dynamic.learning.columns import SliceVariables, make_variables, with_exact_names
from sepset.models.dynamic.learning.graph import SliceGraph, choose_graph
from sepset.models.dynamic.learning.nodes import starting_slices
from sepset.models.dynamic.learning.noisy import learn_noisy
from sepset.models.dynamic.learning.openings import opening_apart
from sepset.models.dynamic.learning.parameters import SliceFit, counted_once, learn_parameters
from sepset.models.dynamic.learning.skips import Skips, find_skips
from sepset.models.dynamic.learning.steps import Steps
from sepset.models.dynamic.numeric.freezing import Freeze
from sepset.models.dynamic.numeric.scoring import NoClosedForm
from sepset.models.dynamic.observations import encode_rows, naming_steps, spread_constants
from sepset.models.dynamic.slices import Slices, split_lag
from sepset.models.factored.variables import as_numbers

_HIDDEN_STARTS = 6  # With a hidden variable the likelihood has several peaks.
_EXACT_SHARE = 1e-6  # of a number's range, under which its noise is taken for rounding
_MOST_ROUNDS = 3  # of searching for edges beside hidden variables


class DynamicFit(NamedTuple):
    """All that a learned dynamic network is built from."""

    slices: Slices
    report: FitReport
    source: Source | None
    learned: Learned | None = None


class _Candidate(NamedTuple):
    graph: SliceGraph
    fit: SliceFit


def weighted(given: SequenceData, weights: Name | Sequence[float] | None) -> Sequences:
    """The sequences of a fit, with any `weights`: a number for each, or the name of a column that has those."""
    if hasattr(given, "to_delayed") or isinstance(given, PartitionedTable):
        raise InputError("a dynamic network is learned in memory, and takes no table in parts; collect it first")
    if is_table(given) and (frame := Frame(given)).is_series:
        data = Sequences.from_table(frame)
        data.note_index(frame.index)
    else:
        data = as_sequences(given)
    if not isinstance(weights, str | int):
        return data if weights is None else data.with_weights(weights)
    if data.source is not None and data.source.weights == weights:
        return data
    if data.columns is None or len(data.columns) < 2:
        raise InputError(f"the sequences have no column {weights!r} beside their data")
    name = find_column(weights, data.columns)
    place = data.columns.index(name)
    cells = data.steps[:, place]
    by_sequence = column_weights(cells, name, data.sequence_of_step, data.names, data.place)
    others = tuple(column for column in data.columns if column != name)
    return data.like(np.delete(data.steps, place, axis=1), others).with_weights(by_sequence)


def as_one_sequence(table: Sequences, recipe: Recipe) -> tuple[Sequences, list[Name]]:
    """A bare table without the numbers and words that date its rows, such as year and quarter, and their names.

    One whose rows seem to be of several subjects, or out of order, is refused. A column that the recipe names is a
    variable, and is suspected of none of this.
    """
    refuse_other_index(table.row_index)
    if table.columns is None or len(table.columns) < 2 or not len(table.steps):
        return table, []
    edges = (*(recipe.edges or ()), *recipe.required)
    named = {split_lag(end)[0] for edge in edges for end in edge}
    named.update(recipe.columns or (), recipe.continuous)
    named.update(name for name, _ in (*recipe.states, *recipe.column_bins))
    values = dict(zip(table.columns, table.steps.T, strict=True))
    survey = Survey(table.columns, lambda name: Column.of(name, values[name]))
    refuse_other_arrangements(survey, [name for name in table.columns if name not in named], len(table.steps))

    dating = [name for timeline in survey.timelines for name in timeline.names if name not in named]
    kept = [place for place, name in enumerate(table.columns) if name not in dating]
    # A lone column of dates, or of row numbers, is left out later, as it is from the table of any network.
    is_calendar = any(len(line.names) > 1 or is_year(survey.columns[line.names[0]]) for line in survey.timelines)
    if not (dating and kept and is_calendar) or recipe.columns is not None:
        return table, []
    return table.like(table.steps[:, kept], tuple(table.columns[place] for place in kept)), dating


def with_declared_states(recipe: Recipe, given: SequenceData, left_out: Sequence[Name]) -> Recipe:
    """With the states that a table's categorical columns declare, which its steps alone would not show."""
    if not is_table(given):
        return recipe
    frame = Frame(given)
    settled = {name for name, _ in (*recipe.states, *recipe.column_bins)}.union(recipe.continuous, left_out)
    declared = []
    for name in recipe.columns or frame.names:
        states = frame.categories(find_column(name, frame.names))
        if states and name not in settled:
            declared.append((name, tuple(state for state in states if state not in recipe.missing)))
    return replace(recipe, states=(*recipe.states, *declared))


def fit(
    data: Sequences, recipe: Recipe, shared: Sequence[Name] | None, callback: Callback, checkpoint: Journal | None
) -> DynamicFit:
    """A new network: its variables, its edges, and then its parameters."""
    if checkpoint is not None and recipe.seed is None:
        raise InputError("a fit can go on from a checkpoint only if it makes the same draws again; give it a seed")
    data = _with_weight(data)
    steps = Steps.of(data, recipe.missing)
    given_recipe = recipe = with_exact_names(recipe, list(steps.columns))
    try:
        columns, notes = make_variables(steps, recipe, shared)
        _refuse_changes(steps, columns)
        if not data.is_measured:
            _refuse_marks_for_blanks(steps, columns, recipe)
    except BadValue as error:
        raise data.explain(error) from None
    recipe = hidden.with_hidden_edges(recipe, columns)

    skips = find_skips(data)
    if skips is not None:
        steps = steps.with_skips(skips)
    steps = steps.spread(name for name in columns.shared if name in steps.columns)
    em = EM(Stopping(recipe.max_iter, recipe.tol), callback, checkpoint)
    with journalled(
        checkpoint, partial(_digest, [*steps.columns.values(), steps.lengths, steps.weights]), recipe, shared
    ):
        try:
            graph, learned = _Learner(steps, recipe, em).best(columns)
        except NoClosedForm as error:
            raise InputError(f"this graph cannot be learned: {error.cause}") from None

    seen = [name for name in columns.variables if name in steps.columns]
    # A network that cannot sum over a blank step would refuse every table into which one was put.
    source = _source(data, seen, skips if learned.is_exact else None)
    notes += [*_notes_on_times(data, skips), *_notes_on_exact_nodes(learned.slices)]
    report = replace(learned.report, notes=(*notes, *learned.report.notes))
    score = None if recipe.edges is not None else -report.bic / 2
    return DynamicFit(learned.slices, report, source, Learned(given_recipe, score, graph.undirected, graph.strengths))


def _refuse_marks_for_blanks(steps: Steps, columns: SliceVariables, recipe: Recipe) -> None:
    """Refuse a number such as -999 in a column that is Gaussian, or is cut into bins."""
    variables = columns.variables
    for name, cells in steps.columns.items():
        is_amount = name in variables and (name in variables.bins or not variables[name])
        if is_amount:
            numbers = cells.astype(float, copy=False) if cells.dtype.kind in "iuf" else as_numbers(cells.tolist())
            refuse_unnamed_sentinel(name, numbers, recipe.missing)


def refit(
    slices: Slices,
    data: Sequences,
    observations: Observations,
    options: Refitted,
    freeze: Freeze,
    callback: Callback,
    checkpoint: Journal | None,
) -> DynamicFit:
    """New parameters for a network, from its own. The data is as `DynamicNet.encode` gives it."""
    _with_weight(data)
    em = EM(Stopping(options.max_iter, options.tol), callback, checkpoint)
    skips = find_skips(data)
    with naming_steps(data):
        if engine_for(slices).log_likelihoods(observations).min() == -np.inf and skips is None:
            engine_for(slices).filter(observations, [])  # It names the step that is impossible.
    if skips is not None:
        observations = _with_skips(slices, observations, skips)

    arrays = [observations.codes, observations.numbers, observations.lengths, np.asarray(data.weights)]
    nodes = [vars(family.node) for family in slices.families]
    with (
        journalled(checkpoint, partial(_digest, arrays), options, freeze, nodes),
        naming_steps(data if skips is None else _numbered(observations)),
    ):
        if any(isinstance(family.node, CPT) and family.node.noisy is not None for family in slices.families):
            learned = learn_noisy(slices, observations, options, em, freeze)
        else:
            learned = learn_parameters([slices], observations, options, em, freeze)
    report = replace(learned.report, notes=(*_notes_on_times(data, skips), *learned.report.notes))
    seen = [name for name in slices.variables if (data.columns is not None and name in data.columns)]
    return DynamicFit(learned.slices, report, _source(data, seen, skips))


class _Learner:
    """The graph and the parameters, for steps whose variables are settled."""

    def __init__(self, steps: Steps, recipe: Recipe, em: EM) -> None:
        self._steps = steps
        self._recipe = recipe
        self._em = em
        self._rng = checks.generator(recipe.seed)
        self._options = Refitted(smoothing=recipe.smoothing, prior_size=recipe.prior_size)

    def best(self, columns: SliceVariables) -> _Candidate:
        """With hidden variables, the given edges are fitted first. More are sought with the likeliest hidden values in
        place, and are kept if the real data's BIC gains by them.
        """
        recipe = self._recipe
        if not recipe.hidden:
            return self._with_parameters(choose_graph(self._steps, columns, recipe, self._em.callback))

        # The score has no rows for a family with a hidden member, so the equal bins stay.
        columns = columns._replace(to_cut=frozenset())
        best = self._with_parameters(SliceGraph(recipe.edges or recipe.required, columns))
        if not recipe.searches:
            return best
        for _ in range(_MOST_ROUNDS):
            completed = self._with_likeliest_hidden(best.fit.slices)
            graph = choose_graph(completed, columns, recipe, self._em.callback)
            if set(graph.edges) == set(best.graph.edges):
                return best._replace(graph=graph)
            try:
                rival = self._with_parameters(graph)
            except NoClosedForm:
                break
            if rival.fit.report.bic >= best.fit.report.bic:
                break
            best = rival
        return best

    def _with_parameters(self, graph: SliceGraph) -> _Candidate:
        names = self._recipe.hidden_names
        if names:
            starts = [
                self._start(hidden.with_guesses(self._steps, graph, names, number, self._rng), graph)
                for number in range(_HIDDEN_STARTS)
            ]
            starts = hidden.with_separate_regressions(starts, names)
        else:
            starts = [self._start(self._steps, graph)]
        data = _encoded(starts[0], self._steps)
        return _Candidate(graph, learn_parameters(starts, data, self._options, self._em))

    def _start(self, steps: Steps, graph: SliceGraph) -> Slices:
        slices = starting_slices(steps, graph, self._recipe.missing)
        data = _encoded(slices, steps)
        apart = [] if self._recipe.hidden else opening_apart(slices, data)
        if apart:
            slices = starting_slices(steps, graph, self._recipe.missing, apart)
        return counted_once(slices, data)

    def _with_likeliest_hidden(self, slices: Slices) -> Steps:
        filled = engine_for(slices).decode(_encoded(slices, self._steps)).filled
        columns = {}
        for name in self._recipe.hidden_names:
            variable = slices.variables.position(name)
            if variable in slices.numeric:
                columns[name] = filled.numbers[:, slices.numeric.index(variable)]
            else:
                columns[name] = filled.codes[:, variable]
        return self._steps.with_columns(columns)


def _with_weight(data: Sequences) -> Sequences:
    if data.weights is not None and not data.weights.any():
        raise InputError("every weight is zero")
    data = data.without_weightless()
    if not data.lengths.sum():
        raise InputError("there is no data to learn from")
    return data


def _refuse_changes(steps: Steps, columns: SliceVariables) -> None:
    for name in columns.shared:
        if name not in steps.columns:
            continue
        changes = steps.changes(name)
        if len(changes):
            raise BadValue(int(changes[0]), f"{name!r} changes here, so it cannot be shared by a whole sequence")


def _encoded(slices: Slices, steps: Steps) -> Observations:
    columns = {name: column for name, column in steps.columns.items() if name in slices.variables.names}
    codes, numbers = encode_rows(slices, Frame(columns), skip_unknown=False)
    weights = None if (steps.weights == 1).all() else steps.weights
    return Observations(codes, numbers, steps.lengths, weights)


def _with_skips(slices: Slices, data: Observations, skips: Skips) -> Observations:
    filled = data.blank(int(skips.lengths.sum()))._replace(lengths=skips.lengths, weights=data.weights)
    filled.codes[skips.places] = data.codes
    filled.numbers[skips.places] = data.numbers
    spread_constants(slices, filled)
    return filled


def _numbered(data: Observations) -> Sequences:
    """Sequences that can say only a step's index."""
    return Sequences(np.arange(len(data.codes)), data.lengths)


def _source(data: Sequences, columns: Sequence[Name], skips: Skips | None) -> Source | None:
    """How to read another such table. It remembers the step, so that a time skipped there is a blank step too."""
    source = data.source
    if source is None:
        return None
    if skips is not None and skips.step is not None and data.time_name is not None:
        source = replace(source, order=data.time_name, step=skips.step, uneven_times=None)
    return replace(source, columns=tuple(columns) or source.columns)


def _notes_on_times(data: Sequences, skips: Skips | None) -> tuple[str, ...]:
    if skips is None:
        return spacing_notes(data.source)
    return (
        f"{data.time_name or 'index'!r} skips {counted(skips.added, 'time')}, and each is a step with nothing observed",
    )


def _notes_on_exact_nodes(slices: Slices) -> list[str]:
    exact = []
    for node in slices.repeating:
        if isinstance(node, Linear) and node.seen_range is not None:
            low, high = node.seen_range
            if np.sqrt(node.variance.max()) <= _EXACT_SHARE * (high - low):
                exact.append(node.name)
    if not exact:
        return []
    return [f"exactly linear in its parents, so that the log-likelihood and BIC say little: {listed(exact)}"]


def _digest(arrays: Sequence[Array]) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return digest.digest()
