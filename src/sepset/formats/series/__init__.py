"""Sequences from a file: a table, plain values or FASTA.

`reader` tells which kind a file is, and `selection` says what is asked of it and what comes back. `columns` takes
sequences from a table, with the columns that `data_columns` and `ordering` choose. `plain` reads a sequence on each
line, `arriving` a stream, and `typed` a short sequence that someone types. `for_model` asks for what a model needs.
"""
