"""Dynamic Bayesian networks: a first slice and a repeating one, with variables that all slices share.

- `model` is the public `DynamicNet`, `results` what it returns, and `streaming` its filter for one step at a time.
- `slices` checks the nodes, and says which of them applies at which step.
- `observations` encodes a table.
- `engine` lists the questions that an engine answers, and `choosing` picks one for a network.
- `discrete` answers for the discrete variables, which `lowering` hands to `engines.dynamic`. `tabular` is the engine
  for a network that has no others, and `numeric` for the rest.
- `noisy` is the engine for wide noisy nodes, which `helpers` turns into chains of small tables.
- `forecasting` goes on from the end of each sequence, and `forecasts` joins the results of several.
- `predicting` gives each step from those before it, and `checking` scores that.
- `unrolling` makes a Bayesian network of so many steps, on which `information` asks what to observe.

Murphy, K. P. (2002). Dynamic Bayesian Networks: Representation, Inference and Learning. PhD thesis, Berkeley.
"""
