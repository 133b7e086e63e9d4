"""From features and labels, in one shard or many, to the examples that a CRF is trained on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sepset.core import names
from sepset.core.arrays import Array, Ints
from sepset.core.errors import BadValue
from sepset.core.names import Name
from sepset.core.sequences import Sequences
from sepset.core.shards import InMemory, Shards, Stretch
from sepset.engines.linear.design import Rows
from sepset.models.crf import features, schemes
from sepset.models.crf.chain import allowed_moves
from sepset.models.crf.features import Attribute
from sepset.models.crf.schemes import Rules, Scheme
from sepset.models.crf.training import Examples


class Featured(NamedTuple):
    rows: Rows
    data: Sequences
    labels: Array


def featured(shards: Shards[Stretch], index: dict[Attribute, int]) -> Shards[Featured]:
    """Each shard numbers its own attributes, and then takes the numbers that all agree on, which fill `index`."""
    if isinstance(shards, InMemory):
        return shards.map(_encoded, index)
    own = shards.map(_encoded_apart)
    features.look_up(own.sum(_attributes), index, True)
    return own.map(_renumbered, index)


def _encoded(stretch: Stretch, index: dict[Attribute, int]) -> Featured:
    assert stretch.labels is not None
    return Featured(features.encode(stretch.data, index, grow=True), stretch.data, stretch.labels)


def _encoded_apart(stretch: Stretch) -> tuple[Featured, list[Attribute]]:
    return _encoded(stretch, index := dict[Attribute, int]()), list(index)


def _attributes(shard: tuple[Featured, list[Attribute]]) -> list[Attribute]:
    return shard[1]


def _renumbered(shard: tuple[Featured, list[Attribute]], index: dict[Attribute, int]) -> Featured:
    own, numbers = shard[0], features.look_up(shard[1], index, False).astype(np.uint32)
    return own._replace(rows=own.rows._replace(columns=numbers[own.rows.columns]))


def labels_in(shard: Featured) -> set[Name]:
    with shard.data.explaining():
        return set(names.factorize(shard.labels, "label")[0])


def _path(shard: Featured, labels: tuple[Name, ...]) -> Ints:
    with shard.data.explaining():
        return names.encode(shard.labels, labels, "label")


def _slips(shard: Featured, labels: tuple[Name, ...]) -> tuple[int, int]:
    return schemes.slips(labels, _path(shard, labels), shard.data.offsets)


def _examples(shard: Featured, labels: tuple[Name, ...], scheme: Scheme | None, rules: Rules) -> Examples:
    path = schemes.mended(scheme, _path(shard, labels), shard.data.offsets)
    if (wrong := rules.broken(path, shard.data.offsets)).any():
        raise shard.data.explain(BadValue(int(wrong.argmax()), "this label comes by a forbidden transition"))
    return Examples(shard.rows, shard.data.lengths, path)


def examples_of(
    shards: Shards[Featured], labels: tuple[Name, ...], forbidden: Iterable[tuple[Name, Name]], by_scheme: bool
) -> tuple[Shards[Examples], Rules, list[str]]:
    """With the rules that the labels keep to, and notes on those."""
    scheme, notes = schemes.followed(labels, *shards.sum(_slips, labels)) if by_scheme else (None, [])
    rules = scheme.rules if scheme else Rules.free(len(labels))
    rules = rules._replace(moves=rules.moves & allowed_moves(labels, forbidden))
    return shards.map(_examples, labels, scheme, rules), rules, notes
