"""Characters as a reader sees them, and the scripts that are written with no spaces.

A grapheme, such as a flag or a Hangul syllable, may take several code points. The rules are those of Unicode Standard
Annex 29, "Unicode Text Segmentation".
"""

import regex

HAN_OR_HIRAGANA = regex.compile(r"[\p{Han}\p{Hiragana}]")
# The scripts that are written with no spaces between words.
UNSPACED_LETTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_GRAPHEME = regex.compile(r"\X")
# A text with none of these has a grapheme for each code point.
_JOINING = regex.compile(r"[^\p{GCB=Other}\p{GCB=LV}\p{GCB=LVT}\p{GCB=Control}]")


def may_join(text: str) -> bool:
    """Whether any grapheme of the text can have more than one code point."""
    return _JOINING.search(text) is not None


def graphemes(text: str) -> list[str]:
    """The text cut into graphemes."""
    pieces: list[str] = _GRAPHEME.findall(text)
    return pieces
