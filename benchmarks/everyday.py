"""The calls that services, backtests and notebooks make most, and the costs of options beside the plain case."""

from benchmarks.calls import measure
from benchmarks.models import families, generator, is_wanted


def run(word: str) -> None:
    """Measure the rows that a word picks."""
    for family, everyday in families("everyday", word):
        for call in everyday(generator(family, "everyday")):
            if is_wanted(family, call.name, word):
                measure(call, call.name)
