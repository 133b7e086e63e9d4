"""A chain's powers, eigenvalues, classes, stationary law and balance."""

from typing import Any

import numpy as np

from sepset.core import checks, names
from sepset.core.arrays import log_of
from sepset.core.errors import InputError
from sepset.core.names import counted
from sepset.models.chain.model import MarkovChain
from sepset.views.chain.summary import in_words
from sepset.views.document import GAP, Heading, Log, Table, ends, matrix_table, number, rows_table
from sepset.views.explain.parts import STEPS, TERMS, Blocks, formula, terms
from sepset.views.unfolded import first_sequence

_DIAGONALISED = 12
_POWERED = 2000


def explain(chain: MarkovChain, path: Any, steps: int = 10, start: Any = None) -> Blocks:
    states, rows, steps = list(map(str, chain.states)), chain._chain.rows, checks.whole_number(steps, "steps", 1)
    yield Heading(f"A Markov chain with {counted(len(states), 'state')}")
    yield matrix_table("P, from row to column", states, states, rows)
    if path is not None:
        yield from _path(chain, path)
    yield Heading("Powers, and the Chapman-Kolmogorov equation")
    yield formula("P^{m+n}(i, j) = Σ_k P^m(i, k) P^n(k, j)")
    out, back = rows[[0]].toarray()[0], rows[:, [0]].toarray()[:, 0]
    notation, values = terms(
        [(out[k], back[k]) for k in (range(len(out)) if len(out) <= TERMS else np.flatnonzero(out))]
    )
    yield formula(f"P^2(#, #) = {notation} = #", states[0], states[0], *values, out @ back)
    for power in sorted({2, steps}) if len(states) <= _POWERED else ():
        yield matrix_table(f"After {counted(power, 'step')}", states, states, chain.power(power))
    yield from [f"Powers are left out above {_POWERED:,} states."] * (len(states) > _POWERED)
    if start is not None or chain.initial is not None:
        shown = ends(steps + 1, STEPS)
        laws = np.array([np.full(len(states), np.nan) if n is None else chain.distribution(n, start) for n in shown])
        yield formula("μ_n = μ_0 P^n")
        yield matrix_table("The law after n steps", [GAP if n is None else n for n in shown], states, laws)
    yield from _diagonalisation(chain, states, steps)
    yield Heading("Classes and periods")
    yield (
        "States that lead to each other form a class, which is recurrent if it cannot be left. Its period is the "
        "greatest common divisor of the lengths of its loops."
    )
    classes = chain.classes()
    columns = [
        [names.listed(each.states) for each in classes],
        ["recurrent" if each.recurrent else "transient" for each in classes],
        [each.period for each in classes],
    ]
    yield rows_table("", ["class", "kind", "period"], columns)
    yield next(in_words(chain))
    yield from _stationary(chain, states)


def _path(chain: MarkovChain, path: Any) -> Blocks:
    if chain.order > 1:
        raise InputError("a path is explained for a chain of order 1")
    data = first_sequence(path, chain.source)
    codes, total = chain._text(data, "error").codes, chain.log_likelihood(data)
    yield Heading("The probability of a path")
    yield formula("P(x) = μ_0(x_1) P(x_1, x_2) P(x_2, x_3) …")
    if not len(codes) or codes.min() < 0:
        yield f"Summed over its blanks, the path has probability {Log(total)}."
        return
    factors = [
        *([] if chain.initial is None else [chain.initial[codes[0]]]),
        *(chain._chain.rows[codes[:-1], codes[1:]] if len(codes) > 1 else []),
    ]
    notation, values = terms([[each] for each in factors or [1]], " × ")
    yield formula(f"P(x) = {notation} = #", *values, Log(total))
    yield from ["There is no initial law, so that is given the first state."] * (chain.initial is None)


def _complex(value: complex) -> float | str:
    value = complex(round(value.real, 12), round(value.imag, 12))
    return f"{number(value.real)}{value.imag:+.6g}i" if value.imag else value.real


def _diagonalisation(chain: MarkovChain, states: list[str], steps: int) -> Blocks:
    yield Heading("Diagonalisation")
    if len(states) > _DIAGONALISED:
        yield f"It is left out above {_DIAGONALISED} states; `sepset show` gives the leading eigenvalues."
        return
    matrix = chain._chain.rows.toarray()
    values, vectors = np.linalg.eig(matrix)
    order = np.lexsort([-values.real, -np.abs(values).round(12)])
    values, vectors = values[order], vectors[:, order]
    if np.linalg.cond(vectors) > 1e5:
        yield "There is none that can be trusted: an eigenvalue is repeated, with too few eigenvectors, or nearly so."
        return
    vectors = vectors / vectors[np.abs(vectors).round(9).argmax(axis=0), np.arange(len(values))]
    inverse, numbers = np.linalg.inv(vectors), [f"λ{n + 1}" for n in range(len(values))]
    yield formula("P = V Λ V^{-1},  P^n = V Λ^n V^{-1}")
    yield Table("Λ, the eigenvalues", numbers, [list(map(_complex, values))])
    yield Table(
        "V, whose columns are the eigenvectors",
        ["", *numbers],
        [[name, *map(_complex, row)] for name, row in zip(states, vectors, strict=True)],
    )
    yield Table(
        "The inverse of V",
        ["", *states],
        [[name, *map(_complex, row)] for name, row in zip(numbers, inverse, strict=True)],
    )
    parts = [_complex(each) for pair in zip(vectors[0] * inverse[:, 0], values, strict=True) for each in pair]
    yield formula(f"P^n(#, #) = {' + '.join(['(#) (#)^n'] * len(values))}", states[0], states[0], *parts)


def _stationary(chain: MarkovChain, states: list[str]) -> Blocks:
    inner, shown = chain._chain, ends(len(states), TERMS)
    yield Heading("The stationary equations")
    yield formula("π_j = Σ_i π_i P(i, j),  Σ_j π_j = 1")
    for j in filter(lambda j: j is not None, shown):
        column = inner.columns[[j]].tocoo()
        pairs = list(zip(column.data, (states[i] for i in column.col), strict=True))
        notation, values = terms(pairs)
        yield formula(f"π(#) = {notation.replace('# × #', '# π(#)') or '0'}", states[j or 0], *values)
    yield from [f"{len(states) - TERMS:,} equations are left out."] * (None in shown)
    if len(inner.ends) > 1:
        yield (
            f"Each of the {len(inner.ends):,} recurrent classes has a solution of its own, and any mixture is one too."
        )
    yield rows_table(
        "The solution" + ", within each class" * (len(inner.ends) > 1),
        ["", "π", "mean return time, 1 / π"],
        [states, inner.laws, chain.as_first_order().return_times()],
    )
    yield Heading("Detailed balance")
    yield formula("π_i P(i, j) = π_j P(j, i)")
    joined = (inner.rows + inner.columns).tocoo()
    i, j = (each[joined.row < joined.col] for each in (joined.row, joined.col))
    if len(i):
        there, back = inner.laws[i] * inner.rows[i, j], inner.laws[j] * inner.rows[j, i]
        yield formula(
            "π(#) P(#, #) = # × # = #",
            states[i[0]],
            states[i[0]],
            states[j[0]],
            inner.laws[i[0]],
            inner.rows[i[0], j[0]],
            Log(log_of(there[:1])[0]),
        )
        labels = np.array(states, object)
        yield rows_table("", ["i", "j", "flow from i to j", "flow back"], [labels[i], labels[j], there, back])
    yield "Every pair balances, so the chain is reversible." if chain.is_reversible else "The chain is not reversible."
