"""Algorithms on integers and arrays. An engine knows no model, name or file."""
