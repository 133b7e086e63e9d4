"""A classifier is drawn by how well it does."""

from typing import Any, NoReturn

from sepset.core.errors import InputError


def plot(classifier: Any, data: Any) -> NoReturn:
    raise InputError("a classifier has no plot; plot what `evaluate` gives, or one of its `models`")
