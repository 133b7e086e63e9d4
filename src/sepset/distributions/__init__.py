"""Distributions of observed values, with one set of parameters for each state of a discrete variable.

An HMM uses one as its emission. They work on flat arrays, a row for each step, and know nothing of any model.

- `base`: the protocol, `Emission`, which users may subclass.
- `built_in` and `columnwise`: what a built-in kind declares beyond that, and the base of the simple ones.
- `kinds`: one module for each built-in kind. `registry` finds them by name.
- `independent`: a product of emissions, for columns of different kinds.
- `choice`: from a user's options to the emission that a fit starts from.
- `backends`: an emission in the forms that compiled inference calls, on vector lanes and on the GPU.
"""
