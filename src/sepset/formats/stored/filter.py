"""The stored form of a filter: its model, and where each of its sequences stands."""

from typing import Annotated, Any

import msgspec

from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.formats.stored import hmm
from sepset.formats.stored.common import Record, read_numbers, write_numbers
from sepset.models.hmm.streaming import Filter

_ARRAYS = ("laws", "moves", "earlier", "offsets")


class TrackRecord(Record, kw_only=True):
    key: Name | None = None
    steps: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    log_likelihood: float
    laws: list[Any]
    moves: list[Any]
    earlier: list[Any]
    offsets: list[Any]


class FilterRecord(Record, kw_only=True):
    lag: int
    unknown: str
    tracks: list[TrackRecord]
    model: hmm.HMMRecord


RECORD = FilterRecord


def write(live: Filter) -> FilterRecord:
    tracks = [
        TrackRecord(
            key=key,
            steps=track.steps,
            log_likelihood=track.log_likelihood,
            **{name: write_numbers(getattr(track, name).reshape(-1)) for name in _ARRAYS},
        )
        for key, track in live.tracks.items()
    ]
    return FilterRecord(lag=live.lag, unknown=live.unknown, tracks=tracks, model=hmm.write(live.model))


def read(record: FilterRecord) -> Filter:
    live = Filter(hmm.read(record.model), record.lag, record.unknown)
    for each in record.tracks:
        track = live.tracks[each.key] = live.new_track()
        track.steps, track.log_likelihood = each.steps, each.log_likelihood
        for name in _ARRAYS:
            if (found := read_numbers(getattr(each, name), name)).shape != (getattr(track, name).size,):
                raise InputError(f"the filter's {name} do not fit its model and its lag")
            getattr(track, name).flat = found
    return live
