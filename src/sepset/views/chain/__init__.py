"""Views of Markov chains."""
