"""Whether sequences under a shared dense matrix should run one after another, or side by side.

Side by side, a long sequence is cut into pieces, each of which costs K passes until the chain has forgotten its start.
In turn, nothing is cut, and one sequence has one thread. Where the choice hangs on how soon the chain forgets, that is
measured on a few hundred steps. The choice never depends on the number of threads, so neither does any result.
"""

import math

import numpy as np

from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.batch import SequenceBatch
from sepset.engines.trellis.costs import (
    LANES_SET_UP,
    cut_row_cost,
    lane_row_cost,
    matrix_cost,
    panel_cost,
    serial_step_cost,
)
from sepset.engines.trellis.scores import ArrayScores
from sepset.engines.trellis.serial.inference import SerialInference
from sepset.engines.trellis.trellis import Trellis

_ASSUMED_THREADS = 2
_USUAL_UNMERGED_SHARE = 0.2
_PRICE_OF_ZEROS = 2.0  # In a long sequence they make states underflow, and the lanes then take their steps in logs.
_WORTH_A_PROBE = 1_000_000  # nanoseconds in turn
_PROBED_STEPS = 256
_TILT = 20.0  # The probe's two starts favour the first state and the last by this, in logs.
_FORGOTTEN = 1e-9  # the most by which two log probabilities then differ
_SLOWEST_LANE = 2.0  # The passes must merge in every lane, and to the last bit. That takes so much longer.


def runs_in_turn(trellis: Trellis) -> bool:
    """Whether the serial back end should take less time than the lanes."""
    batch = trellis.batch
    states = batch.states
    in_turn = batch.steps * serial_step_cost(states)
    if in_turn < LANES_SET_UP:
        return True
    if in_turn < LANES_SET_UP + batch.steps / LANES * lane_row_cost(states) / _ASSUMED_THREADS:
        return True
    in_turn /= _threads_in_turn(batch, in_turn)
    if batch.layout.cut_pieces and trellis.transitions.min() == -math.inf:
        in_turn /= _PRICE_OF_ZEROS

    if in_turn < _side_by_side_cost(batch, unmerged_share=0.0):
        return True
    if in_turn > _side_by_side_cost(batch, unmerged_share=1.0):
        return False
    if in_turn < _WORTH_A_PROBE:
        return True
    piece_rows = int(batch.layout.blocks[0].bounds[1])
    unmerged_share = min(_SLOWEST_LANE * steps_to_forget(trellis) / piece_rows, 1.0)
    return in_turn < _side_by_side_cost(batch, unmerged_share)


def varying_runs_in_turn(batch: SequenceBatch) -> bool:
    """`runs_in_turn` for a matrix at each step. Making those costs more than the K passes, so there is no probe."""
    states = batch.states
    in_turn = batch.steps * (serial_step_cost(states) + matrix_cost(states) + panel_cost(states))
    if in_turn < LANES_SET_UP:
        return True
    in_turn /= _threads_in_turn(batch, in_turn)
    return in_turn < _side_by_side_cost(batch, _USUAL_UNMERGED_SHARE, LANES * matrix_cost(states))


def _threads_in_turn(batch: SequenceBatch, cost: float) -> float:
    return min(_ASSUMED_THREADS, batch.steps / int(batch.lengths.max()), max(cost / (4 * LANES_SET_UP), 1))


def _side_by_side_cost(batch: SequenceBatch, unmerged_share: float, row_of_matrices: float = 0.0) -> float:
    layout = batch.layout
    cut_cost = cut_row_cost(batch.states, unmerged_share) + 2 * row_of_matrices
    whole_cost = lane_row_cost(batch.states) + row_of_matrices
    costs = [layout.blocks[number].rows * cut_cost for number in layout.cut_blocks]
    costs += [layout.blocks[number].rows * whole_cost for number in layout.whole_blocks]
    return LANES_SET_UP + max(sum(costs) / _ASSUMED_THREADS, *costs)


def steps_to_forget(trellis: Trellis) -> float:
    """How soon two opposite starts lead to one filtered distribution, in the middle of the longest sequence.

    It is infinite if they still differ after `_PROBED_STEPS`.
    """
    batch = trellis.batch
    longest = int(batch.lengths.argmax())
    steps = min(_PROBED_STEPS, int(batch.lengths[longest]))
    first = int(batch.offsets[longest] + (batch.lengths[longest] - steps) // 2)
    scores = np.empty((2, steps, batch.states))
    trellis.scores.score_rows(first, scores[0])
    scores[1] = scores[0]
    tilt = np.linspace(0.0, _TILT, batch.states)
    scores[0, 0] = tilt
    scores[1, 0] = -tilt

    both = ArrayScores(SequenceBatch(np.full(2, steps), batch.states), scores.reshape(-1, batch.states))
    probe = Trellis(np.zeros(batch.states), trellis.transitions, both, forms=trellis.forms)
    one, other = SerialInference(probe).filter().log_probabilities.reshape(scores.shape)
    differs = (one > other + _FORGOTTEN) | (other > one + _FORGOTTEN)
    steps_apart = int(np.count_nonzero(differs.any(axis=1)))
    return math.inf if differs[-1].any() else steps_apart
