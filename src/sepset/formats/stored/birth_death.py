"""The stored form of a birth-death chain."""

from sepset.formats.stored.common import Number, Record, Vector, read_numbers
from sepset.models.chain.birth_death import BirthDeath


class BirthDeathRecord(Record, kw_only=True):
    """The arguments of `BirthDeath`."""

    up: Vector | Number
    down: Vector | Number | None = None


RECORD = BirthDeathRecord


def write(model: BirthDeath) -> BirthDeathRecord:
    """The record of a chain."""
    return BirthDeathRecord(up=model.up.tolist(), down=model.down.tolist())


def read(record: BirthDeathRecord) -> BirthDeath:
    """The chain that a record holds."""
    up = read_numbers(record.up, "up")
    down = None if record.down is None else read_numbers(record.down, "down")
    return BirthDeath(up, down)
