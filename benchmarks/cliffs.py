"""Sizes on both sides of each inner threshold. A cliff is a jump in the time for a unit of work."""

from itertools import pairwise

from benchmarks.harness import duration, timed
from benchmarks.models import families, generator, is_wanted

_BUDGET = 0.1  # seconds, for each size


def run(word: str) -> None:
    """Measure the sweeps that a word picks, and give the worst jump from one size to the next."""
    for family, sweeps in families("sweeps", word):
        for sweep in sweeps(generator(family, "sweeps")):
            if not is_wanted(family, sweep.name, word):
                continue
            seconds = {size: timed(sweep.job(size), _BUDGET, least=3).seconds for size in sweep.sizes}
            costs = {size: seconds[size] / sweep.work(size) for size in sweep.sizes}
            jumps = {larger: costs[larger] / costs[smaller] for smaller, larger in pairwise(sweep.sizes)}
            worst = max(jumps, key=jumps.__getitem__)
            times = ", ".join(f"{size:,}: {duration(time)}" for size, time in seconds.items())
            print(f"  {sweep.name:60} worst jump {jumps[worst]:.1f}x, at {worst:,}; {times}", flush=True)
