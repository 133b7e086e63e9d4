"""The `sepset` command. Each verb is a module whose `command` function parses, calls and prints.

`main.py` lists the verbs. One that takes a model file loads it as a `loading.ModelFile`, and asks the model's entry in
`sepset.kinds` what it can do; a table at the foot of the verb's module gives the function for each such ability. Work
that is more than a call on the model is in `sepset.tasks`, most verbs end in `finishing.py`, and all output goes
through `console.py`.

Every verb's module is imported for `sepset --help`, which must not wait for NumPy, Polars or Numba. So whatever
imports those is itself imported inside the function that uses it.
"""
