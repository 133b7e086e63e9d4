"""The tagger's view from a tag dictionary, which has the tags that each word took in training.

The dictionary maps a word in lower case to its *entry*, such as "NOUN|VERB".
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Floats
from sepset.models.tagging.codes import ViewFunction
from sepset.models.tagging.templates import ExtraViews
from sepset.models.tagging.text import TokenisedText, WordView, as_value, view_of
from sepset.models.tagging.weighting import FOLDS

EarlierCounts: TypeAlias = Callable[[str], Mapping[object, float]]  # from a word in lower case to its tags' counts

VIEW = "known"
_NO_ENTRY = "?"
_MOST_TAGS = 3  # in an entry
_LEAST_SHARE = 0.1  # of a word's occurrences, for a tag to be in its entry


def _entry(tag_counts: Mapping[object, float]) -> str:
    """The entry of a word with these counts: its usual tags, commonest first."""
    total = sum(tag_counts.values())
    if total <= 0:
        return _NO_ENTRY
    ranked = sorted((-count, str(tag)) for tag, count in tag_counts.items())
    usual = [tag for negated_count, tag in ranked[:_MOST_TAGS] if -negated_count >= _LEAST_SHARE * total]
    return "|".join(usual) or _NO_ENTRY


def view(entries: Mapping[str, str]) -> ViewFunction:
    """The function that gives a word its entry."""
    return lambda word: as_value(entries.get(word.lower(), _NO_ENTRY))


def views(text: TokenisedText, entries: Mapping[str, str]) -> ExtraViews:
    """That view of a text in training."""
    entry_of_type = list(map(view(entries), text.types))
    values, code_of_type = view_of(entry_of_type)
    return {VIEW: WordView(values, code_of_type[text.tokens])}


def learn(text: TokenisedText, tags: Array, earlier: EarlierCounts | None = None) -> tuple[dict[str, str], ExtraViews]:
    """The dictionary, and its view of the training text.

    In that view each sentence sees only the other folds, or the model would learn that the dictionary is never wrong.
    Every fold sees the `earlier` counts of its words.
    """
    with text.sequences.explaining():
        labels, path = names.factorize(tags, "tag")
    words, word_of_type = view_of(text.lower_types)
    fold_of_token = np.repeat(np.arange(len(text.lengths)) % FOLDS, text.lengths)
    # A *group* is the occurrences of one word in one fold.
    groups, group_of_token = np.unique(word_of_type[text.tokens] * FOLDS + fold_of_token, return_inverse=True)
    word_of_group = (groups // FOLDS).tolist()

    word_counts: dict[int, dict[object, float]] = defaultdict(lambda: defaultdict(int))
    if earlier is not None:
        for number, lower in enumerate(words):
            word_counts[number].update(earlier(lower))
    group_counts: list[dict[object, float]] = [{} for _ in groups]
    occurrences = _totals(zip(group_of_token.tolist(), path.tolist(), strict=True), text.sequences.step_weights)
    for (group, code), count in occurrences.items():
        if code >= 0:
            word_counts[word_of_group[group]][labels[code]] += count
            group_counts[group][labels[code]] = count

    entry_of_group = []
    for word, in_fold in zip(word_of_group, group_counts, strict=True):
        in_other_folds = {tag: count - in_fold.get(tag, 0) for tag, count in word_counts[word].items()}
        entry_of_group.append(as_value(_entry(in_other_folds)))
    values, code_of_group = view_of(entry_of_group)

    entries = {words[word]: _entry(counts) for word, counts in word_counts.items() if counts}
    return entries, {VIEW: WordView(values, code_of_group[group_of_token])}


def _totals(pairs: Iterable[tuple[int, int]], weights: Floats | None) -> Mapping[tuple[int, int], float]:
    """How often each pair occurs, by the weights."""
    if weights is None:
        return Counter(pairs)
    totals: dict[tuple[int, int], float] = defaultdict(float)
    for pair, weight in zip(pairs, weights.tolist(), strict=True):
        totals[pair] += weight
    return totals
