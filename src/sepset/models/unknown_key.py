"""The error of a result that is a mapping."""

from sepset.core.errors import InputError


class UnknownKey(InputError, KeyError):
    """A name that a result does not have. It is a `KeyError` too, so that `in` and `get` work."""

    __str__ = InputError.__str__  # That of a `KeyError` puts the message in quotes.
