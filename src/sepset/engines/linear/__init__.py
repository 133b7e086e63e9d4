"""Scores that are linear in sparse features, and their gradients. It knows neither the trellis nor the optimiser.

The words are CRFsuite's. An *attribute* is something that can be observed at a step, such as "suffix=ly", and has a
value there. A weight belongs to a pair of an attribute and a label.

- `rows.py` holds the attributes of each step, as a sparse matrix.
- `layout.py` says which pairs have a weight, and where that is kept.
- `design.py` multiplies the two in training, for the scores, and by the transpose, for the gradient.
- `twins.py` finds the attributes that always occur together, which can be trained as one.
- `table.py` holds trained weights, and scores new features.
- `names.py` finds an attribute by its name, and `keys.py` by an integer.
"""
