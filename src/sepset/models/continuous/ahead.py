"""What a subject's visits so far say of where it is now."""

import numpy as np

from sepset.core.arrays import Floats
from sepset.core.errors import InputError
from sepset.core.gaps import gaps_of
from sepset.core.sequences import Sequences
from sepset.models.chain.coded import MISSING, encode
from sepset.models.continuous import evolution
from sepset.models.continuous.generator import Generator


def distribution_after(chain: Generator, data: Sequences, unit: str | None, *, skip_unknown: bool) -> Floats:
    """The distribution at the last row. If that is blank, it is carried on from the last state that was seen."""
    codes = encode(data, chain.naming.states, skip_unknown=skip_unknown).codes
    seen = np.flatnonzero(codes != MISSING)
    if not len(seen):
        raise InputError("no state of this subject is known, so there is none to go on from; give a start instead")
    last = int(seen[-1])
    now = np.zeros(chain.size)
    now[codes[last]] = 1.0
    if last == len(codes) - 1:
        return now
    elapsed = gaps_of(data, unit)[last + 1 :].sum(keepdims=True)
    return np.asarray(evolution.distributions(chain, now, elapsed)[0])
