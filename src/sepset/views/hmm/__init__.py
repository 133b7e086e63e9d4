"""Views of hidden Markov models and their paths."""
