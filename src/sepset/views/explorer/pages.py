"""What the pages of the explorer share. Each kind of model names its page's class in `sepset.kinds`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from sepset.core.errors import InputError

if TYPE_CHECKING:
    from django.core.files.uploadedfile import UploadedFile
    from django.http import QueryDict

# The heights of a node's parts in pixels, as in page.css.
ROW = 20  # of each state
HEAD = 26  # of the title


class Page(Protocol):
    """A model, and how to show it. A page keeps no state of its own: all of that is in the form that it is sent."""

    template: str  # the name of a file in templates/

    def context(self, form: "QueryDict", upload: "UploadedFile | None") -> dict[str, Any]:
        """What the template shows, given the form's fields and any file that was chosen."""


def percent(share: float) -> str:
    """A share to a tenth of a percent. Only an exact 0 or 1 shows as 0.0% or 100.0%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{100 * share:.1f}%"


def whole(form: Mapping[str, Any], key: str, default: int, most: int) -> int:
    """A field of the form as a whole number, brought within 0 to `most`."""
    try:
        value = int(form.get(key, default))
    except ValueError:
        raise InputError(f"{key} must be a whole number") from None
    return min(max(value, 0), most)
