"""The back end for a shared transition matrix: many sequences at once, one in each lane of a vector register."""
