"""The forward pass over stays, in wide numbers. For each state, with b for its scores' exponentials:

    P_t = b_0 b_1 ... b_t
    X_s = (the weight of beginning a stay at step s) / P_{s-1}
    V_t = sum over ages a > M of X_{t-a+1} r^(a-M)  =  r (V_{t-1} + X_{t-M})
    O_t = sum over ages a <= M of X_{t-a+1} d(a),  plus V_t d(M)

The stays that stop at step t then weigh P_t O_t, and the transitions turn those weights into the next step's
beginnings. d is P(duration = a), or P(duration >= a) at a sequence's last step. X is written once, so a step costs one
dot product a state, and memory holds a few numbers for each step and state. Where b_t is 0, P starts again from 1, and
no stay reaches back past t.

Nothing underflows, as every number has an exponent of its own. The steps go in blocks of one for each lane. A block's
sums start from the stays that began before it, which `blocks.py` finds, and each step then adds its own X d to all.
"""

import math

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import inline, kernel
from sepset.core.jit.interpreting import interpretable
from sepset.core.jit.lanes import (
    LANES,
    Lanes,
    any_lane,
    load,
    load_run,
    maximum,
    spread,
    store,
    store_run,
    where,
)
from sepset.engines.trellis.semi_markov import wide
from sepset.engines.trellis.semi_markov.blocks import gather_earlier, sum_in_wide_numbers
from sepset.engines.trellis.semi_markov.tables import CENSORED, ENDED, LANE_NUMBERS, StayTables, duration_of
from sepset.engines.trellis.semi_markov.wide import ONE, ZERO, Wide, normalised, plus, times
from sepset.engines.trellis.semi_markov.workspace import (
    ENTERING,
    OPEN_STEPS,
    PRODUCT,
    STOPPING,
    TAIL,
    Workspace,
    column_of,
    entry_at,
    interpreted_steps,
    record,
    recorded,
)
from sepset.engines.trellis.sparse.wide import EXPONENTS, MANTISSAS, add, scale, times_exp

# The columns of a sequence's totals.
PEAKS = 0  # the sum of its steps' largest scores
LEVELLED = 1  # its log Z or its best score, less that


@inline
def step_peaks(scores: Floats, row: int) -> Lanes:
    """The largest score of each step in a row of a stretch; 0 if all are -inf."""
    peak = load(scores, row, 0)
    for k in range(1, scores.shape[1]):
        peak = maximum(load(scores, row, k), peak)
    return where(peak > -math.inf, peak, 0.0)


@interpretable(steps=lambda steps, floor, scores, peaks: 10 * steps * scores.shape[2])
@kernel
def exponentiate(steps: int, floor: float, scores: Floats, peaks: Floats) -> bool:
    """Turn a stretch of scores, less each step's largest, into wide numbers.

    Those under `floor` become 0, so that the exponent of P stays a whole number. Returns whether any finite one did.
    """
    drops_any = False
    for row in range((steps + LANES - 1) // LANES):
        peak = step_peaks(scores[MANTISSAS], row)
        store_run(peak, peaks, row * LANES)
        is_step = load(LANE_NUMBERS) < steps - row * LANES
        for k in range(scores.shape[2]):
            levelled = load(scores, MANTISSAS, row, k) - peak
            drops_any |= any_lane(is_step & (levelled < floor) & (levelled > -math.inf))
            mantissa, exponent = times_exp(spread(1.0), spread(0.0), levelled)
            store(mantissa, scores, MANTISSAS, row, k)
            store(where(levelled > floor, exponent, -math.inf), scores, EXPONENTS, row, k)
    return drops_any


@interpretable(steps=lambda start, matrix, tables, offsets, steps, work, totals: interpreted_steps(steps, work))
@kernel
def forward(
    start: Floats,
    matrix: Floats,
    tables: StayTables,
    offsets: Ints,
    steps: int,
    work: Workspace,
    totals: Floats,
) -> None:
    """Fill the records and the entries of a stretch, and add to the `totals` of its sequences.

    `offsets` are counted from the stretch's first step, and the first and the last may lie outside it.
    """
    scores, entries, records, vectors = work.scores, work.entries, work.records, work.vectors
    states = start.shape[1]
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        peak_sum = 0.0
        for t in range(max(first, 0), min(stop, steps)):
            way = CENSORED if t == stop - 1 else ENDED
            column = column_of(t, work)
            peak_sum += work.peaks[t]
            for k in range(states):
                if t == first:
                    entering = (start[MANTISSAS, k], start[EXPONENTS, k])
                    open_steps = 0
                else:
                    entering = recorded(records, t, ENTERING, k)
                    open_steps = int(records[t, k, OPEN_STEPS])
                product = recorded(records, t, PRODUCT, k) if open_steps else ONE
                entry = normalised(entering[0] / product[0], entering[1] - product[1])
                entries[MANTISSAS, k, column] = entry[0]
                entries[EXPONENTS, k, column] = entry[1]

                score = (scores[MANTISSAS, t // LANES, k, t % LANES], scores[EXPONENTS, t // LANES, k, t % LANES])
                tail = ZERO
                stopping = ZERO
                if score[1] == -math.inf:
                    open_steps = 0
                else:
                    open_steps += 1
                    product = normalised(product[0] * score[0], product[1] + score[1])
                    tail = tail_at(tables, k, work, t, open_steps)
                    if way == CENSORED:
                        stopping = _censored_sum(tables, k, entries, column, open_steps, work.block)
                    else:
                        stopping = running_sum(tables, ENDED, k, work, t, open_steps, entry)
                    stopping = with_tail(stopping, tail, tables, way, k)
                record(product, records, t + 1, PRODUCT, k)
                record(stopping, records, t + 1, STOPPING, k)
                record(tail, records, t + 1, TAIL, k)
                records[t + 1, k, OPEN_STEPS] = open_steps
                work.stopped[t, MANTISSAS, k] = product[0] * stopping[0]
                work.stopped[t, EXPONENTS, k] = product[1] + stopping[1]

            if way == CENSORED:
                totals[sequence, LEVELLED] = wide.log(total_weight(records, t + 1))
            else:
                _change_state(matrix, work.stopped, t, vectors)
                for k in range(states):
                    record((vectors[MANTISSAS, k], vectors[EXPONENTS, k]), records, t + 1, ENTERING, k)
        totals[sequence, PEAKS] += peak_sum


@inline
def stopped_weight(records: Floats, row: int, k: int) -> Wide:
    """P O."""
    return times(recorded(records, row, PRODUCT, k), recorded(records, row, STOPPING, k))


@inline
def total_weight(records: Floats, row: int) -> Wide:
    """The sum of P O over the states, which at a sequence's last step is its Z."""
    total = ZERO
    for k in range(records.shape[1]):
        total = plus(total, stopped_weight(records, row, k))
    return total


@inline
def tail_at(tables: StayTables, k: int, work: Workspace, t: int, open_steps: int) -> Wide:
    """V at step t, from the record of the step before."""
    rate = (tables.tails[MANTISSAS, k], tables.tails[EXPONENTS, k])
    if open_steps <= tables.longest or rate[1] == -math.inf:
        return ZERO
    arriving = entry_at(work.entries, k, column_of(t, work) - tables.longest)
    return times(rate, plus(recorded(work.records, t, TAIL, k), arriving))


@inline
def running_sum(tables: StayTables, way: int, k: int, work: Workspace, t: int, open_steps: int, entry: Wide) -> Wide:
    """O without the tail, at a step whose X is `entry`. It must be called for each open step of a block in turn."""
    row, lane = t // LANES, t % LANES
    place = LANES + 1 - lane
    mantissas = load_run(tables.rising, MANTISSAS, way, k, place) * entry[0]
    exponents = load_run(tables.rising, EXPONENTS, way, k, place) + entry[1]
    if open_steps > 1:
        if lane == 0:
            column = column_of(t, work)
            count = min(open_steps, tables.oldest[k]) - 1
            gather_earlier(tables, way, k, work.entries, column, count, work.scaled, work.block)
            store_run(load_run(work.block, k, 0), work.earlier, row, k, 0)
            store_run(load_run(work.block, k, LANES), work.earlier, row, k, LANES)
        mantissas, exponents = add(mantissas, exponents, load_run(work.block, k, 0), load_run(work.block, k, LANES))
    store_run(maximum(mantissas, 1.0), work.block, k, 0)
    store_run(exponents, work.block, k, LANES)
    return work.block[k, lane], work.block[k, LANES + lane]


@inline
def _censored_sum(tables: StayTables, k: int, entries: Floats, column: int, open_steps: int, block: Floats) -> Wide:
    """O without the tail, at a sequence's last step."""
    count = min(open_steps, tables.oldest[k])
    mantissas, exponents = sum_in_wide_numbers(tables.rising, CENSORED, k, entries, column, count, 1)
    store_run(mantissas, block, k, 0)
    store_run(exponents, block, k, LANES)
    return block[k, 0], block[k, LANES]


@inline
def with_tail(total: Wide, tail: Wide, tables: StayTables, way: int, k: int) -> Wide:
    """O, from its sum over the table's ages, and V."""
    if tail[1] == -math.inf:
        return total
    return plus(total, times(tail, duration_of(tables, way, k, tables.longest)))


@inline
def _change_state(matrix: Floats, stopped: Floats, t: int, vectors: Floats) -> None:
    """Multiply the weights of the stays that end at t by the transitions. Each sum is scaled by its largest term."""
    states = matrix.shape[1]
    for first in range(0, states, LANES):
        largest = spread(-math.inf)
        for i in range(states):
            largest = maximum(load_run(matrix, EXPONENTS, i, first) + stopped[t, EXPONENTS, i], largest)
        total = spread(0.0)
        for i in range(states):
            exponents = load_run(matrix, EXPONENTS, i, first) + stopped[t, EXPONENTS, i]
            total += load_run(matrix, MANTISSAS, i, first) * stopped[t, MANTISSAS, i] * scale(exponents - largest)
        store_run(maximum(total, 1.0), vectors, MANTISSAS, first)
        store_run(largest, vectors, EXPONENTS, first)
