"""A whole new kind of model in one module: a coin that is tossed again and again.

`test_kinds.py` adds its entry to the registry. A real kind has these same parts, each in its own layer.
"""

from dataclasses import dataclass, replace

import numpy as np

from sepset.cli import finishing, options
from sepset.core.names import encode, skips_unknown
from sepset.formats.series.reader import read_series
from sepset.formats.series.selection import NAMES
from sepset.formats.stored.common import Record
from sepset.models.shown import Shown
from sepset.views.document import Document

SIDES = ("H", "T")


# The model, which is a `SequenceModel`.
@dataclass(frozen=True)
class Coin(Shown):
    kind = "coin"

    heads: float

    def log_likelihoods(self, x, *, unknown="error"):
        # A blank is encoded as -1, and has probability 1.
        log_probabilities = np.log([self.heads, 1 - self.heads, 1])
        codes = [encode(tosses.reshape(-1), SIDES, "side", skips_unknown(unknown)) for tosses in x]
        return np.array([log_probabilities[tosses].sum() for tosses in codes])


# Its schema.
class CoinRecord(Record):
    heads: float


RECORD = CoinRecord


def write(coin):
    return CoinRecord(coin.heads)


def read(record):
    return Coin(record.heads)


# Its summary.
def summary(coin):
    return Document().add(f"A coin that shows heads {coin.heads:.0%} of the time.")


def facts(coin):
    return {"odds": coin.heads / (1 - coin.heads)}


# How it reads a file of sequences.
def read_tosses(coin, path, selection, reading):
    return read_series(path, replace(selection, kinds=[NAMES], single=True), reading)


# Its `fit` command.
def fit(
    data: options.Data,
    *,
    output: options.SavedModel = None,
    columns: options.Columns,
    as_json: options.Json = False,
    file: options.File,
):
    """A coin, from its tosses."""
    tosses = read_tosses(None, data, columns.selection(), file.reading()).data.steps
    finishing.finish_fit(Coin(float(np.mean(tosses == "H"))), output, as_json, plot=None)
