"""How a file was read, for people."""
