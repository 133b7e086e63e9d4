"""The approximate methods of a network's or a field's queries, on the algorithms of `sepset.engines.approximate`.

`methods` finds a method by the name that a user gives, and checks its options. Each method is a function in `summing`,
for marginals and log Z, or in `maximising`, for the best assignment. It takes a `problem.Problem`, and its keywords
are its options.
"""
