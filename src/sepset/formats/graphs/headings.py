"""What the name of a column hints at. Values cannot show which way a link goes, and sometimes leave a tie."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_SOURCE_WORDS = {
    *("source", "src", "from", "origin", "orig", "start", "citing", "follower", "sender", "caller"),
    *("quelle", "von", "origen", "origem", "origine", "源", "起点"),
}
_TARGET_WORDS = {
    *("target", "tgt", "dst", "dest", "destination", "to", "end", "cited", "followee", "followed", "receiver"),
    *("recipient", "callee", "ziel", "nach", "destino", "cible", "目标", "终点"),
}
_IDENTIFIER_WORDS = {"id", "index", "idx", "key", "no", "nr", "row", "rownames", "unnamed", "edge", "code"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "year", "month", "day"}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")  # "FromNodeID" has three.
_RUN_TOGETHER = re.compile(r"(source|src|from|target|dst|dest|to)((?:node|page|url)?(?:id)?)")
_WEIGHT = re.compile(r"(?i)((edge|link)[ _]?)?weights?")
_AMOUNT = re.compile(r"(?i)w|counts?|n|value|clicks|strength|amount|freq(uency)?|p|prob(ability)?")
_FIRST_AND_SECOND = (("1", "2"), ("a", "b"), ("0", "1"))


class EndName(NamedTuple):
    """The name of a column of ends, taken apart: "start_station" is a source, and is about ("station",)."""

    is_source: bool
    about: tuple[str, ...]


def _words(name: str) -> list[str]:
    words = [word.casefold() for word in _WORD.findall(name)]
    joined = _RUN_TOGETHER.fullmatch(words[0]) if len(words) == 1 else None
    return words if joined is None else list(filter(None, joined.groups()))


def end_name(name: str) -> EndName | None:
    """Which end of a link a name speaks of, if just one."""
    words = _words(name)
    hints = [word for word in words if word in _SOURCE_WORDS or word in _TARGET_WORDS]
    if len(hints) != 1:
        return None
    is_source = hints[0] in _SOURCE_WORDS or words[-1] == "by"  # as in "cited_by"
    return EndName(is_source, tuple(word for word in words if word not in (hints[0], "by")))


def named_pairs(header: Sequence[str]) -> list[tuple[str, str]]:
    """Each source and target whose names match, as "citing_paper" and "cited_paper" do."""
    ends = {name: end for name in header if (end := end_name(name))}
    sources = [name for name, end in ends.items() if end.is_source]
    targets = [name for name, end in ends.items() if not end.is_source]
    return [(source, target) for source in sources for target in targets if ends[source].about == ends[target].about]


def names_ends(header: Sequence[str]) -> bool:
    """Whether a header names a source and a target."""
    return bool(named_pairs(header))


def are_first_and_second(first: str, second: str) -> bool:
    """Whether two names differ only as "gene1" and "gene2" do, or "Node A" and "Node B"."""
    first_words = _words(first)
    second_words = _words(second)
    if len(first_words) < 2 or first_words[:-1] != second_words[:-1]:
        return False
    return (first_words[-1], second_words[-1]) in _FIRST_AND_SECOND


def says_weight(name: str) -> bool:
    """Whether a name is "weight" itself."""
    return _WEIGHT.fullmatch(name) is not None


def says_amount(name: str) -> bool:
    """Whether a name is one that weights often have, such as "count"."""
    return _AMOUNT.fullmatch(name) is not None


def says_identifier(name: str) -> bool:
    """Whether a name is like "id". A column with no name is called by its place, which counts too."""
    words = _words(name)
    return all(map(str.isdecimal, words)) or not _IDENTIFIER_WORDS.isdisjoint(words)


def says_time(name: str) -> bool:
    """Whether a name is like "time"."""
    return not _TIME_WORDS.isdisjoint(_words(name))
