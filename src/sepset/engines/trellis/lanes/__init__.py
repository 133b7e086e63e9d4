"""The back end for many sequences at once, one in each lane of a vector register.

It computes what `reference/` does, so read that first, and `core/jit/lanes.py` for the vector type. Six ideas make it
fast.

**Layout** (`../layout.py`). A recursion cannot be vectorised along time, so `LANES` sequences of like length run side
by side as a *group*, one *row* a step. Every per-step array is (rows, K, LANES), and the kernels read like scalar code
for one sequence. A lane whose sequence has ended runs on over padding, and its results there are ignored. The K^2 work
of a row is a small matrix product, whose sums stay in registers (`products.py`, `shared.py`).

**Blocks** (`passes.py`). Groups are stacked into *blocks* of about a megabyte. A thread asks for one block's scores,
takes them through a whole pass in place, and hands on the result while it is still in cache. So no array with a row for
every step exists unless the caller wants one.

**The underflow guard** (`forward.py`). The reference works in logs, at K^2 exponentials a step. Here a step multiplies
and rescales, at K. Scaling alone would lose a state that is 1e-308 times less likely than another, although later data
may prove it right. So a step in which any predicted probability comes near underflow is taken again in logs, and only
for the states that need it.

**The backward form** (`backward.py`). Beta is rescaled, and kept for one step only. The backward pass turns filtered
distributions into smoothed ones, which needs no scores and cannot overflow, and it leaves the expected transition
counts as one matrix product.

**Cutting long sequences** (`transfer.py`, `joining.py`). One long sequence would fill one lane of one thread. So it is
cut into *pieces*. A first pass finds each piece's K x K transfer matrix. Those form a short chain, which gives each
piece the alpha with which it is entered and the beta with which it is left. The pieces then run as if they were
sequences, and nothing is approximated.

**A matrix for each step** (`varying.py`). The recursions ask the transitions for each product (`transitions.py`), and
are compiled for each form of them (`plans.py`). Where the lanes have different matrices, those are made a row at a
time, from a table or from a formula, and only the latest are held.

`inference.py` puts these together. `viterbi.py` is the forward pass with maxima for sums, `steps.py` holds what the
recursions share, and `workspace.py` their memory.
"""
