"""From a user's data and options to a fitted chain's parameters, or to a test of its order."""

from collections.abc import Iterable

from sepset.core import names
from sepset.core.names import Name
from sepset.core.objects import pandas_index
from sepset.core.report import FitReport
from sepset.core.roles.arrangement import refuse_other_index
from sepset.core.sequences import SequenceData, Source, spacing_notes
from sepset.core.shards import PartitionedTable, ShardedSequences, refuse_weightless
from sepset.models.chain import counting, learning, order_test, validation
from sepset.models.chain.coded import CodedSequences, counted_part, read
from sepset.models.chain.naming import StateNames
from sepset.models.chain.results import OrderTest


def estimate_chain(
    sequences: SequenceData | PartitionedTable,
    absorbing: StateNames | None,
    states: Iterable[Name] | None,
    order: int,
    smoothing: float,
    end: Name | None,
) -> tuple[learning.ChainEstimate, Source | None]:
    """The estimate that `MarkovChain.fit` describes, and the columns that the data came from."""
    order = validation.check_order(order)
    smoothing = validation.check_smoothing(smoothing)
    symbols = None
    if states is not None:
        given = list(states)
        symbols = names.check_names(given, len(given), "state")
    if isinstance(sequences, PartitionedTable):
        shards = ShardedSequences.of(sequences)
        learning.require_steps(shards.lengths)
        total, rules = counting.tally_shards(shards, symbols, absorbing, end, order)
        return learning.estimate(total, rules, order, smoothing), shards.source
    coded, source = _read_counted(sequences, symbols)
    lengths = coded.lengths
    learning.require_steps(lengths)
    rules = counting.CountingRules.of(coded.symbols, lengths, absorbing, end, coded.weights)
    return learning.estimate_in_memory(coded, rules, order, smoothing), source


def _read_counted(
    sequences: SequenceData, symbols: tuple[Name, ...] | None = None
) -> tuple[CodedSequences, Source | None]:
    refuse_other_index(pandas_index(sequences))
    coded, source = read(counted_part(sequences), symbols)
    refuse_weightless(coded.weights)
    return coded, source


def report_on(estimate: learning.ChainEstimate, source: Source | None) -> FitReport:
    """The report of a fit, which takes no iterations."""
    return FitReport(
        log_likelihood=estimate.log_likelihood,
        maximum_log_likelihood=estimate.log_likelihood,
        objective=estimate.log_likelihood,
        history=(estimate.log_likelihood,),
        iterations=0,
        converged=True,
        reason="counting is exact",
        steps=estimate.steps,
        notes=(*estimate.notes, *spacing_notes(source)),
        parameters=estimate.parameters,
    )


def test_order(sequences: SequenceData, order: int, absorbing: StateNames | None, end: Name | None) -> OrderTest:
    """The test of `order` against one more, on the transitions that a fit would count."""
    coded, _ = _read_counted(sequences)
    rules = counting.CountingRules.of(coded.symbols, coded.lengths, absorbing, end, coded.weights)
    order = validation.check_order(order)
    # The test compares runs within sequences, so it needs none of the start marks of a higher order.
    total = counting.tally(coded, rules, order + 1, mark_starts=False)
    return order_test.test_order(counting.select_transitions(total, rules), order)
