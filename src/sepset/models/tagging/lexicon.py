"""The segmenter's views from a lexicon of known words.

For each letter they give the length of the longest known word that opens at it, closes at it, or has it within; or 0.
"""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from sepset.models.tagging.templates import ExtraViews
from sepset.models.tagging.text import WordView

VIEWS = ("opens", "closes", "within")
_LONGEST = 6
_SIZES = range(2, _LONGEST + 1)  # of the words in a lexicon
_FOLDS = 10


def known_words(sentences: Sequence[Sequence[str]]) -> Counter[str]:
    """The lexicon of some sentences, with the count of each word."""
    return Counter(word for sentence in sentences for word in sentence if 1 < len(word) <= _LONGEST)


def views(texts: Sequence[str], lexicons: Sequence[Collection[str]]) -> ExtraViews:
    """The views of the letters of some texts. Text n is matched against lexicon n, counting round."""
    starts_by_size: dict[int, list[int]] = {size: [] for size in _SIZES}
    offset = 0
    for number, text in enumerate(texts):
        words = lexicons[number % len(lexicons)]
        for size, starts in starts_by_size.items():
            places = range(len(text) - size + 1)
            starts.extend([offset + place for place in places if text[place : place + size] in words])
        offset += len(text)

    opens, closes, within = np.zeros((len(VIEWS), offset), np.int64)
    for size, starts in starts_by_size.items():  # The longer words come later, and write over the shorter.
        first_letters = np.array(starts, np.int64)
        opens[first_letters] = size
        closes[first_letters + size - 1] = size
        within[first_letters[:, None] + np.arange(1, size - 1)] = size
    size_names = [str(size) for size in range(_LONGEST + 1)]
    return {name: WordView(size_names, sizes) for name, sizes in zip(VIEWS, (opens, closes, within), strict=True)}


def training_views(sentences: Sequence[Sequence[str]]) -> ExtraViews:
    """The views of a training text.

    Each sentence sees only the words of the other folds, or the model would learn that every word is known.
    """
    everything = known_words(sentences)
    lexicons = [set(everything - known_words(sentences[fold::_FOLDS])) for fold in range(_FOLDS)]
    return views(list(map("".join, sentences)), lexicons)
