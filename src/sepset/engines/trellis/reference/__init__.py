"""The textbook's recursions, in logs, on one sequence at a time.

    forward.py    alpha, and with it log Z        viterbi.py    the best path
    backward.py   beta                            n_best.py     the n best paths
    posterior.py  gamma and xi                    sampling.py   paths drawn from the posterior

`inference.py` runs them over a batch. `explain` shows their results, every other back end is tested against them, and
they answer whatever a faster back end does not. The notation is that of L. R. Rabiner, "A tutorial on hidden Markov
models and selected applications in speech recognition", Proceedings of the IEEE 77(2), 1989, with steps counted from 0.

Each function takes a sequence of T >= 1 steps over K states as three arrays of logs:

    start        (K,)        log pi(k)
    transitions  (T, K, K)   log A(i, j) for the transition into each step; or (1, K, K) if all steps share it
    scores       (T, K)      log b_t(k)
"""
