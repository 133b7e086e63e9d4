"""Scoring paths of symbols, and going on from them. `shows` is the symbol of each state."""

import numpy as np

from sepset.core.arrays import Floats, Ints, log_of, offsets_of
from sepset.core.checks import check_memory
from sepset.core.errors import InputError
from sepset.engines.walk.likelihood import follow
from sepset.models.chain.learning import Text
from sepset.models.chain.structure import Structure


def _from_first_seen(text: Text) -> Text:
    """Without the missing steps at the start of each sequence."""
    seen, lengths = offsets_of(text.codes >= 0), np.diff(text.offsets)
    kept = seen[1:] > np.repeat(seen[text.offsets[:-1]], lengths)
    return Text(text.symbols, text.codes[kept], offsets_of(kept)[text.offsets])


def _follow(chain: Structure, shows: Ints, log_first: Floats | None, text: Text) -> tuple[Floats, Floats]:
    if log_first is None:
        text, log_first = _from_first_seen(text), np.zeros(len(text.symbols))
    rows, last = chain.rows, np.full(chain.size, -np.inf)
    links = rows.indptr.astype(np.int64), rows.indices.astype(np.int64), np.log(rows.data)
    return follow(*links, shows, log_first, text.codes.copy(), text.offsets, last), last


def log_likelihoods(chain: Structure, shows: Ints, log_first: Floats | None, text: Text) -> Floats:
    codes, filled = text.codes, text.filled
    if chain.size > len(text.symbols) or len(codes) < 2 or codes.min() < 0:
        return _follow(chain, shows, log_first, text)[0]
    # Every state is seen, so each step is one look-up.
    opening, scores = text.offsets[:-1][filled], np.append(0.0, log_of(chain.matrix[codes[:-1], codes[1:]]))
    scores[opening] = 0.0 if log_first is None else log_first[codes[opening]]
    totals = np.zeros(len(filled))
    totals[filled] = np.add.reduceat(scores, opening)
    return totals


def last_known_steps(text: Text, order: int) -> tuple[list[int], Ints]:
    """The last `order` steps in a row that are all seen, and those after them. If there are not so many, the first
    steps in a row that are seen."""
    codes = text.codes
    if len(text.offsets) != 2 or not (codes >= 0).any():
        raise InputError("a forecast goes on from one path, with at least one step that is not missing")
    seen_so_far = offsets_of(codes >= 0)
    full = np.flatnonzero(seen_so_far[order:] - seen_so_far[:-order] == order)
    if len(full):
        start = int(full[-1])
        stop = start + order
    else:
        start = int(np.argmax(codes >= 0))
        stop = start + int(np.argmax(np.append(codes[start:], -1) < 0))
    return codes[start:stop].tolist(), codes[stop:]


def distribution_after(chain: Structure, shows: Ints, state: int, codes: Ints) -> Floats:
    """P(the state at the end | a first state, and then these steps); all zeros if they are impossible."""
    log_first = np.full(chain.size, -np.inf)
    log_first[state] = 0.0
    # The first step is left unseen, which lets the path open in any state.
    text = Text((), np.append(-1, codes), np.array([0, len(codes) + 1]))
    log_last = _follow(chain, shows, log_first, text)[1]
    if log_last.max() == -np.inf:
        return np.zeros(chain.size)
    weights = np.exp(log_last - log_last.max())
    return np.asarray(weights / weights.sum())


def laws_ahead(chain: Structure, shows: Ints, law: Floats, steps: int) -> Floats:
    """The law of the symbol now and after each step: (steps + 1, symbols)."""
    count = int(shows.max()) + 1
    check_memory(8 * steps * count, f"a forecast of {steps:,} steps")
    laws = np.empty((steps + 1, count))
    for row in laws:
        row[:] = np.bincount(shows, law, count) / law.sum()
        law = law @ chain.matrix
    return laws
