"""Finding a built-in kind of emission by its name. Only that kind's module is imported."""

import re
from functools import cache
from importlib import import_module

from sepset.core.errors import InputError
from sepset.core.names import choose
from sepset.distributions.base import Emission
from sepset.distributions.built_in import BuiltInEmission
from sepset.distributions.kinds import kind_modules


@cache
def kind_class(kind: str) -> type[BuiltInEmission]:
    """The class of a kind, by its exact name."""
    modules = kind_modules()
    module = import_module(modules[choose(kind, list(modules), "emission")])
    for member in vars(module).values():
        if isinstance(member, type) and issubclass(member, BuiltInEmission) and vars(member).get("kind") == kind:
            return member
    raise ImportError(f"{module.__name__} has no subclass of BuiltInEmission whose `kind` is {kind!r}")


def kind_of(emission: Emission) -> str | None:
    """The name of an emission's kind; None unless its class is exactly a built-in one."""
    kind = vars(type(emission)).get("kind")
    if isinstance(kind, str) and kind in kind_modules() and kind_class(kind) is type(emission):
        return kind
    return None


def kind_named(text: object) -> str:
    """A kind as a user may spell it, in its exact form: "Student t" is "student-t". An argument stays on it."""
    name, argument = split_argument(str(text))
    kind = _exact_name(re.sub("[ _]", "-", name.strip().lower()))
    if argument is None:
        return kind
    if kind_class(kind).argument_in_words is None:
        raise InputError(f"the emission {text!r} takes nothing after its name; write {kind!r}")
    return f"{kind}:{argument.strip()}"


def split_argument(text: str) -> tuple[str, str | None]:
    """The name of a kind, and what follows its colon, if it has one."""
    name, colon, argument = text.partition(":")
    return name, argument if colon else None


def _exact_name(spelling: str) -> str:
    kinds = list(kind_modules())
    if spelling not in kinds:  # Only now are other kinds imported, to ask for their spellings.
        for kind in kinds:
            if spelling in kind_class(kind).spellings:
                return kind
    return choose(spelling, kinds, "emission")
