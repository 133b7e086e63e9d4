"""Conditional random fields.

- `chain.py` has the queries of any linear-chain CRF. `model.py` is the one with a weight for each attribute and label,
  `functions.py` the textbook's, given by feature functions, `matrices.py` the one given by its matrices on one
  input, and `graph.py` the one over any graph.
- `features.py` encodes a user's features, and `weights.py` turns those into a trellis. `plain_features.py` does
  both at once for the usual forms. `sentences.py` tells a list of sentences from one, and `labelled.py` joins
  them to their labels. `listing.py` lists the weights by name.
- `forms.py` has CRFsuite's way of naming attributes, and `ties.py` its way of settling ties. `template.py` makes
  features by a CRF++ template, which `plain_rows.py` does for queries and `template_training.py` prepares to train on.
- `sepset.models.labelling` says which sequences of labels are allowed.
- `training.py` fits a CRF: `examples.py` prepares the data, `initial.py` chooses the weights, `gradient.py` computes
  the loss and its gradient, `curvature.py` estimates its Hessian, and `sepset.learning.optimiser` minimises it.
  `edge_features.py` makes the matrices of transitions that hang on the input.
- `refitting.py` goes on training from a model. `experience.py` is what that remembers of its data, and `firmness.py`
  says from there how far each weight may move.

John Lafferty, Andrew McCallum and Fernando Pereira, "Conditional random fields: probabilistic models for segmenting
and labeling sequence data", ICML, 2001.
Charles Sutton and Andrew McCallum, "An introduction to conditional random fields", Foundations and Trends in Machine
Learning 4(4), 2012.
"""
