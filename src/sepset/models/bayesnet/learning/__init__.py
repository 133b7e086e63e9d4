"""Learning a network from a table: its columns, its structure and its tables."""
