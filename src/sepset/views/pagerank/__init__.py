"""Views of PageRank scores."""
