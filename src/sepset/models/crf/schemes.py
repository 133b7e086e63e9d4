"""Labels that mark spans: BIO, and BMES with its other spellings, BIOES and BILOU."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Bools, Floats, Ints
from sepset.core.names import Name, counted

_LABEL = re.compile(r"(O)|([BIMELSU])(?:[-_](.+))?|([bmes])")
_ROLES = {"M": "I", "L": "E", "U": "S"}


class Rules(NamedTuple):
    """Which labels may come first, which may follow which, and which may come last."""

    first: Bools
    moves: Bools
    last: Bools

    @classmethod
    def free(cls, count: int) -> "Rules":
        return cls(np.ones(count, bool), np.ones((count, count), bool), np.ones(count, bool))

    def bind(self, scores: Floats, offsets: Ints) -> None:
        """Forbid, in flat scores, what may not come first or last."""
        (filled,) = np.nonzero(np.diff(offsets))
        for steps, allowed in ((offsets[filled], self.first), (offsets[filled + 1] - 1, self.last)):
            if not allowed.all():
                scores[steps[:, None], np.flatnonzero(~allowed)] = -np.inf

    def broken(self, path: Ints, offsets: Ints) -> Bools:
        """The steps of a flat path that break a rule. A step of -1 breaks none."""
        (filled,) = np.nonzero(np.diff(offsets))
        starts, stops, before = offsets[filled], offsets[filled + 1] - 1, np.roll(path, 1)
        wrong = ~self.moves[before, path] & (before >= 0)
        wrong[starts] = ~self.first[path[starts]]
        wrong[stops] |= ~self.last[path[stops]]
        return np.asarray(wrong & (path >= 0))


class Scheme(NamedTuple):
    name: str  # "BIO" or "BMES"
    roles: tuple[str, ...]  # of each label: B, I, E, S or O
    kinds: tuple[str, ...]  # such as "PER"

    @property
    def rules(self) -> Rules:
        roles, kinds = np.array(self.roles), np.array(self.kinds)
        opening, continuing = np.isin(roles, ["B", "I"]), np.isin(roles, ["I", "E"])
        closing = ~opening | (self.name == "BIO")
        return Rules(
            ~continuing, np.where(continuing, opening[:, None] & (kinds[:, None] == kinds), closing[:, None]), closing
        )

    def spans(self, path: Ints, offsets: Ints) -> set[tuple[int, int, str]]:
        """Each (first step, last step, kind). As in conlleval, a label that cannot continue a span opens one."""
        roles, kinds = np.array(self.roles)[path], np.array(self.kinds)[path]
        joined = np.zeros(len(path) + 1, bool)
        joined[1:-1] = np.isin(roles[:-1], ["B", "I"]) & np.isin(roles[1:], ["I", "E"]) & (kinds[:-1] == kinds[1:])
        joined[offsets] = False
        starts, stops = np.flatnonzero((roles != "O") & ~joined[:-1]), np.flatnonzero((roles != "O") & ~joined[1:])
        return set(zip(starts.tolist(), stops.tolist(), kinds[starts].tolist(), strict=True))


def scheme_of(labels: Sequence[Name]) -> Scheme | None:
    """The scheme that all the labels fit, if any."""
    matches = [match for label in labels if (match := _LABEL.fullmatch(str(label)))]
    letters = [(match[1] or match[2] or match[4]).upper() for match in matches]
    roles, kinds = tuple(_ROLES.get(letter, letter) for letter in letters), tuple(match[3] or "" for match in matches)
    if len(matches) < len(labels) or len(set(zip(roles, kinds, strict=True))) < len(labels):
        return None
    if set(letters) <= set("BIO") and (any(kinds) or {"B", "I"} <= set(letters)):
        return Scheme("BIO", roles, kinds)
    return Scheme("BMES", roles, kinds) if {"B", "E"} <= set(roles) else None


def slips(labels: Sequence[Name], path: Ints, offsets: Ints) -> tuple[int, int]:
    """How many training labels break the scheme that they seem to follow, and how many open a span. They add up."""
    if (scheme := scheme_of(labels)) is None:
        return 1, 0
    opening = np.isin(np.array(scheme.roles)[path], ["B", "S"]) & (path >= 0)
    return int(scheme.rules.broken(path, offsets).sum()), int(opening.sum())


def followed(labels: Sequence[Name], wrong: int, spans: int) -> tuple[Scheme | None, list[str]]:
    """The scheme, and notes on it. Labels that break one at most of their spans follow another convention."""
    if wrong > spans / 2 or (scheme := scheme_of(labels)) is None:
        return None, []
    fate = "opened a span with I, and read as B" if scheme.name == "BIO" else "broke the scheme, and read as unknown"
    notes = [f"the labels follow the {scheme.name} scheme, so no output will break it"]
    return scheme, notes + [f"{counted(wrong, 'training label')} {fate}"] * bool(wrong)


def mended(scheme: Scheme | None, path: Ints, offsets: Ints) -> Ints:
    """With slips put right, or blanked."""
    if scheme is None or not (wrong := scheme.rules.broken(path, offsets)).any():
        return path
    if scheme.name != "BIO":
        return np.where(wrong | np.append(wrong[1:], False), -1, path)
    known = list(zip(scheme.roles, scheme.kinds, strict=True))
    begins = np.array([known.index(("B", kind)) if ("B", kind) in known else -1 for kind in scheme.kinds])
    return np.where(wrong, begins[path], path)


def recognise(labels: Sequence[Name], path: Ints, offsets: Ints) -> tuple[Rules, Ints, list[str]]:
    """The rules that training labels follow, the labels `mended`, and notes on both."""
    scheme, notes = followed(labels, *slips(labels, path, offsets))
    return scheme.rules if scheme else Rules.free(len(labels)), mended(scheme, path, offsets), notes
