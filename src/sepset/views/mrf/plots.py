"""The plot of a random field, which is that of its marginals."""

from sepset.views.factored.plots import plot_model as plot

__all__ = ["plot"]
