"""A birth-death chain's classification, in words."""

from typing import Any

from sepset.models.chain.birth_death import BirthDeath
from sepset.views.document import Document, Heading, number, probabilities, rows_table


def facts(chain: BirthDeath) -> dict[str, Any]:
    found = {"classification": chain.classification, "return_probability": chain.return_probability()}
    law = {"stationary": chain.stationary()} if chain.classification == "positive recurrent" else {}
    return found | {"return_time": chain.return_time()} | law


def summary(chain: BirthDeath) -> Document:
    consequence = {
        "positive recurrent": f"it comes back to 0 for certain, after {number(chain.return_time())} steps on average",
        "null recurrent": "it comes back to 0 for certain, but the mean wait is infinite",
        "transient": f"it drifts away, and comes back to 0 with probability {number(chain.return_probability())}",
    }[chain.classification]
    states = [*range(len(chain.up) - 1), f"{len(chain.up) - 1} on"]
    document = Document().add(
        Heading("Birth-death chain on 0, 1, 2, ..."), f"It is {chain.classification}: {consequence}."
    )
    document.add(
        rows_table(
            "Steps", ["from", "up", "down"], [states, probabilities(chain.up), probabilities([0, *chain.down[1:]])]
        )
    )
    if chain.classification == "positive recurrent":
        document.add(
            rows_table("Stationary law, at first", ["", "probability"], [range(10), probabilities(chain.stationary())])
        )
    return document
