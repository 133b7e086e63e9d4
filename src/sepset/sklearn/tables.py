"""Classifiers of a table's rows. They take text, numbers and blanks as they come."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sepset.core.arrays import Array, Floats
from sepset.core.frames import Frame, frame_kind
from sepset.core.names import Name, unused
from sepset.models.bayesnet.model import BayesNet

_AS_GIVEN = {"dtype": None, "ensure_all_finite": False}


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `BayesNet.fit`. A value that was not seen in training counts as a blank."""

    _method: ClassVar[str]

    def __init__(self, *, bins: Any = None, smoothing: float | None = None, missing: Any = ()) -> None:
        self.bins, self.smoothing, self.missing = bins, smoothing, missing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _columns(self, given: Any, checked: Array) -> dict[Name, Any]:
        names = getattr(self, "feature_names_in_", [f"x{d}" for d in range(checked.shape[1])])
        if frame_kind(given):  # Its columns each have a type, which one array would lose.
            frame = Frame(given)
            return {name: frame[own] for name, own in zip(names, frame.names, strict=True)}
        cells = np.array(given, object) if isinstance(given, list) and checked.dtype.kind == "U" else checked
        return dict(zip(names, cells.T, strict=True))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        checked, y = validate_data(self, X, y, **_AS_GIVEN)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        columns = self._columns(X, checked)
        self.target_ = unused("class", {str(name).casefold() for name in columns})
        weights = None if sample_weight is None else np.asarray(sample_weight)
        settings: dict[str, Any] = {
            "method": self._method,
            "target": self.target_,
            "states": {self.target_: range(len(self.classes_))},
        }
        settings |= {key.removesuffix("_by"): value for key, value in self.get_params().items()}
        self.model_ = BayesNet.fit(columns | {self.target_: codes}, weights=weights, **settings)
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        columns = self._columns(X, checked := validate_data(self, X, reset=False, **_AS_GIVEN))
        used = {name: column for name, column in columns.items() if name in self.model_.cpts}
        return self.model_.predict_proba(used | {self.target_: np.zeros(len(checked))}, self.target_, unknown="missing")

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class NaiveBayesClassifier(_Classifier):
    """The columns are independent, given the class."""

    _method = "naive-bayes"


class TreeAugmentedClassifier(_Classifier):
    """Each column depends on the class and on one other column."""

    _method = "tan"


class BayesNetClassifier(_Classifier):
    """A network over the columns and the class, found by hill climbing. `score_by` is "bic" or "bdeu"."""

    _method = "hill-climbing"

    def __init__(
        self,
        *,
        bins: Any = None,
        smoothing: float | None = None,
        missing: Any = (),
        score_by: str = "bic",
        max_parents: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(bins=bins, smoothing=smoothing, missing=missing)
        self.score_by, self.max_parents, self.seed = score_by, max_parents, seed
