"""What Bayesian networks and random fields share: named variables, evidence, and the queries on them."""
