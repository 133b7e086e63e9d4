"""What CRFs, taggers and their evaluation share about labels.

`labels.py` says which sequences of labels are allowed, and `schemes.py` finds that out for BIO and BMES.
`decoding.py` asks the trellis for the best labels and their probabilities.
"""
