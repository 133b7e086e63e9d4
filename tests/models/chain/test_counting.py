import pytest
from numpy.testing import assert_allclose
from pytest import approx

import sepset as ss
from sepset.core.shards import SequenceShard, add
from sepset.models.chain import counting, learning


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("end", [None, "left"])
def test_only_the_sum_of_the_shards_says_what_absorbs(order, end):
    """In the first shard "b" is never left, and in the second it is."""
    shards = [["ab", "aab", "aWWW"] * 5, ["abB", "aab", "bB", "aWW"] * 5]
    whole = ss.Sequences(shards[0] + shards[1])
    wanted = ss.MarkovChain.fit(whole, order=order, end=end)
    assert {each.states[0] for each in wanted.classes() if each.absorbing} == {"B", "W", end} - {None}

    rules = counting.CountingRules.of(("B", "W", "a", "b"), whole.lengths, None, end)
    first, second = (counting.tally_shard(SequenceShard(ss.Sequences(shard)), rules, order) for shard in shards)
    estimate = learning.estimate(add(first, second), rules, order, smoothing=0.0)
    assert tuple(estimate.states) == wanted.states
    assert_allclose(estimate.transitions, wanted.transitions)
    assert (estimate.steps, estimate.log_likelihood) == (wanted.report.steps, approx(wanted.report.log_likelihood))
