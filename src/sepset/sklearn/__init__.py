"""Estimators for scikit-learn's pipelines and searches. Each keeps its fitted model in `model_`."""

from sepset.sklearn.sequences import CRFLabeller, HMMEstimator
from sepset.sklearn.tables import BayesNetClassifier, NaiveBayesClassifier, TreeAugmentedClassifier

__all__ = ["BayesNetClassifier", "CRFLabeller", "HMMEstimator", "NaiveBayesClassifier", "TreeAugmentedClassifier"]
