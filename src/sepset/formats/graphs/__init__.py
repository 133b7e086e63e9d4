"""Graphs as people and programs save them. `reader` takes a file of any kind, which its content tells.

`declarations` finds what a file says of itself. `matrix_market`, `pajek` and `markup` read the formats that have a
grammar. Any other file is a list of links, which is read in three steps:

1. `lines` tells comments from links, and finds what separates the cells.
2. `first_row` tells a header from a link, and `link_table` makes the table.
3. `columns` chooses the ends and the weights. The values decide, and the `headings` break ties.

`integer_pairs` is a short cut past all three, for the usual large file.
"""
