"""Views of an evaluation."""
