"""The colours of states and classes, in plots and in drawings."""

import colorsys

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
_FIRST = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")


def colours(count: int) -> list[str]:
    """`count` colours. After the first eight, hues step round by the golden angle."""
    hues = (colorsys.hls_to_rgb(0.618 * n % 1, (0.35, 0.55, 0.7)[n % 3], 0.6) for n in range(count - len(_FIRST)))
    return [*_FIRST[:count], *("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in hues)]


def tint(colour: str, share: float = 0.3) -> str:
    """`share` of a colour, on white."""
    return "#" + bytes(round(255 - share * (255 - part)) for part in bytes.fromhex(colour[1:])).hex()
