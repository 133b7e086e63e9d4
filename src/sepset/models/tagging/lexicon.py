"""The segmenter's features from a list of known words: the longest that opens at, closes at or lies across a letter."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from sepset.models.tagging.templates import Column

LONGEST = 6
VIEWS = ("opens", "closes", "within")
_FOLDS = 10


def known_words(sentences: Sequence[Sequence[str]]) -> Counter[str]:
    return Counter(word for sentence in sentences for word in sentence if 1 < len(word) <= LONGEST)


def views(texts: Sequence[str], lexicons: Sequence[Collection[str]]) -> dict[str, Column]:
    """Text n is matched against lexicon n, counting round."""
    found, at = np.zeros((3, sum(map(len, texts))), np.int64), 0
    matches: list[list[int]] = [[] for _ in range(LONGEST + 1)]
    for number, text in enumerate(texts):
        words = lexicons[number % len(lexicons)]
        for size in range(2, LONGEST + 1):
            matches[size] += [at + i for i in range(len(text) - size + 1) if text[i : i + size] in words]
        at += len(text)
    for size, own in enumerate(matches):
        starts = np.array(own, np.int64)
        found[0, starts] = found[1, starts + size - 1] = found[2, starts[:, None] + np.arange(1, size - 1)] = size
    return {name: (list(map(str, range(LONGEST + 1))), row) for name, row in zip(VIEWS, found, strict=True)}


def training_views(sentences: Sequence[Sequence[str]]) -> dict[str, Column]:
    """Each sentence sees only the words of the other folds, or the model would learn that every word is known."""
    everything = known_words(sentences)
    return views(
        list(map("".join, sentences)),
        [set(everything - known_words(sentences[fold::_FOLDS])) for fold in range(_FOLDS)],
    )
