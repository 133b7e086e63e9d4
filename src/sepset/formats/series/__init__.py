"""Sequences from a file: a table, plain values or FASTA."""
