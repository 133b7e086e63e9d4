"""Finding a directed graph that explains a table of complete, weighted rows."""
