"""The back end for one or a few sequences: they run in turn, with states across lanes.

It computes what `reference/` does, in the scaled arithmetic of `lanes/` and with the same guard against underflow, so
read those first. There a row holds one state of many sequences, and a lone sequence would leave all lanes but one idle.
Here a row holds all the states of one step, and a step is one product of a row with the matrix (`products.py`).

**Stretches.** A kernel takes a *stretch* of consecutive steps: some whole sequences, or a part of a long one. Its
scores come with time across the lanes (`../stretches.py`), which suits the densities and the exponentials however few
the states are. `steps.py` turns them into rows.

**Long sequences** are not held whole. A first pass keeps only the distribution with which each stretch is entered, and
the way back computes each stretch again from that (`inference.py`). So the cost is at most one more forward pass,
however slowly the chain forgets.

**Zeros in the matrix** make states underflow at every step. `bounded.py` then tries plain arithmetic first, and proves
that what it lost does not matter.

`forward.py`, `backward.py` and `viterbi.py` are the recursions, `transitions.py` has the matrix in the forms that they
read, and `workspace.py` their memory. `schedule.py` deals the stretches to threads, and `lone.py` spares one short
sequence even that. `step_panels.py` and `varying.py` add a matrix for each step.
"""
