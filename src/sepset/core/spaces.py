"""The spaces that part words, and the no-break spaces that stand inside one, as in the French number "10 000"."""

import re

NO_BREAK_SPACES = "\u00a0\u2007\u202f"  # the usual one, the figure space and the narrow one
_UNBROKEN_RUN = re.compile(rf"[\S{NO_BREAK_SPACES}]+")


def split_at_spaces(text: str) -> list[str]:
    """`str.split`, except that a no-break space parts nothing."""
    if text.isascii():
        return text.split()
    return _UNBROKEN_RUN.findall(text)


def split_words(text: str) -> list[str]:
    """The words between spaces. A no-break space is kept inside a word, and dropped from its ends."""
    if text.isascii():
        return text.split()
    return list(filter(None, map(str.strip, _UNBROKEN_RUN.findall(text))))
