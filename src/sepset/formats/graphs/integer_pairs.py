"""The usual large edge list, with two plain integers on each line, read several times faster than as a table.

The scan gives up on anything else, and the table reader then takes the file.
"""

import re
from itertools import pairwise

import numpy as np

from sepset.core.arrays import Array, Ints
from sepset.core.jit import kernel
from sepset.core.threads import parallel_map
from sepset.formats.graphs.headings import named_pairs

_LEAST_BYTES = 100_000  # A smaller file is not worth loading a kernel for.
_BYTES_PER_TASK = 1 << 20
_OPENING_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf)?(?:(?P<last>[#%][^\r\n]*)\r?\n|\r?\n)*")  # with any byte order mark
_PLAIN_HEADER = re.compile(rb"(?i)(source|src|from)[,;\t ](target|dst|to)\r?\n")
_FIRST_NUMBER = re.compile(rb"\d+(?P<separator>[,;\t ])")

_ZERO = ord("0")
_NINE = ord("9")
_LINE_FEED = ord("\n")
_CARRIAGE_RETURN = ord("\r")
_MOST_DIGITS = 18  # that are sure to fit 64 bits
_NOT_PLAIN = -1


def read_integer_pairs(data: bytes) -> Ints | None:
    """(2, links): the sources and the targets; None unless every line under the opening comments is two integers."""
    comments = _OPENING_COMMENTS.match(data)
    assert comments is not None
    if _puts_the_target_first(comments["last"] or b""):
        return None
    start = comments.end()
    header = _PLAIN_HEADER.match(data, start)
    if header is not None:
        start = header.end()
    first_number = _FIRST_NUMBER.match(data, start)
    if len(data) < _LEAST_BYTES or first_number is None:
        return None
    separator = first_number["separator"][0]

    chunks = _chunks_of_whole_lines(data, start)
    line_counts = parallel_map(_count_lines, chunks)
    pairs = np.empty((2, sum(line_counts)), np.int64)
    pairs_by_chunk = np.split(pairs, np.cumsum(line_counts)[:-1], axis=1)

    def scan(number: int) -> int:
        sources, targets = pairs_by_chunk[number]
        return _scan(chunks[number], separator, sources, targets)

    link_counts = parallel_map(scan, range(len(chunks)))
    if _NOT_PLAIN in link_counts:
        return None
    if link_counts == line_counts:
        return pairs
    # Some lines were empty, and left their places unfilled.
    return np.hstack([filled[:, :count] for filled, count in zip(pairs_by_chunk, link_counts, strict=True)])


def _puts_the_target_first(comment: bytes) -> bool:
    """Whether a comment is a header such as "# cited citing"."""
    words = re.split(r"[,;\s]+", comment.decode(errors="replace").strip("#% \t"))
    return len(words) == 2 and (words[1], words[0]) in named_pairs(words)


def _chunks_of_whole_lines(data: bytes, start: int) -> list[Array]:
    cuts = {start, len(data)}
    for position in range(start, len(data), _BYTES_PER_TASK):
        line_end = data.find(b"\n", position)
        if line_end >= 0:
            cuts.add(line_end + 1)
    all_bytes = np.frombuffer(data, np.uint8)
    return [all_bytes[first:stop] for first, stop in pairwise(sorted(cuts))]


def _count_lines(chunk: Array) -> int:
    count = int(np.count_nonzero(chunk == _LINE_FEED))
    if chunk[-1] != _LINE_FEED:
        count += 1
    return count


@kernel
def _scan(chunk: Array, separator: int, sources: Ints, targets: Ints) -> int:
    """Fill `sources` and `targets`, and return the number of links; or `_NOT_PLAIN`."""
    links = 0
    has_source = False  # whether this line has passed its separator
    digits = 0  # of the number that is being read
    number = 0
    for position in range(len(chunk) + 1):
        byte = chunk[position] if position < len(chunk) else _LINE_FEED
        if _ZERO <= byte <= _NINE:
            # With a leading zero, as in 007, it is a name and not a number.
            if digits == _MOST_DIGITS or (digits == 1 and number == 0):
                return _NOT_PLAIN
            number = 10 * number + byte - _ZERO
            digits += 1
        elif byte == _LINE_FEED or byte == _CARRIAGE_RETURN:  # noqa: SIM109
            if has_source and digits and links < len(targets):
                targets[links] = number
                links += 1
            elif has_source or digits:
                return _NOT_PLAIN
            has_source = False
            digits = 0
            number = 0
        elif not has_source and digits and links < len(sources) and byte == separator:
            sources[links] = number
            has_source = True
            digits = 0
            number = 0
        else:
            return _NOT_PLAIN
    return links
