"""A chain's classification in words, and its numbers as tables."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from sepset.core.arrays import Floats
from sepset.core.errors import CannotSolve, TooLarge
from sepset.core.names import counted, listed
from sepset.models.chain.model import MarkovChain
from sepset.models.chain.results import Absorption, ChainForecast, ChainIntervals, Mixing
from sepset.views import report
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

_T = TypeVar("_T")
_SHOWN = 30
_MATRIX = 12  # the most states whose whole matrix is printed
_ANALYSED = 500  # and whose mixing is worked out unasked


def summary(subject: MarkovChain | Absorption | ChainForecast | ChainIntervals) -> Document:
    if isinstance(subject, Absorption):
        return Document().extend(_absorption(subject, np.arange(len(subject.states)), None))
    if isinstance(subject, ChainForecast):
        steps = range(1, len(subject.probabilities) + 1)
        table = matrix_table("Steps ahead", steps, subject.states, subject.probabilities, Probability)
        return Document().add(table, *report.notes(subject.notes))
    if isinstance(subject, ChainIntervals):
        return Document().add(_intervals(subject))
    order = f" of order {subject.order} over {counted(len(subject.symbols), 'symbol')}," if subject.order > 1 else ""
    document = Document().add(Heading(f"Markov chain{order} with {counted(len(subject.states), 'state')}"))
    document.extend([*report.describe(subject.report), *in_words(subject), *_moves(subject)])
    try:
        return document.extend(_long_run(subject))
    except (CannotSolve, TooLarge) as error:
        return document.add(f"The long run is not shown: {error}.")


def in_words(chain: MarkovChain) -> Iterator[Block | str]:
    found = chain.process.classes
    if chain.is_ergodic:
        power = chain.first_positive_power() if len(chain.states) <= _ANALYSED and chain.order == 1 else None
        yield "It is ergodic: irreducible and aperiodic." + (
            f" P^{power} is the first power with no zero." if power else ""
        )
    elif chain.is_irreducible:
        yield f"It is irreducible with period {found.periods[0]}, so it cycles and is not ergodic."
    else:
        kinds = f"{int(found.closed.sum()):,} recurrent and {int((~found.closed).sum()):,} transient"
        yield f"It is reducible, with {len(found.closed):,} communicating classes: {kinds}."
    if found.closed.all():
        yield "It is reversible: detailed balance holds." if chain.is_reversible else "It is not reversible."
    if not chain.is_irreducible:
        rows = []
        for index in np.argsort(~found.closed, kind="stable")[:_SHOWN].tolist():
            states = [chain.states[i] for i in found.members(index).tolist()]
            kind = "transient" if not found.closed[index] else "absorbing" if len(states) == 1 else "recurrent"
            rows.append([kind, int(found.periods[index]) or None, listed(states)])
        more = f" ({_SHOWN} of {len(found.closed):,})" if len(found.closed) > _SHOWN else ""
        yield Table("Classes" + more, ["", "period", "states"], rows)


def _moves(chain: MarkovChain) -> Iterator[Block]:
    if len(chain.states) <= _MATRIX:
        matrix = sparse.csr_array(chain.transitions).toarray()
        yield matrix_table("Transitions, from row to column", chain.states, chain.states, matrix, Probability)
    if chain.counts is not None:
        yield _intervals(chain.intervals())
    elif len(chain.states) > _MATRIX:
        entries = chain._chain.rows[:_SHOWN].tocoo()
        rows = [
            [chain.states[i], chain.states[j], Probability(p)]
            for i, j, p in zip(entries.row, entries.col, entries.data[:_SHOWN], strict=False)
        ]
        yield Table(f"Transitions ({len(rows)} of {chain._chain.rows.nnz:,})", ["from", "to", "probability"], rows)


def _intervals(intervals: ChainIntervals) -> Table:
    (seen,) = np.nonzero(intervals.counts)
    shown = np.sort(seen[np.argsort(-intervals.counts[seen], kind="stable")[:_SHOWN]])
    columns = [
        probabilities(each[shown]) if each.dtype == float else each[shown] for each in intervals.columns().values()
    ]
    which = "Moves seen" if len(shown) == len(seen) else f"The {_SHOWN} commonest of {len(seen):,} moves seen"
    return rows_table(f"{which}, with {intervals.level:.0%} intervals", list(intervals.columns()), columns)


def _long_run(chain: MarkovChain) -> Iterator[Block | str]:
    inner = chain._chain
    if not inner.recurrent.all() and not chain.is_irreducible:
        absorption = chain.absorption()
        if absorption.times.any():
            yield from _absorption(absorption, np.flatnonzero(absorption.times), chain)
    symbols, shares = chain.process.recurrent_shares()
    if len(symbols) > len(inner.ends):
        shown = np.sort(np.argsort(-shares, kind="stable")[:_SHOWN])
        title = "Stationary law" + (" within each recurrent class" if len(inner.ends) > 1 else "")
        title += f" (the {_SHOWN} likeliest states)" if len(symbols) > _SHOWN else ""
        with np.errstate(divide="ignore", over="ignore"):
            columns = [[chain.symbols[i] for i in symbols[shown]], probabilities(shares[shown]), 1 / shares[shown]]
        yield rows_table(title, ["", "probability", "mean return time"], columns)
    if _mixing_is_shown(chain):
        yield from _mixing(chain)


def _mixing_is_shown(chain: MarkovChain) -> bool:
    return chain.is_ergodic and len(chain.states) <= _ANALYSED


def _mixing(chain: MarkovChain) -> Iterator[str]:
    try:
        mixing = chain.mixing()
    except CannotSolve as error:
        yield f"How fast it mixes is not shown: {error}."
        return
    values = ", ".join(map(_eigenvalue, mixing.eigenvalues))
    yield f"Leading eigenvalues: {values}."
    gap = "too small to measure" if mixing.gap is None else number(mixing.gap)
    steps = "over 1e60 steps" if mixing.steps is None else counted(mixing.steps, "step")
    yield f"The spectral gap is {gap}. From any start it is within {mixing.distance} of its limit after {steps}."


def _eigenvalue(value: complex) -> str:
    """To the six decimals that are known."""
    real = number(round(value.real, 6))
    imaginary = round(value.imag, 6)
    return f"{real}{imaginary:+.6g}i" if imaginary else real


def _absorption(found: Absorption, states: Any, chain: MarkovChain | None) -> Iterator[Block]:
    names, chances, spent = [found.states[i] for i in states], found.probabilities[states], found.times_by_end[states]
    if chain is not None and chain.initial is not None:
        overall, given = found.from_start(chain.initial)
        names, chances, spent = ["(from the start)", *names], np.vstack([overall, chances]), np.vstack([given, spent])
    ends, overall_steps = found.end_names(), np.nansum(chances * spent, axis=1)
    if len(ends) == 1:
        yield matrix_table(f"It always ends in {ends[0]}", names, ["mean steps"], spent)
        return
    yield matrix_table("Where it ends", names, ends, chances, Probability)
    yield matrix_table(
        "Mean steps, to any end and given each", names, ["any", *ends], np.column_stack([overall_steps, spent])
    )


def hitting(chain: MarkovChain, targets: list[str], chances: Floats, times: Floats) -> Table:
    columns = [chain.states, probabilities(chances), times]
    return rows_table(f"Reaching {' or '.join(targets)}", ["from", "probability", "mean steps, if reached"], columns)


def _attempt(solve: Callable[[], _T]) -> _T | dict[str, str]:
    try:
        return solve()
    except (CannotSolve, TooLarge) as error:
        return {"error": str(error)}


def facts(chain: MarkovChain) -> dict[str, Any]:
    found: dict[str, Any] = {
        "irreducible": chain.is_irreducible,
        "ergodic": chain.is_ergodic,
        "reversible": chain.is_reversible,
    }
    found |= {"classes": [vars(each) for each in chain.classes()]}
    found |= {"stationary": _attempt(chain.stationary_distributions), "return_times": _attempt(chain.return_times)}
    if not chain._chain.recurrent.all() and not chain.is_irreducible:
        found["absorption"] = _attempt(lambda: _absorption_facts(chain.absorption()))
    if _mixing_is_shown(chain):
        found["mixing"] = _attempt(lambda: _mixing_facts(chain.mixing()))
        found["first_positive_power"] = chain.first_positive_power()
    return found


def _absorption_facts(found: Absorption) -> dict[str, Any]:
    return {name: getattr(found, name) for name in ("ends", "probabilities", "times", "times_by_end")}


def _mixing_facts(mixing: Mixing) -> dict[str, Any]:
    pairs = np.column_stack([mixing.eigenvalues.real, mixing.eigenvalues.imag])
    return vars(mixing) | {"eigenvalues": pairs}
