"""The tagger's feature from a dictionary: the tags that each word had in training."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import repeat

import numpy as np

from sepset.core.arrays import Array
from sepset.models.tagging.templates import Column, as_column
from sepset.models.tagging.text import Text

VIEW = "known"
_FOLDS = 10


def _entry(counts: Mapping[object, int]) -> str:
    """Up to three tags, commonest first, without those that the word took under one time in ten."""
    least, ranked = 0.1 * sum(counts.values()), sorted((-count, str(tag)) for tag, count in counts.items())
    return "|".join(tag for count, tag in ranked[:3] if -count >= least > 0) or "?"


def view(text: Text, entries: Mapping[str, str]) -> dict[str, Column]:
    values, codes = as_column(list(map(entries.get, text.lower[0], repeat("?"))))
    return {VIEW: (values, codes[text.tokens])}


def learn(text: Text, tags: Array) -> tuple[dict[str, str], dict[str, Column]]:
    """The dictionary, and the view for training. There each sentence sees only the other folds, or the model would
    learn that the dictionary is never wrong."""
    lower, codes = as_column(text.lower[0])
    folds = np.repeat(np.arange(len(text.lengths)) % _FOLDS, text.lengths)
    keys, which = np.unique(codes[text.tokens] * _FOLDS + folds, return_inverse=True)
    totals: dict[int, Counter[object]] = defaultdict(Counter)
    own: list[dict[object, int]] = [{} for _ in keys]
    words = (keys // _FOLDS).tolist()
    for (key, tag), count in Counter(zip(which.tolist(), tags.tolist(), strict=True)).items():
        if tag is not None:
            totals[words[key]][tag] += count
            own[key][tag] = count
    held = [
        _entry({tag: count - inside.get(tag, 0) for tag, count in totals[word].items()})
        for word, inside in zip(words, own, strict=True)
    ]
    values, codes = as_column(held)
    return {lower[word]: _entry(counts) for word, counts in totals.items() if counts}, {VIEW: (values, codes[which])}
