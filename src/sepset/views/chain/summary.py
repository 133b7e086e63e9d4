"""A chain's classification in words, and its numbers as tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.errors import CannotSolve, TooLarge
from sepset.core.names import Name, counted, listed
from sepset.core.sequences.path_tables import CONVERSION
from sepset.engines.walk.matrices import as_dense
from sepset.models.chain.attribution import Attribution
from sepset.models.chain.model import MarkovChain
from sepset.models.chain.results import Absorption, ChainForecast, ChainIntervals, RemovalEffects
from sepset.views import report
from sepset.views.chain import credit
from sepset.views.chain.facts import MOST_ANALYSED_STATES, credits_conversions, has_transient_part, mixing_is_reported
from sepset.views.chain.facts import facts as facts
from sepset.views.document import (
    Block,
    Document,
    Heading,
    Probability,
    Table,
    matrix_table,
    number,
    probabilities,
    rows_table,
)

_MOST_ROWS = 30  # of a table
_MOST_MATRIX_STATES = 12  # whose whole matrix is printed
_EIGENVALUE_DECIMALS = 6  # that are known


def summary(
    subject: MarkovChain | Absorption | ChainForecast | ChainIntervals | Attribution | RemovalEffects,
) -> Document:
    """What a chain, or one of its results, prints as."""
    match subject:
        case Absorption():
            return Document().extend(absorption_tables(subject, np.arange(len(subject.states)), initial=None))
        case ChainForecast():
            return _forecast_summary(subject)
        case ChainIntervals():
            return Document().add(_intervals_table(subject))
        case Attribution():
            return credit.attribution_summary(subject)
        case RemovalEffects():
            return Document().add(credit.effects_table(subject))
    return _chain_summary(subject)


def _forecast_summary(forecast: ChainForecast) -> Document:
    steps: list[Name] = list(range(1, len(forecast.probabilities) + 1))
    if forecast.future is not None:
        steps = [forecast.future.label(int(step)) for step in steps]
    table = matrix_table("Steps ahead", steps, forecast.states, forecast.probabilities, Probability)
    return Document().add(table, *report.notes(forecast.notes))


def _chain_summary(chain: MarkovChain) -> Document:
    title = "Markov chain"
    if chain.order > 1:
        title += f" of order {chain.order} over {counted(len(chain.symbols), 'symbol')},"
    document = Document().add(Heading(f"{title} with {counted(len(chain.states), 'state')}"))
    document.add(*report.describe(chain.report), *report.criteria(chain.report))
    if chain.metropolis_rule is not None:
        document.add(metropolis_verdict(chain))
    document.add(classification(chain))
    if chain.process.recurrent.all():
        document.add(reversibility(chain))
    if not chain.is_irreducible:
        document.add(classes_table(chain))
    document.extend(_transition_tables(chain))
    try:
        return document.extend(_long_run(chain))
    except (CannotSolve, TooLarge) as error:
        return document.add(f"The long run is not shown: {error}.")


def classification(chain: MarkovChain) -> str:
    """Whether the chain is ergodic, periodic or reducible, in words."""
    classes = chain.process.classes
    if chain.is_ergodic:
        sentence = "It is ergodic: irreducible and aperiodic."
        if chain.order == 1 and len(chain.states) <= MOST_ANALYSED_STATES:
            sentence += f" The first power of P with no zero has the exponent {chain.first_positive_power()}."
        return sentence
    if chain.is_irreducible:
        return f"It is irreducible with period {classes.periods[0]}, so it cycles and is not ergodic."
    n_recurrent = int(classes.closed.sum())
    n_transient = len(classes.closed) - n_recurrent
    return (
        f"It is reducible, with {len(classes.closed):,} communicating classes: "
        f"{n_recurrent:,} recurrent and {n_transient:,} transient."
    )


def metropolis_verdict(chain: MarkovChain) -> str:
    """Whether a Metropolis-Hastings chain settles on its target, in words."""
    opening = "It is the Metropolis-Hastings chain for a target"
    n_ends = len(chain.structure.ends)
    if n_ends == 1:
        return f"{opening}, which is its one stationary distribution."
    return (
        f"{opening}, but from most starts it never settles on it: the moves that are accepted leave {n_ends:,} classes "
        "with no way between them. A move needs a proposal each way, and a target above 0 where it lands."
    )


def reversibility(chain: MarkovChain) -> str:
    """Whether the chain is reversible, in words."""
    try:
        is_reversible = chain.is_reversible
    except (CannotSolve, TooLarge) as error:
        return f"Whether it is reversible is not shown: {error}."
    if not is_reversible:
        return "It is not reversible."
    if chain.order > 1:
        return "It is reversible: each run of symbols is as likely as its reverse."
    return "It is reversible: detailed balance holds."


def classes_table(chain: MarkovChain) -> Table:
    """The recurrent classes, and then the transient ones."""
    classes = chain.process.classes
    rows = []
    for index in np.argsort(~classes.closed, kind="stable")[:_MOST_ROWS].tolist():
        members = [chain.symbols[symbol] for symbol in classes.members(index).tolist()]
        if not classes.closed[index]:
            nature = "transient"
        elif len(members) == 1:
            nature = "absorbing"
        else:
            nature = "recurrent"
        rows.append([nature, int(classes.periods[index]) or None, listed(members)])
    title = "Classes"
    if len(classes.closed) > _MOST_ROWS:
        title += f" ({_MOST_ROWS} of {len(classes.closed):,})"
    return Table(title, ["", "period", "states"], rows)


def _transition_tables(chain: MarkovChain) -> Iterator[Block]:
    is_small = len(chain.states) <= _MOST_MATRIX_STATES
    if is_small:
        matrix = as_dense(chain.transitions)
        yield matrix_table("Transitions, from row to column", chain.states, chain.states, matrix, Probability)
    if chain.counts is not None:
        yield _intervals_table(chain.intervals())
    elif not is_small:
        yield _first_transitions_table(chain)


def _first_transitions_table(chain: MarkovChain) -> Table:
    matrix = chain.structure.outward
    rows = []
    for entry in range(min(len(matrix.targets), _MOST_ROWS)):
        source = chain.states[matrix.starts.searchsorted(entry, side="right") - 1]
        target = chain.states[matrix.targets[entry]]
        rows.append([source, target, Probability(matrix.weights[entry])])
    return Table(f"Transitions ({len(rows)} of {len(matrix.targets):,})", ["from", "to", "probability"], rows)


def _intervals_table(intervals: ChainIntervals) -> Table:
    seen = np.flatnonzero(intervals.counts)
    shown = seen[_largest(intervals.counts[seen])]
    title = "Transitions seen"
    if len(shown) < len(seen):
        title = f"The {_MOST_ROWS} commonest of {len(seen):,} transitions seen"
    columns = [
        intervals.sources[shown],
        intervals.targets[shown],
        intervals.counts[shown],
        probabilities(intervals.estimates[shown]),
        probabilities(intervals.low[shown]),
        probabilities(intervals.high[shown]),
    ]
    return rows_table(f"{title}, with {intervals.level:.0%} intervals", list(intervals.columns()), columns)


def _largest(values: Floats) -> Ints:
    """The positions of as many of the largest values as a table shows, in their own order."""
    return np.sort(np.argsort(-values, kind="stable")[:_MOST_ROWS])


def _long_run(chain: MarkovChain) -> Iterator[Block | str]:
    if has_transient_part(chain):
        absorption = chain.absorption()
        not_yet_ended = np.flatnonzero(absorption.times)
        if len(not_yet_ended):
            yield from absorption_tables(absorption, not_yet_ended, chain.initial)
    if credits_conversions(chain):
        yield credit.effects_table(chain.removal_effects(CONVERSION))
    yield from stationary_table(chain)
    if mixing_is_reported(chain):
        yield from _mixing_sentences(chain)


def stationary_table(chain: MarkovChain, return_times: Floats | None = None) -> Iterator[Block]:
    """The long-run share of each recurrent symbol, unless they all absorb. By default, return times are in steps."""
    recurrent = chain.process.recurrent_shares()
    n_ends = len(chain.structure.ends)
    if len(recurrent.symbols) == n_ends:
        return
    title = "Stationary distribution"
    if n_ends > 1:
        title += " within each recurrent class"
    if len(recurrent.symbols) > _MOST_ROWS:
        title += f" (the {_MOST_ROWS} likeliest states)"
    shown = _largest(recurrent.shares)
    columns = [
        [chain.symbols[symbol] for symbol in recurrent.symbols[shown]],
        probabilities(recurrent.shares[shown]),
        recurrent.return_times[shown] if return_times is None else return_times[recurrent.symbols[shown]],
    ]
    yield rows_table(title, ["", "probability", "mean return time"], columns)


def _mixing_sentences(chain: MarkovChain) -> Iterator[str]:
    try:
        mixing = chain.mixing()
    except CannotSolve as error:
        yield f"How fast it mixes is not shown: {error}."
        return
    values = ", ".join(map(_eigenvalue_text, mixing.eigenvalues))
    yield f"Leading eigenvalues: {values}."
    gap = "too small to measure" if mixing.gap is None else number(mixing.gap)
    steps = "over 1e60 steps" if mixing.steps is None else counted(mixing.steps, "step")
    yield f"The spectral gap is {gap}. From any start it is within {mixing.distance} of its limit after {steps}."


def _eigenvalue_text(value: complex) -> str:
    real = number(round(value.real, _EIGENVALUE_DECIMALS))
    imaginary = round(value.imag, _EIGENVALUE_DECIMALS)
    if imaginary:
        return f"{real}{imaginary:+.6g}i"
    return real


def absorption_tables(absorption: Absorption, states: Ints, initial: Floats | None) -> Iterator[Block]:
    """Where the chain ends and when, from some states and from the initial distribution if there is one."""
    starts: list[Name] = [absorption.states[state] for state in states]
    end_probabilities = absorption.probabilities[states]
    times_by_end = absorption.times_by_end[states]
    if initial is not None:
        initial_probabilities, initial_times = absorption.from_start(initial)
        starts.insert(0, "(from the start)")
        end_probabilities = np.vstack([initial_probabilities, end_probabilities])
        times_by_end = np.vstack([initial_times, times_by_end])

    ends = absorption.end_names()
    if len(ends) == 1:
        yield matrix_table(f"It always ends in {ends[0]}", starts, [f"mean {absorption.duration_name}"], times_by_end)
        return
    yield matrix_table("Where it ends", starts, ends, end_probabilities, Probability)
    times_to_any_end = np.nansum(end_probabilities * times_by_end, axis=1)
    times = np.column_stack([times_to_any_end, times_by_end])
    yield matrix_table(f"Mean {absorption.duration_name}, to any end and given each", starts, ["any", *ends], times)


def hitting(
    states: Sequence[Name], targets: list[str], hitting_probabilities: Floats, times_given_hit: Floats, duration: str
) -> Table:
    """From each state, the probability of reaching the targets, and if so the mean `duration`: "steps" or "time"."""
    columns = [states, probabilities(hitting_probabilities), times_given_hit]
    header = ["from", "probability", f"mean {duration}, if reached"]
    return rows_table(f"Reaching {' or '.join(targets)}", header, columns)
