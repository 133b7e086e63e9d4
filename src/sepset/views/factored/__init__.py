"""Views of the answers that networks and fields give."""
