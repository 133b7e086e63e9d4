"""Learning an HMM over tags by counting: afresh, or by adding the counts of more text to an earlier one.

The counts of words and tags add exactly. So do those of transitions, except that the new text may make a word common
enough to be lexicalised. Its states then take their share of the old transitions of their tags.
"""

from typing import TYPE_CHECKING

import numpy as np

from sepset.core import names
from sepset.core.arrays import Floats, Ints
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.sequences.weights import total_steps, weighted_count, whole_if_possible
from sepset.models.crf.features import look_up_or_add
from sepset.models.labelling import extending, schemes
from sepset.models.labelling.labels import LabelRules
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.text import TokenisedText, view_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_LEXICALISED = 60
_LEAST_LEXICALISED_COUNT = 200


def count_tags(text: TokenisedText, path: Ints, labels: tuple[Name, ...]) -> TextHMM:
    """The HMM of a text, for which `path` has the code of each word's tag, or -1."""
    step_weights = text.sequences.step_weights
    scheme, notes = schemes.followed_scheme(labels, schemes.count_violations(labels, path, text.offsets, step_weights))
    rules = LabelRules.allowing_all(len(labels))
    if scheme is not None:
        rules = scheme.rules
        path = scheme.repair(path, text.offsets)

    words, word_of_type = view_of(text.types)
    tokens = word_of_type[text.tokens]
    weights = np.ones(len(path)) if step_weights is None else step_weights
    tag_counts = _count_emissions(tokens, path, weights, (len(words), len(labels)))

    order, lexicalised_count = _choose_lexicalised(tag_counts)
    tag_counts = tag_counts[order]
    lexicalised_counts = tag_counts[:lexicalised_count]
    transition_counts = _count_transitions(np.argsort(order)[tokens], path, text.offsets, weights, lexicalised_counts)

    log_likelihood = _log_likelihood(transition_counts, tag_counts[lexicalised_count:])
    report = _report(log_likelihood, total_steps(text.lengths, text.weights), [*notes, *_untagged(path, step_weights)])
    words = [words[word] for word in order.tolist()]
    return TextHMM(labels, words, lexicalised_count, tag_counts, transition_counts, rules, report)


def add_counts(earlier: TextHMM, text: TokenisedText, path: Ints, labels: tuple[Name, ...]) -> TextHMM:
    """The HMM of the earlier text and this one. `labels` open with the earlier ones; `path` has their codes, or -1."""
    step_weights = text.sequences.step_weights
    violations = schemes.count_violations(labels, path, text.offsets, step_weights)
    scheme, rules, notes = extending.extended_rules(earlier.rules, labels, violations)
    if scheme is not None:
        path = scheme.repair(path, text.offsets)

    index = {word: number for number, word in enumerate(earlier.words)}
    tokens = look_up_or_add(text.types, index)[text.tokens]
    weights = np.ones(len(path)) if step_weights is None else step_weights
    old_counts = earlier.tag_counts.copy()
    old_counts.resize((len(index), len(labels)))
    tag_counts = old_counts + _count_emissions(tokens, path, weights, old_counts.shape)

    order, lexicalised_count = _choose_lexicalised(tag_counts)
    tag_counts = tag_counts[order]
    lexicalised_counts = tag_counts[:lexicalised_count]
    shares = _shares_of_states(earlier, old_counts, order, lexicalised_counts)
    transition_counts = shares.T @ earlier.transition_counts @ shares
    transition_counts += _count_transitions(np.argsort(order)[tokens], path, text.offsets, weights, lexicalised_counts)

    new_steps = total_steps(text.lengths, text.weights)
    old_steps = float(old_counts.sum()) if earlier.report is None else earlier.report.steps
    log_likelihood = _log_likelihood(transition_counts, tag_counts[lexicalised_count:])
    added = f"the counts of {names.in_figures(new_steps)} steps were added to an earlier model's; the report is of both"
    notes = [added, *notes, *_untagged(path, step_weights)]
    report = _report(log_likelihood, whole_if_possible(old_steps + new_steps), notes)
    words = np.array(list(index), object)[order].tolist()
    return TextHMM(labels, words, lexicalised_count, tag_counts, transition_counts, rules, report)


def _shares_of_states(earlier: TextHMM, old_counts: "csr_array", order: Ints, lexicalised: "csr_array") -> Floats:
    """The share of each old state's occurrences that falls to each new state. The edge is last, in both.

    `old_counts` has a row for each word in the earlier numbering, which `order` gives for each word of the new model.
    """
    tag_count = old_counts.shape[1]
    old_tag_count = len(earlier.labels)
    shares = np.zeros((len(earlier.transition_counts), tag_count + lexicalised.nnz + 1))
    old_pairs = zip(*earlier.tag_counts[: earlier.lexicalised_count].nonzero(), strict=True)
    old_states = {(int(word), int(tag)): state for state, (word, tag) in enumerate(old_pairs, old_tag_count)}
    plain_totals = old_counts[earlier.lexicalised_count :].sum(axis=0)

    for state, (row, tag) in enumerate(zip(*lexicalised.nonzero(), strict=True), tag_count):
        word = int(order[row])
        if (word, int(tag)) in old_states:
            shares[old_states[word, int(tag)], state] = 1.0
        elif old_counts[word, tag] > 0:
            shares[tag, state] = old_counts[word, tag] / plain_totals[tag]

    # What no lexicalised state takes goes to the plain state of the same tag.
    old_state_numbers = np.arange(len(earlier.label_of_state))
    shares[old_state_numbers, earlier.label_of_state] = (1 - shares[:-1].sum(axis=1)).clip(0)
    shares[-1, -1] = 1.0
    return shares


def _count_emissions(tokens: Ints, path: Ints, weights: Floats, shape: tuple[int, int]) -> "csr_array":
    """How often each word has each tag: (words, tags)."""
    from scipy import sparse

    is_tagged = path >= 0
    return sparse.csr_array((weights[is_tagged], (tokens[is_tagged], path[is_tagged])), shape)


def _choose_lexicalised(tag_counts: "csr_array") -> tuple[Ints, int]:
    """An order of the words that puts first those to be lexicalised, and their number.

    They are the common words that most often take another tag than their usual one.
    """
    totals = tag_counts.sum(axis=1)
    usual_counts = tag_counts.max(axis=1).toarray().reshape(-1)
    unusual_counts = np.where(totals >= _LEAST_LEXICALISED_COUNT, totals - usual_counts, 0.0)
    order = np.argsort(-unusual_counts, kind="stable")
    return order, min(_MOST_LEXICALISED, int((unusual_counts > 0).sum()))


def _count_transitions(
    tokens: Ints, path: Ints, offsets: Ints, weights: Floats, lexicalised_counts: "csr_array"
) -> Floats:
    """The counts of transitions among the states and the edge, given the tag counts of the lexicalised words."""
    word_count, tag_count = lexicalised_counts.shape
    # The state for each lexicalised word and tag. The last row serves all other words.
    state_table = np.tile(np.arange(tag_count), (word_count + 1, 1))
    state_table[lexicalised_counts.nonzero()] = tag_count + np.arange(lexicalised_counts.nnz)
    edge = tag_count + lexicalised_counts.nnz

    states = np.where(path >= 0, state_table[np.minimum(tokens, word_count), path], -1)
    states = np.insert(states, offsets, edge)
    before = states[:-1]
    after = states[1:]
    is_empty_sentence = (before == edge) & (after == edge)
    is_counted = (before >= 0) & (after >= 0) & ~is_empty_sentence
    size = edge + 1
    cells = (before * size + after)[is_counted]
    by_state = np.insert(weights, offsets, 0.0)
    by_transition = np.maximum(by_state[:-1], by_state[1:])  # The edge has no weight of its own.
    return np.bincount(cells, by_transition[is_counted], size**2).astype(float).reshape(size, size)


def _log_likelihood(transition_counts: Floats, plain_counts: "csr_array") -> float:
    """Of the training text, under its unsmoothed frequencies. A lexicalised state emits its word for certain."""
    sources, targets = transition_counts.nonzero()
    made = transition_counts[sources, targets]
    of_transitions = made @ np.log(made / transition_counts.sum(axis=1)[sources])
    cells = plain_counts.tocoo()
    of_emissions = cells.data @ np.log(cells.data / cells.sum(axis=0)[cells.col])
    return float(of_transitions) + float(of_emissions)


def _untagged(path: Ints, step_weights: Floats | None) -> list[str]:
    """A note on the words that have no tag, if there are any."""
    if (path >= 0).all():
        return []
    return [f"{names.in_figures(weighted_count(path < 0, step_weights))} words have no tag, and were not counted"]


def _report(log_likelihood: float, steps: float, notes: list[str]) -> FitReport:
    return FitReport(
        log_likelihood=log_likelihood,
        objective=log_likelihood,
        history=(log_likelihood,),
        iterations=0,
        converged=True,
        reason="counting is exact",
        steps=steps,
        notes=tuple(notes),
    )
