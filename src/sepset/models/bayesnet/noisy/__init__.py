"""Networks with noisy-OR and noisy-MAX nodes, which are never expanded into tables.

`lowering` turns each such node into a chain of small tables over hidden helper variables. A network's queries turn to
those in `bayesnet/lowered.py`.

- `junction` runs the factor engine on the chains, and `batches` splits a query that would be too wide.
- `maximising` finds the likeliest states, and `rows` weighs the rows that have no blank.
- `approximating` picks a form for each approximate method, of which `collapsed` is the one with no helpers.
- `mixed` serves a network that has numbers too.
- `effects` gives a node's parameters as plain tables, for learning.
"""
