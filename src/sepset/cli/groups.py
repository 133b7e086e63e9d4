"""Groups of options.

Typer makes an option of each parameter of a command. Options that several verbs share are declared once, as the fields
of a dataclass such as `options.Columns`, and a command takes the whole group as one parameter.
"""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from inspect import Parameter

from sepset.core import interrupts


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer must see it: with each parameter that is a dataclass spelt out as that class's fields.

    While the command runs, Ctrl-C ends the process outright, as compiled code would not heed an exception.
    """
    groups: dict[str, type] = {}
    spelt_out: list[Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        group = parameter.annotation
        if isinstance(group, type) and is_dataclass(group):
            groups[name] = group
            spelt_out += inspect.signature(group).parameters.values()
        else:
            spelt_out.append(parameter)

    def call(**arguments: object) -> None:
        gathered = {}
        for name, group in groups.items():
            members = {member.name: arguments.pop(member.name) for member in fields(group)}
            gathered[name] = group(**members)
        with interrupts.fatal():
            command(**arguments, **gathered)

    # All are keywords, so that one with no default may follow one that has a default.
    keywords = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in spelt_out]
    vars(call)["__signature__"] = inspect.Signature(keywords)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in spelt_out}
    call.__doc__ = command.__doc__
    return call
