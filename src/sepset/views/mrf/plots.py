"""A field is drawn as its marginals are."""

from sepset.views.factored.plots import plot_model as plot

__all__ = ["plot"]
