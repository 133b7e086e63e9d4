"""Tagging and segmenting text, with a CRF or an HMM.

- `tagger.py` and `segmenter.py` are the two models, and `labeller.py` is what they share.
- Inside either is a *scorer*, which turns a text into a trellis: the CRF of `discriminative.py` or the HMM of
  `generative.py`, which `counting.py` learns.
- `text.py` numbers a training text's words. `templates.py` makes the CRF's built-in features of them, to which
  `dictionary.py` adds the tagger's and `lexicon.py` the segmenter's.
- `codes.py` turns a new text into integers, which `matching.py` scores for the CRF and `emissions.py` for the HMM.
- `training.py` learns a tagger, and `calibration.py` the temperature of its probabilities, from the held-out text of
  `trials.py`. `results.py` has its spans.
- `reading.py` turns what a tagger is given into words: `inputs.py` tells texts from sentences, and `tokens.py` or
  `characters.py` cuts them.
- `letters.py` takes a segmenter's text apart at its spaces, and cuts it into words.
- `word_lists.py` holds the words that a user gives a segmenter, `occurrences.py` finds them in a text, and
  `constrained.py` decodes around them. `gazetteers.py` has a tagger's lists of names. Both use `phrases.py` and
  `trie.py`.
"""
