"""Estimators of sequences. A sample is a whole sequence, so that a split for cross-validation never cuts one."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sepset.core.frames import frame_kind
from sepset.core.sequences import Sequences
from sepset.models.crf.model import CRF
from sepset.models.hmm.model import HMM


def _is_flat(X: Any) -> bool:
    return bool(frame_kind(X)) or (isinstance(X, np.ndarray) and X.ndim < 3 and X.dtype != object)


class HMMEstimator(BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `HMM.fit`.

    X is a list of sequences; or a table of steps, as a scaler gives, which is one sequence unless `lengths` says
    otherwise. Results come in the same form. `y`, if given, holds known states.
    """

    def __init__(
        self,
        states: Any = 2,
        *,
        emissions: Any = None,
        covariance: str = "diagonal",
        smoothing: float = 0.0,
        restarts: int = 10,
        max_iter: int = 1000,
        tol: float | None = 1e-8,
        seed: int = 0,
    ) -> None:
        self.states, self.emissions, self.covariance, self.smoothing = states, emissions, covariance, smoothing
        self.restarts, self.max_iter, self.tol, self.seed = restarts, max_iter, tol, seed

    @staticmethod
    def _data(X: Any, lengths: Any) -> Sequences:
        if isinstance(X, Sequences):
            return X
        return Sequences(X, [len(X)] if lengths is None else lengths) if _is_flat(X) else Sequences(X)

    def fit(self, X: Any, y: Any = None, lengths: Any = None) -> Self:
        labels = y if y is None or _is_flat(X) or isinstance(y, Sequences) else Sequences(y)
        self.model_ = HMM.fit(self._data(X, lengths), labels=labels, **self.get_params())
        return self

    def predict(self, X: Any, lengths: Any = None) -> Any:
        """The likeliest path."""
        check_is_fitted(self)
        found = self.model_.decode(self._data(X, lengths)).states
        return found.values if _is_flat(X) else list(found)

    def predict_proba(self, X: Any, lengths: Any = None) -> Any:
        """Each step's law over the states, given its whole sequence."""
        check_is_fitted(self)
        found = self.model_.smooth(self._data(X, lengths))
        return found.values if _is_flat(X) else list(found)

    def score(self, X: Any, y: Any = None, lengths: Any = None) -> float:
        """The log-likelihood of a step, on average."""
        check_is_fitted(self)
        return self.model_.log_likelihood(data := self._data(X, lengths)) / len(data.steps)


class CRFLabeller(BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `CRF.fit`. X is a list of sequences of features, and y of labels."""

    def __init__(self, *, c1: float = 0.0, c2: float = 1.0, max_iter: int = 2000, tol: float = 1e-5) -> None:
        self.c1, self.c2, self.max_iter, self.tol = c1, c2, max_iter, tol

    def fit(self, X: Any, y: Any) -> Self:
        self.model_ = CRF.fit(Sequences(X), Sequences(y), **self.get_params())
        self.classes_ = np.array(self.model_.labels, object)
        return self

    def predict(self, X: Any) -> list[Any]:
        check_is_fitted(self)
        return [labels.tolist() for labels in self.model_.decode(Sequences(X)).states]

    def predict_proba(self, X: Any) -> list[Any]:
        """For each sequence, steps x `classes_`."""
        check_is_fitted(self)
        return list(self.model_.smooth(Sequences(X)))

    def score(self, X: Any, y: Any) -> float:
        """The share of steps that are labelled right."""
        check_is_fitted(self)
        return self.model_.evaluate(Sequences(X), Sequences(y)).accuracy
