"""A birth-death chain's classification, in words."""

from typing import Any

from sepset.models.chain.birth_death import NULL_RECURRENT, POSITIVE_RECURRENT, BirthDeath
from sepset.views.document import Document, Heading, number, probabilities, rows_table


def facts(chain: BirthDeath) -> dict[str, Any]:
    """What follows from the chain's probabilities, as plain values for JSON."""
    values: dict[str, Any] = {
        "classification": chain.classification,
        "return_probability": chain.return_probability(),
        "return_time": chain.return_time(),
    }
    if chain.classification == POSITIVE_RECURRENT:
        values["stationary"] = chain.stationary()
    return values


def summary(chain: BirthDeath) -> Document:
    """What the chain prints as."""
    document = Document().add(Heading("Birth-death chain on 0, 1, 2, ..."))
    document.add(f"It is {chain.classification}: {_consequence(chain)}.")

    last = len(chain.up) - 1
    states = [*range(last), f"{last} on"]
    down = [0, *chain.down[1:]]  # From 0, a step down stays put.
    document.add(rows_table("Steps", ["from", "up", "down"], [states, probabilities(chain.up), probabilities(down)]))

    if chain.classification == POSITIVE_RECURRENT:
        stationary = chain.stationary()
        columns = [range(len(stationary)), probabilities(stationary)]
        document.add(rows_table("Stationary distribution, at first", ["", "probability"], columns))
    return document


def _consequence(chain: BirthDeath) -> str:
    """What the classification means for coming back to 0."""
    if chain.classification == POSITIVE_RECURRENT:
        return f"it comes back to 0 for certain, after {number(chain.return_time())} steps on average"
    if chain.classification == NULL_RECURRENT:
        return "it comes back to 0 for certain, but the mean wait is infinite"
    return f"it drifts away, and comes back to 0 with probability {number(chain.return_probability())}"
