"""What an HMM says of given data: its likelihood, each step's distribution over the states, and paths."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import Floats, Ints
from sepset.core.errors import InputError
from sepset.core.immutable import Immutable, KeepsCaches
from sepset.core.names import Name
from sepset.core.sequences import (
    SequenceData,
    Sequences,
    Source,
    as_given,
    as_sequences,
    refuse_sentinels,
    without_weightless,
)
from sepset.core.sequences.weights import weighted_sum
from sepset.models.hmm.inference import infer_states
from sepset.models.hmm.observations import encode, encode_labels
from sepset.models.hmm.parameters import Parameters
from sepset.models.hmm.query import Query
from sepset.models.hmm.results import METHODS, Path
from sepset.models.hmm.shortcut import Shortcut
from sepset.models.hmm.transform import Transform
from sepset.models.shown import Shown


class StateQueries(Immutable, KeepsCaches, Shown):
    """The half of `HMM` that runs the trellis. One short sequence takes a `Shortcut`, and all else a `Query`."""

    states: tuple[Name, ...]
    parameters: Parameters
    source: Source | None
    transformer: Transform | None

    @cached_property
    def _shortcut(self) -> Shortcut:
        return Shortcut(self.parameters, self.transformer is not None)

    def as_modelled(self, data: Sequences) -> Sequences:
        """The data as the emissions see it: with changes in place of levels, if the model has a transform."""
        return data if self.transformer is None else self.transformer.changes(data)

    @cached_property
    def _measured_places(self) -> list[int]:
        """The places of the columns that hold numbers and not symbols, the covariates among them."""
        emissions = self.parameters.emissions
        parts = emissions.leaves(range(emissions.n_columns))
        symbolic = {places[0] for part, places in parts if part.symbol_table() is not None}
        width = max(emissions.n_columns, len(self.source.columns) if self.source else 0)
        return [place for place in range(width) if place not in symbolic]

    def _read(self, x: SequenceData) -> Sequences:
        """The data as sequences. A table or a labelled series is searched for marks for a blank, as a file is."""
        data = as_sequences(x, self.source)
        if data.is_measured or (data.columns is None and not data.has_row_labels):
            return data
        refuse_sentinels(data, self._measured_places, is_query=True, codes_deaths=self.parameters.chain.is_timed)
        return data.as_measured()

    def prepare(
        self, x: SequenceData, unknown: str = "error", labels: SequenceData | None = None, device: str = "cpu"
    ) -> Query:
        """The data, checked and encoded for this model. Each method below starts here."""
        data = self._read(x)
        pinned = None
        if labels is not None:
            pinned = encode_labels(data, data.align(labels, "labels"), self.states)
        skip_unknown = names.skips_unknown(unknown)
        modelled = self.as_modelled(data)
        observations = encode(modelled, self.parameters, labels=pinned, skip_unknown=skip_unknown, device=device)
        return Query(data, observations, self.parameters)

    # Scores.

    def log_likelihoods(self, x: SequenceData, *, unknown: str = "error", device: str = "cpu") -> Floats:
        """log P(x) of each sequence; -inf where it is impossible."""
        data = self._read(x)
        values = self._shortcut.encoded(data, unknown, device)
        if values is not None:
            return np.array([self._shortcut.engine.log_partition(values)])
        return self.prepare(data, unknown, device=device).infer().log_partition()

    def log_likelihood(self, x: SequenceData, *, unknown: str = "error", device: str = "cpu") -> float:
        """log P(x), summed over sequences by their weights."""
        data = self._read(x).without_weightless()
        values = self._shortcut.encoded(data, unknown, device)
        if values is not None:
            return self._shortcut.engine.log_partition(values)
        return weighted_sum(self.prepare(data, unknown, device=device).infer().log_partition(), data.weights)

    def log_joint(self, x: SequenceData, states: SequenceData, *, unknown: str = "error") -> float:
        """log P(x, the given path). A step whose state is None is summed over."""
        data, states = without_weightless(self._read(x), states)
        return weighted_sum(self.prepare(data, unknown, labels=states).infer().log_partition(), data.weights)

    # Step by step: each result is steps x states.

    def log_forward(self, x: SequenceData, *, unknown: str = "error") -> Any:
        """log alpha_t(k) = log P(x_0..x_t, z_t = k)."""
        query = self.prepare(x, unknown)
        query.require_memory(2 * len(self.states), "alpha")
        log_alpha, log_normalisers = query.infer().filter()
        for first, stop in pairwise(query.data.offsets.tolist()):
            log_alpha[first:stop] += np.cumsum(log_normalisers[first:stop])[:, None]
        return as_given(x, query.data, log_alpha)

    def log_backward(self, x: SequenceData, *, unknown: str = "error") -> Any:
        """log beta_t(k) = log P(x_{t+1}.. | z_t = k)."""
        query = self.prepare(x, unknown)
        query.require_memory(4 * len(self.states), "beta")
        return as_given(x, query.data, query.infer().log_beta())

    def filter(self, x: SequenceData, *, unknown: str = "error") -> Any:
        """P(z_t = k | x_0..x_t)."""
        data = self._read(x)
        values = self._shortcut.encoded(data, unknown)
        if values is not None:
            filtered, log_likelihood = self._shortcut.engine.filter(values)
            if log_likelihood > -math.inf:
                return as_given(x, data, filtered)
        return as_given(x, data, self.prepare(data, unknown).filtered())

    def predicted(self, x: SequenceData, *, unknown: str = "error") -> Any:
        """P(z_t = k | x_0..x_{t-1})."""
        query = self.prepare(x, unknown)
        return as_given(x, query.data, query.predicted())

    def smooth(self, x: SequenceData, *, unknown: str = "error", device: str = "cpu") -> Any:
        """gamma_t(k) = P(z_t = k | all of x)."""
        data = self._read(x)
        values = self._shortcut.encoded(data, unknown, device)
        if values is not None:
            gamma, log_likelihood = self._shortcut.engine.smooth(values)
            if log_likelihood > -math.inf:
                return as_given(x, data, gamma)
        query = self.prepare(data, unknown, device=device)
        query.require_memory(len(self.states), "state probabilities")
        gamma, log_likelihoods = query.infer().smooth()
        query.require_possible(log_likelihoods)
        return as_given(x, query.data, gamma)

    def pair_marginals(self, x: SequenceData, *, unknown: str = "error") -> Any:
        """xi_t(i, j) = P(z_t = i, z_{t+1} = j | all of x): (steps - 1, K, K) for each sequence."""
        query = self.prepare(x, unknown)
        query.require_memory(len(self.states) * (len(self.states) + 4), "pair marginals")
        xi, log_likelihoods = query.infer().smooth_pairs()
        query.require_possible(log_likelihoods)
        data = query.data
        if isinstance(x, Sequences) or len(data) > 1:
            return Sequences(xi, np.maximum(data.lengths - 1, 0), names=data.names)
        return xi

    # Paths.

    def decode(self, x: SequenceData, method: str = "viterbi", *, unknown: str = "error", device: str = "cpu") -> Path:
        """The likeliest path ("viterbi"); or each step's likeliest state, given all the data ("posterior") or only the
        steps up to it ("filter").

        The last two may join states that the model never joins; `path.possible` then is False.
        """
        names.choose(method, METHODS, "method")
        data = self._read(x)
        values = self._shortcut.encoded(data, unknown, device) if method == "viterbi" else None
        if values is not None:
            states, log_score = self._shortcut.engine.viterbi(values)
            if log_score > -math.inf:
                return self._path(x, data, states, log_score, method, unknown)
        query = self.prepare(data, unknown, device=device)
        if method == "viterbi":
            best = query.infer().viterbi()
            query.require_possible(best.scores)
            return self._path(
                x, data, best.states[0], weighted_sum(best.scores[0], data.weights), method, unknown, device
            )
        states = query.likeliest_so_far() if method == "filter" else query.likeliest_states()
        scores = infer_states(query.observations.pinned(states), self.parameters).log_partition()
        return self._path(x, data, states, weighted_sum(scores, data.weights), method, unknown, device)

    def best_paths(self, x: SequenceData, count: int, *, unknown: str = "error") -> list[Path]:
        """The `count` likeliest paths through one sequence, best first; fewer if there are no more."""
        query = self.prepare(x, unknown)
        if len(query.data) != 1:
            raise InputError("best_paths takes one sequence at a time")
        best = query.infer().n_best(checks.whole_number(count, "count", 1))
        query.require_possible(best.scores[0])
        paths = []
        for states, score in zip(best.states, best.scores[:, 0], strict=True):
            if score > -np.inf:
                paths.append(self._path(x, query.data.with_weights(None), states, score, "viterbi", unknown))
        return paths

    def sample_paths(
        self, x: SequenceData, count: int = 1, seed: int | None = None, *, unknown: str = "error"
    ) -> list[Path]:
        """`count` paths drawn from P(path | x)."""
        query = self.prepare(x, unknown)
        drawn = query.infer().sample(checks.whole_number(count, "count", 1), checks.generator(seed))
        query.require_possible(drawn.scores)
        paths = []
        for states, scores in zip(drawn.states, drawn.scores, strict=True):
            paths.append(self._path(x, query.data, states, weighted_sum(scores, query.data.weights), "drawn", unknown))
        return paths

    def _path(
        self,
        x: SequenceData,
        data: Sequences,
        indices: Ints,
        log_score: float,
        method: str,
        unknown: str,
        device: str = "cpu",
    ) -> Path:
        """A path of states by number, in the names and the form of the data `x`."""
        raise NotImplementedError
