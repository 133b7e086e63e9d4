"""Views of Bayesian networks."""
