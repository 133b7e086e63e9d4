"""Views of random fields."""
