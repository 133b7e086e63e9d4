"""The back end for an NVIDIA GPU, in float64. Sums are taken in a fixed order, with no atomics, so results repeat.

It has the plan of `lanes/`, whose docstring explains the underflow guard, the backward form and the cutting of long
sequences into pieces. What differs:

- There is a thread for each piece and state. The K threads of a piece exchange their values through shared memory.
- Scores and distributions are held for all the steps of a *batch*, as (steps, K). A batch is as many whole sequences
  as the GPU's memory takes.
- Distributions are kept as logs. A step exponentiates the last one once, and multiplies by the transitions.
- A piece has no overlap row. One that continues another takes its first transition from its entry.

`inference.py` launches the kernels of `forward.py`, `backward.py`, `viterbi.py`, `joining.py` and `sums.py`, which
share `steps.py`. `device.py` holds the data on the GPU and scores it, and `pieces.py` cuts it. `toolchain.py` compiles,
launches and allocates.
"""
