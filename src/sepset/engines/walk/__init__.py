"""Linear algebra and random walks on a stochastic matrix: the engine of Markov chains and PageRank.

| question | start at | which uses |
|---|---|---|
| hitting probabilities and times, expected visits | `solve` | `dense`, `reduction`, `iteration` |
| the same, where the answer underflows | `log_solve` | `solve` |
| the stationary distribution | `stationary` | `solve` |
| eigenvalues | `spectrum` | `balancing`, `krylov` |
| P^n | `powers` | |
| the probability of a path, and drawing one | `likelihood`, `sampling` | |
| PageRank | `pagerank` | `inlinks`, `anderson` |
| the same, on a small graph or for many personalisations | `pagerank_lanes` | `downstream` |
"""
