"""Graph algorithms that the engines share."""
