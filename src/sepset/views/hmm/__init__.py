"""Views of hidden Markov models and their results.

`summary` gives tables and `rows` gives data frames. `plots` picks the picture: `parameter_plot` for a model,
`series_plot` for a path, and `analysis_plots` for a forecast, a check or a choice of the number of states.
"""
