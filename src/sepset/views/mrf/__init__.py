"""The summary and the plot of a random field. Those of its answers are in `sepset.views.factored`."""
