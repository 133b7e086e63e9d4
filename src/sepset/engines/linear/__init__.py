"""Scores that are linear in sparse features, and their gradients."""
