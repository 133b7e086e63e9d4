"""Tables as people save them. One reader serves every verb.

Text is read in four steps. Each step's module holds its guesses, for whole files and for streams, one to a function.

1. `dialect` finds what separates the cells, and `delimited` cuts the text there.
2. `header` finds the row that names the columns. `tidying` then leaves out what `stray_rows` finds to be no data.
3. `cells` says what a cell means: a blank, a number or a name. `table` applies that to a column when it is asked for.
4. `roles` tells the columns of data from those that count, date or identify the rows.

`reader` takes a file through the first two, and `writer` saves a table. `workbook` and `arff` read those formats.
"""
