"""The colours of states and classes, in plots and in drawings. Each is written as "#rrggbb"."""

import colorsys
from collections.abc import Iterable

# The palette of Okabe and Ito, "Color Universal Design", which readers with colour blindness can tell apart.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")

# Past the palette, hues step round the circle by the golden ratio, which keeps any number of them well spread.
_HUE_STEP = 0.618
_LIGHTNESSES = (0.35, 0.55, 0.7)  # taken in turn
_SATURATION = 0.6


def _hexadecimal(channels: Iterable[float]) -> str:
    """A colour, from its red, green and blue between 0 and 255."""
    return "#" + bytes(round(channel) for channel in channels).hex()


def colours(count: int) -> list[str]:
    """`count` colours that can be told apart."""
    chosen = list(_PALETTE[:count])
    for extra in range(count - len(_PALETTE)):
        hue = _HUE_STEP * extra % 1
        lightness = _LIGHTNESSES[extra % len(_LIGHTNESSES)]
        shares = colorsys.hls_to_rgb(hue, lightness, _SATURATION)
        chosen.append(_hexadecimal(255 * share for share in shares))
    return chosen


def tint(colour: str, share: float = 0.3) -> str:
    """`share` of a colour, on white."""
    channels = bytes.fromhex(colour.removeprefix("#"))
    return _hexadecimal(255 - share * (255 - channel) for channel in channels)
