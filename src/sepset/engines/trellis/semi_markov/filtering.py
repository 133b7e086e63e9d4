"""The filtered distributions, from what the forward pass left. A stay that is under way counts as a censored one."""

from sepset.core.arrays import Floats, Ints
from sepset.core.jit import kernel
from sepset.core.jit.interpreting import interpretable
from sepset.engines.trellis.semi_markov import wide
from sepset.engines.trellis.semi_markov.forward import running_sum, tail_at, total_weight, with_tail
from sepset.engines.trellis.semi_markov.tables import CENSORED, StayTables, duration_of
from sepset.engines.trellis.semi_markov.wide import ONE, ZERO, plus, share, times
from sepset.engines.trellis.semi_markov.workspace import (
    OPEN_STEPS,
    PRODUCT,
    TAIL,
    Workspace,
    column_of,
    entry_at,
    interpreted_steps,
    recorded,
)
from sepset.engines.trellis.sparse.wide import EXPONENTS, MANTISSAS


@interpretable(steps=lambda tables, offsets, steps, work, *_: interpreted_steps(steps, work))
@kernel
def write_filtered(
    tables: StayTables,
    offsets: Ints,
    steps: int,
    work: Workspace,
    last_total: Floats,
    in_logs: bool,
    filtered: Floats,
    log_normalisers: Floats,
) -> None:
    """Fill a stretch's `filtered` and `log_normalisers`. `last_total`, (2,), takes the sum of alpha to the next."""
    peaks, entries, records, alpha = work.peaks, work.entries, work.records, work.vectors
    states = records.shape[1]
    history = entries.shape[2] - len(peaks)
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        before = ONE if first >= 0 else (last_total[MANTISSAS], last_total[EXPONENTS])
        for t in range(max(first, 0), min(stop, steps)):
            total = ZERO
            for k in range(states):
                open_steps = int(records[t + 1, k, OPEN_STEPS])
                weight = ZERO
                if open_steps:
                    tail = recorded(records, t + 1, TAIL, k)
                    entry = entry_at(entries, k, history + t)
                    in_table = running_sum(tables, CENSORED, k, work, t, open_steps, entry)
                    under_way = with_tail(in_table, tail, tables, CENSORED, k)
                    weight = times(recorded(records, t + 1, PRODUCT, k), under_way)
                alpha[MANTISSAS, k] = weight[0]
                alpha[EXPONENTS, k] = weight[1]
                total = plus(total, weight)
            for k in range(states):
                weight = (alpha[MANTISSAS, k], alpha[EXPONENTS, k])
                filtered[t, k] = wide.log_share(weight, total) if in_logs else share(weight, total)
            log_normalisers[t] = wide.log_share(total, before) + peaks[t]
            before = total
        last_total[MANTISSAS] = before[0]
        last_total[EXPONENTS] = before[1]


@interpretable(steps=lambda tables, offsets, steps, work, *_: interpreted_steps(steps, work))
@kernel
def write_predicted(tables: StayTables, offsets: Ints, steps: int, work: Workspace, predicted: Floats) -> None:
    """Fill a stretch's P(state | the steps before), which is its filtered distribution had the step scored 0."""
    records, alpha = work.records, work.vectors
    states = records.shape[1]
    for sequence in range(len(offsets) - 1):
        first, stop = offsets[sequence], offsets[sequence + 1]
        for t in range(max(first, 0), min(stop, steps)):
            total = ZERO
            for k in range(states):
                open_steps = 1 if t == first else int(records[t, k, OPEN_STEPS]) + 1
                entry = entry_at(work.entries, k, column_of(t, work))
                in_table = running_sum(tables, CENSORED, k, work, t, open_steps, entry)
                weight = with_tail(in_table, tail_at(tables, k, work, t, open_steps), tables, CENSORED, k)
                if open_steps > 1:
                    weight = times(recorded(records, t, PRODUCT, k), weight)
                alpha[MANTISSAS, k] = weight[0]
                alpha[EXPONENTS, k] = weight[1]
                total = plus(total, weight)
            for k in range(states):
                predicted[t, k] = share((alpha[MANTISSAS, k], alpha[EXPONENTS, k]), total)


@interpretable(steps=lambda tables, offsets, steps, work, log_ages: 20 * log_ages.size)
@kernel
def write_last_ages(tables: StayTables, offsets: Ints, steps: int, work: Workspace, log_ages: Floats) -> None:
    """Fill `log_ages`, (sequences, K, M) of -inf, for the sequences that end in a stretch."""
    peaks, entries, records = work.peaks, work.entries, work.records
    _, states, longest = log_ages.shape
    history = entries.shape[2] - len(peaks)
    for sequence in range(len(offsets) - 1):
        stop = offsets[sequence + 1]
        if stop == offsets[sequence] or stop > steps:
            continue
        z = total_weight(records, stop)
        for k in range(states):
            product = recorded(records, stop, PRODUCT, k)
            for age in range(1, min(int(records[stop, k, OPEN_STEPS]), longest) + 1):
                entry = entry_at(entries, k, history + stop - age)
                if age == longest:
                    entry = plus(entry, recorded(records, stop, TAIL, k))
                weight = times(times(product, entry), duration_of(tables, CENSORED, k, age))
                log_ages[sequence, k, age - 1] = wide.log_share(weight, z)
