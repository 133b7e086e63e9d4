"""Tables as people save them. One reader serves every verb.

Text is read in four steps. Each guess is one function in its step's module, and `Reading` can override it.

1. `dialect` finds the comments and what separates the cells, and `delimited` cuts the text there.
2. `header` finds the row that names the columns, and `stray_rows` those whose values show that they are no data.
3. `cells` reads a column as numbers or as names, by `core/cells.py`. `table` does that when it is asked to.
4. `core/roles` tells the columns of data from those that count, date or identify the rows.

`reader` takes a file through the first two, and `writer` saves a table. The other modules are each for one format.
"""
