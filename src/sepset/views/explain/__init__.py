"""The working, step by step: the formula, its first step with the numbers put in, and then the tables."""
