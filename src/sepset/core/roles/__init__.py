"""What each column of a table is for. Every model, and `sepset read`, takes its answer from here.

A role comes from a column's values. Its name may break a tie or prompt a question, and no more.

`columns` judges one column alone. `timeline` finds the columns that together date the rows, and `subjects` those that
tell several sequences apart. `cycles` says why numbers start again. `survey` puts these together for a table. `doubts`
finds numbers that may be no measurements: a sentinel for a blank, and a column of frequencies.
"""
