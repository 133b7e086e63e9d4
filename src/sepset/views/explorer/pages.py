"""What the three kinds of page share."""

from typing import Any, Protocol

from sepset.core.errors import InputError
from sepset.core.names import printable

ROW, HEAD = 20, 26  # pixels, as in the style sheet


class Page(Protocol):
    template: str

    def context(self, form: Any, upload: Any) -> dict[str, Any]:
        """What the template shows, given the form's fields. The page keeps no state of its own."""


def shown(name: object) -> str:
    return printable(name)


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else ">99.9%" if 0.9995 <= share < 1 else f"{100 * share:.1f}%"


def whole(form: Any, key: str, default: int, most: int) -> int:
    """A field as a number from 0 to `most`."""
    try:
        return min(max(int(form.get(key, default)), 0), most)
    except ValueError:
        raise InputError(f"{key} must be a whole number") from None
