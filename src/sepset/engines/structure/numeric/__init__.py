"""Families in which some variable is a number: their fits, and the scores and tests that the searches read.

rows.py          complete, weighted rows of numbers and states, in standard units
linear.py        the fit of a numeric child: a regression for each combination of discrete parents, or one in all
logit.py         multinomial logistic regression on a design
softmax.py       the fit of a discrete child that has numeric parents

gram.py          the covariance of all the columns, and what one factorisation of it says of every change of a parent
discriminant.py  where the fit of a softmax starts
moments.py       the sums of products in each combination of the discrete parents
separate.py      the same changes, for a regression in each of those combinations
scores.py        the BIC of any family, and of those around it
families.py      the families that a climb has scored
independence.py  the tests of PC
"""
