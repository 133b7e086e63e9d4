"""Forward and backward over pieces of sequences, with a thread for each piece and state.

Laws are kept as logs. A step exponentiates the last law once and multiplies by the transitions; a predicted weight
under FAINT is summed again in logs, as on the processor. `pieces` has a row for each: its first step, its length, and
whether it opens a sequence. One that does not goes on from its row of `entries`, the log law of the step before.
"""

import math
from functools import cache
from typing import Any

from numba import cuda, float64

THREADS = 256  # in a block, so also the most states
FAINT = 1e-120
NEVER = -math.inf


def device_function(function: Any) -> Any:
    return cuda.jit(device=True)(function)


def gpu_kernel(function: Any) -> Any:
    return cuda.jit(function)


@device_function
def log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low > NEVER else high


@device_function
def _longest(pieces: Any, first: int, stop: int) -> int:
    longest = 0
    for piece in range(first, min(stop, len(pieces))):
        longest = max(longest, pieces[piece, 1])
    return longest


@gpu_kernel
def forward(
    pieces: Any, start: Any, moves: Any, log_moves: Any, entries: Any, scores: Any, laws: Any, out: Any, best: bool
) -> None:
    """With `laws`, write each step's log law there and its log predicted law over its scores, and each piece's gain to
    `out`, (pieces, 1, K). With no rows in `laws`, run each piece from each state, and write its transfer matrix to
    `out`, (pieces, K, K). `best` takes maxima for sums."""
    logs = cuda.shared.array(THREADS, float64)  # The simulator tells shared arrays apart by their lines.
    weights = cuda.shared.array(THREADS, float64)
    states, runs, j = len(start), out.shape[1], cuda.threadIdx.x
    base, first_job = cuda.threadIdx.y * states, cuda.blockIdx.x * cuda.blockDim.y
    job = first_job + cuda.threadIdx.y
    piece, real, keep = min(job // runs, len(pieces) - 1), job // runs < len(pieces), len(laws) > 0
    top, length, total = pieces[piece, 0], pieces[piece, 1] if real else -1, 0.0
    logs[base + j] = entries[piece, j] if keep else 0.0 if j == job % runs else NEVER
    for t in range(_longest(pieces, first_job // runs, (first_job + cuda.blockDim.y - 1) // runs + 1) + 1):
        cuda.syncthreads()
        largest, level, mass, predicted = NEVER, NEVER, 0.0, 0.0
        for i in range(states):
            largest = max(largest, logs[base + i])
            level = max(level, scores[top + t, i] if t < length else 0.0)
        shift = largest if largest > NEVER else 0.0
        weights[base + j] = math.exp(logs[base + j] - shift)
        cuda.syncthreads()
        for i in range(0 if best else states):
            mass, predicted = mass + weights[base + i], predicted + weights[base + i] * moves[i, j]
        log_mass = math.log(mass) if mass > 0 else 0.0
        own, onward = (logs[base + j] - shift) - log_mass, NEVER
        if t == 0 and pieces[piece, 2]:
            onward = start[j]
        elif predicted >= FAINT:
            onward = math.log(predicted / mass)
        else:
            for i in range(states if t < length else 0):
                term = (logs[base + i] - shift) - log_mass + log_moves[i, j]
                onward = max(onward, term) if best else log_add(onward, term)
        cuda.syncthreads()
        if 0 < t <= length:
            total += largest + log_mass
            if keep:
                laws[top + t - 1, j] = own
        if t == length:
            out[piece, job % runs, j] = total + (0.0 if keep else own)
        if t < length:
            level = level if level > NEVER else 0.0
            logs[base + j], total = onward + (scores[top + t, j] - level), total + level
            if keep:
                scores[top + t, j] = onward


@gpu_kernel
def join(cut: Any, transfers: Any, entries: Any, exits: Any, best: bool) -> None:
    """A block for each cut sequence, whose row of `cut` has its first piece and one past its last. Gives each piece its
    entry, and its exit: log beta at its last step. With `best`, both are single states, on one best path."""
    now = cuda.shared.array(THREADS, float64)
    first, stop, j, states = cut[cuda.blockIdx.x, 0], cut[cuda.blockIdx.x, 1], cuda.threadIdx.x, entries.shape[1]
    now[j] = 0.0 if j == 0 else NEVER
    for direction in range(1 if best else 2):
        for step in range(stop - first):
            cuda.syncthreads()
            piece, largest, onward = stop - 1 - step if direction else first + step, NEVER, NEVER
            for i in range(states):
                largest = max(largest, now[i])
            shift = largest if largest > NEVER else 0.0
            for i in range(states):
                term = now[i] - shift + (transfers[piece, j, i] if direction else transfers[piece, i, j])
                onward = max(onward, term) if best else log_add(onward, term)
            if direction:
                exits[piece, j] = now[j] - shift
            else:
                entries[piece, j] = now[j] - shift
            cuda.syncthreads()
            now[j] = onward if best or step + 1 < stop - first else 0.0
    cuda.syncthreads()
    if best and j == 0:
        state = 0
        for i in range(states):
            state = i if now[i] > now[state] else state
        for piece in range(stop - 1, first - 1, -1):
            before = 0
            for i in range(states):
                if (
                    entries[piece, i] + transfers[piece, i, state]
                    > entries[piece, before] + transfers[piece, before, state]
                ):
                    before = i
            for i in range(states):
                entries[piece, i], exits[piece, i] = 0.0 if i == before else NEVER, 0.0 if i == state else NEVER
            state = before


@cache
def backward(room: int) -> Any:
    """The kernel for up to `room` states, as each thread keeps its row of the pair counts in an array of fixed size."""

    def smooth(
        pieces: Any, moves: Any, log_moves: Any, entries: Any, exits: Any, predicted: Any, laws: Any, counts: Any
    ) -> None:
        """Replace the log laws by gamma. `counts`, (pieces, K + 1, K), gets the summed xi, and then the first gamma."""
        ratios = cuda.shared.array(THREADS, float64)
        faint = cuda.shared.array(THREADS, float64)
        row, states, i = cuda.local.array(room, float64), len(moves), cuda.threadIdx.x
        base, first_piece = cuda.threadIdx.y * states, cuda.blockIdx.x * cuda.blockDim.y
        piece, real = min(first_piece + cuda.threadIdx.y, len(pieces) - 1), first_piece + cuda.threadIdx.y < len(pieces)
        top, length, total, entered = pieces[piece, 0], pieces[piece, 1] if real else 0, NEVER, NEVER
        for j in range(states if real else 0):
            row[j], total = 0.0, log_add(total, laws[top + length - 1, j] + exits[piece, j])
            entered = log_add(entered, entries[piece, j])
        gamma = math.exp(laws[top + length - 1, i] + exits[piece, i] - total) if total > NEVER else 0.0
        for back in range(_longest(pieces, first_piece, first_piece + cuda.blockDim.y)):
            cuda.syncthreads()
            t = length - 1 - back
            if t >= 0:
                # A state that was predicted faintly passes its log ratio instead, marked by a ratio of -1.
                weight, laws[top + t, i] = math.exp(predicted[top + t, i]), gamma
                ratios[base + i] = gamma / weight if weight >= FAINT else -1.0 if gamma > 0 else 0.0
                faint[base + i] = math.log(gamma) - predicted[top + t, i] if ratios[base + i] < 0 else 0.0
            cuda.syncthreads()
            if t == 0:
                counts[piece, states, i] = gamma if pieces[piece, 2] else 0.0
            if t > 0 or (t == 0 and not pieces[piece, 2]):
                before = laws[top + t - 1, i] if t else entries[piece, i] - (entered if entered > NEVER else 0.0)
                weight, gamma = math.exp(before), 0.0
                for j in range(states):
                    xi = (
                        weight * moves[i, j] * ratios[base + j]
                        if ratios[base + j] >= 0
                        else math.exp(before + log_moves[i, j] + faint[base + j])
                    )
                    row[j], gamma = row[j] + xi, gamma + xi
        for j in range(states if real else 0):
            counts[piece, i, j] = row[j]

    return gpu_kernel(smooth)


@gpu_kernel
def backtrace(pieces: Any, log_moves: Any, exits: Any, laws: Any, path: Any, gains: Any) -> None:
    """A thread for each piece, after a forward pass of maxima."""
    for piece in range(cuda.grid(1), len(pieces), cuda.gridsize(1)):
        top, length, state = pieces[piece, 0], pieces[piece, 1], 0
        for t in range(length - 1, -1, -1):
            best, after = NEVER, state
            for i in range(laws.shape[1]):
                score = laws[top + t, i] + (exits[piece, i] if t == length - 1 else log_moves[i, after])
                if score > best:
                    best, state = score, i
            path[top + t] = state
            if t == length - 1:
                gains[piece, 0, 0] += best


@gpu_kernel
def add_rows(rows: Any, out: Any) -> None:
    """out[r] = the sum of every len(out)-th row from r on."""
    for cell in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        first, column, total = cell // out.shape[1], cell % out.shape[1], 0.0
        for row in range(first, len(rows), len(out)):
            total += rows[row, column]
        out[first, column] = total


@gpu_kernel
def pin(labels: Any, scores: Any) -> None:
    """Set the scores to 0, or -inf against a step's label. `labels` may have no rows."""
    for cell in range(cuda.grid(1), scores.size, cuda.gridsize(1)):
        t, k = cell // scores.shape[1], cell % scores.shape[1]
        scores[t, k] = NEVER if len(labels) > 0 and labels[t] >= 0 and labels[t] != k else 0.0
