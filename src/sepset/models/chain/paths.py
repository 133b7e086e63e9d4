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


def final_law(chain: Structure, shows: Ints, text: Text, order: int) -> Floats:
    """P(the state at the end | the path); all zeros if that is impossible.

    Only the steps that the end depends on are read, so a move never seen in training does no harm before them.
    """
    if len(text.offsets) != 2 or not (text.codes >= 0).any():
        raise InputError("a forecast goes on from one path, with at least one step that is not missing")
    seen = offsets_of(text.codes >= 0)
    whole = np.flatnonzero(seen[order:] - seen[:-order] == order)
    codes = text.codes[whole[-1] if len(whole) else 0 :]
    last = _follow(chain, shows, None, Text(text.symbols, codes, np.array([0, len(codes)])))[1]
    law = np.exp(last - last.max()) if last.max() > -np.inf else np.zeros(len(last))
    return np.asarray(law / max(law.sum(), 1))


def laws_ahead(chain: Structure, shows: Ints, law: Floats, steps: int) -> Floats:
    """The law of the symbol now and after each step: (steps + 1, symbols)."""
    count = int(shows.max()) + 1
    check_memory(8 * steps * count, f"a forecast of {steps:,} steps")
    laws = np.empty((steps + 1, count))
    for row in laws:
        row[:] = np.bincount(shows, law, count) / law.sum()
        law = law @ chain.matrix
    return laws
