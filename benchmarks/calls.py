"""Every public verb of every model from Python, on a tiny, a middling and a large input, beside the fastest peer."""

import statistics

from benchmarks.harness import ALONE, compared, duration, timed
from benchmarks.models import SEED, SIZES, Call, families, generator, is_wanted

_BUDGET = 0.15  # seconds, for each side of a row
_LEAST_CALLS = 3


def measure(call: Call, label: str) -> float | None:
    """Time a call and print its row. Returns the ratio to the fastest peer, if there is one."""
    ours = timed(call.ours, _BUDGET, _LEAST_CALLS)
    ratio = None
    result = f"         sepset {duration(ours.seconds)}"
    if call.peers and not ALONE:
        peers = {name: timed(peer, _BUDGET) for name, peer in call.peers.items()}
        for name, peer in peers.items():
            if not call.agree(ours.answer, peer.answer):
                raise AssertionError(f"{call.name}: {name} gives another answer")
        ratio = min(peer.seconds for peer in peers.values()) / ours.seconds
        result = compared(ours, peers)
    if call.plain is not None:
        result += f"; {ours.seconds / timed(call.plain, _BUDGET, _LEAST_CALLS).seconds:.2f} times the plain case"
    print(f"  {label:72} {result}", flush=True)
    return ratio


def run(word: str) -> None:
    """Measure the rows that a word picks, and give the geometric means of their ratios."""
    ratios: dict[str, list[float]] = {size: [] for size in SIZES}
    for family, calls in families("calls", word):
        for size in SIZES:
            for call in calls(size, generator(family, size)):
                label = f"{size}: {call.name}"
                ratio = measure(call, label) if is_wanted(family, label, word) else None
                if ratio is not None:
                    ratios[size].append(ratio)
    ratios["tiny and middling"] = ratios["tiny"] + ratios["middling"]
    for sizes, values in ratios.items():
        if values:
            mean = statistics.geometric_mean(values)
            print(
                f"  geometric mean of {len(values)} {sizes} calls: {mean:.1f}x; least {min(values):.1f}x; seed {SEED}"
            )
