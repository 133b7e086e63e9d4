"""Refusing sequences of measurements among which a number such as -999 seems to stand for a blank."""

from collections.abc import Iterable

import numpy as np

from sepset.core.errors import BadValue
from sepset.core.roles.doubts import stands_far, usual_sentinel
from sepset.core.sequences.container import Sequences

_LEAST_DOUBTED_IN_A_QUERY = 999  # A query may have only a few steps, from which a real 99 stands apart by chance.


def refuse_sentinels(
    data: Sequences, places: Iterable[int], *, is_query: bool = False, codes_deaths: bool = False
) -> None:
    """Refuse a usual mark for a blank in any of the columns at these `places`, unless the data `is_measured`.

    Readings in continuous time may have a code such as 999 for a death, and then only negative marks are doubted.
    """
    if data.is_measured or data.steps.ndim > 2 or not data.steps.size:
        return
    columns = data.steps.reshape(len(data.steps), -1)
    for place in places:
        if place >= columns.shape[1]:
            return  # The model refuses data of the wrong width itself.
        try:
            numbers = columns[:, place].astype(float, copy=False)
        except (TypeError, ValueError, OverflowError):
            continue  # It also refuses cells that are no numbers.
        sentinel = usual_sentinel(numbers)
        if sentinel is None:
            continue
        may_be_real = codes_deaths or (is_query and sentinel < _LEAST_DOUBTED_IN_A_QUERY)
        if sentinel > 0 and may_be_real:
            continue
        cause = (
            f"{stands_far(sentinel)}. If it is one, put NaN in its place; if it was measured, pass the data as "
            "Sequences([x]).as_measured(), or Sequences.from_table(...).as_measured()"
        )
        raise data.explain(BadValue(int(np.argmax(numbers == sentinel)), cause, place))
