"""Log densities and their sufficient statistics, on the trellis's blocks.

Data is (rows, columns, LANES), with NaN where a cell is blank; scores and weights are (rows, states, LANES).
A blank cell scores 0 and adds to no statistic.
"""
