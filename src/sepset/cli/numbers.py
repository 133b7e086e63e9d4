"""A number as people type it in an option."""

from fractions import Fraction

from sepset.core.errors import InputError


def exact_number(text: str) -> Fraction:
    """A decimal or a fraction. Anything else raises `ValueError` or `ArithmeticError`."""
    numerator, slash, denominator = text.partition("/")
    # Through a double, so that an exponent of any length is quick to read.
    return Fraction(repr(float(numerator))) / Fraction(repr(float(denominator)) if slash else 1)


def number_in(text: str, option: str) -> float:
    """A decimal, a fraction or a percentage. It is divided exactly, so that 0.7% is the same as 0.007."""
    try:
        number = exact_number(text.removesuffix("%"))
        return float(number / 100 if text.endswith("%") else number)
    except (ValueError, ArithmeticError):
        raise InputError(f"{option} has {text!r} where a number should be") from None
