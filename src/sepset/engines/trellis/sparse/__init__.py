"""The back end for a trellis with `links`: it visits only the transitions that exist, with states across the lanes.

It computes what `reference/` does, so read that first. With L links, a step costs O(K + L). Three ideas make it fast.

**Slots** (`../slots.py`). `LANES` successive states make a *group*, and a *slot* holds one link of each. Along a
diagonal of the matrix, the other ends of a slot's links are successive states too, and take one vector load.

**Wide numbers** (`wide.py`). In a banded or left-to-right model, most states underflow at every step. So each weight
carries its own power of two. That cannot underflow, and needs neither a guard nor an exponential for each link.

**Checkpoints** (`checkpoints.py`). Steps are scored and used a *segment* at a time. A backward pass needs the forward
pass's rows, so only the row before each segment is kept, and the others are computed again. For T steps, memory then
grows with K sqrt(T), and with few states it stays in cache.

    sums.py     the forward and backward passes      n_best.py    the n best paths
    paths.py    Viterbi's path, and drawn paths      in_logs.py   single steps in logs, for streams and for beta

`inference.py` puts these together, on the arrays of `transitions.py` and `scratch.py`. `choosing.py` says when they are
faster than a dense matrix.
"""
