import numpy as np
from pytest import approx

from sepset.models.evaluation import evaluate


def test_span_scores():
    true, predicted = (np.array(each.split(), object) for each in ("B-a I-a O B-b B-a", "B-a O O B-b I-a"))
    found = evaluate(true, predicted, np.array([0, 4, 5]))
    assert (found.accuracy, found.by_label, found.f1) == (0.6, {"a": (1, 2, 2), "b": (1, 1, 1)}, approx(2 / 3))
