"""What the `calls`, `commands`, `everyday` and `cliffs` suites time, in a module for each family of models.

A module has any of these:

- `calls(size, rng)`, which yields a `Call` for each public verb, on shapes that it draws from `rng`;
- `commands(size, rng, folder)`, which writes files to `folder` and yields the arguments of each command on them;
- `everyday(rng)`, which yields the `Call`s that have a target of their own;
- `sweeps(rng)`, which yields a `Sweep` across each inner threshold.

`SEPSET_SEED` chooses the shapes and the data.
"""

import os
import pkgutil
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

Size: TypeAlias = Literal["tiny", "middling", "large"]
SIZES: tuple[Size, ...] = ("tiny", "middling", "large")
SEED = int(os.environ.get("SEPSET_SEED", "0"))


def are_close(ours: Any, theirs: Any) -> bool:
    """Whether two numbers or arrays agree to about six digits."""
    return bool(np.allclose(ours, theirs, rtol=1e-6, atol=1e-8))


@dataclass(frozen=True)
class Call:
    """One call as a user would make it, beside the same job done by each peer."""

    name: str  # the verb and its shape, such as "HMM.decode, 3 states x 25 steps"
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    agree: Callable[[Any, Any], bool] = are_close  # of our answer and a peer's
    plain: Callable[[], Any] | None = None  # our own plain case, for a row that is a cost beside it


class Sweep(NamedTuple):
    """One job at sizes on both sides of a threshold. Its time should follow its work."""

    name: str
    sizes: Sequence[int]
    job: Callable[[int], Callable[[], Any]]  # prepares the call of a size
    work: Callable[[int], float] = float  # that a size needs, in any unit


def families(function: str, word: str) -> Iterator[tuple[str, Callable[..., Iterator[Any]]]]:
    """The name of each module that has this function, with the function. A `word` that names a module picks it."""
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    wanted = word.partition(":")[0]
    for name in names:
        if wanted in names and wanted != name:
            continue
        module = import_module(f"{__name__}.{name}")
        if hasattr(module, function):
            yield name, getattr(module, function)


def is_wanted(family: str, row: str, word: str) -> bool:
    """Whether a row is picked by a word: the name of its family, part of its own name, or both as in "hmm:decode"."""
    return word == family or word.removeprefix(f"{family}:") in row


def generator(*names: str) -> np.random.Generator:
    """Random numbers that depend on the seed and these names, and not on which other rows are run."""
    return np.random.default_rng([SEED, zlib.crc32(" ".join(names).encode())])
