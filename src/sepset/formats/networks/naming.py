"""Fitting a network's names to a format that cannot hold them all. Nothing is changed unless the user asks."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from sepset.core.errors import InputError
from sepset.core.names import Name, unused
from sepset.models.bayesnet.cpt import CPT
from sepset.models.bayesnet.model import BayesNet

# From a name and its position to the nearest name that the format can hold.
Rule = Callable[[Name, int], Name]


def identifier(name: Name, position: int) -> Name:
    """ASCII letters, digits and underscores, with a letter first."""
    text = re.sub(r"[^A-Za-z0-9_]", "_", str(name))
    return text if text[:1].isalpha() else f"x{text}"


def quotable(name: Name, position: int) -> Name:
    """Anything but quotes, backslashes, control characters and spaces at the ends."""
    return re.sub(r'["\\\x00-\x1f\ufffe\uffff]', "_", str(name)).strip() or "_"


def xml_text(name: Name, position: int) -> Name:
    return re.sub(r"[\x00-\x1f\ufffe\uffff]", "_", str(name)).strip() or "_"


def numbered(name: Name, position: int) -> Name:
    return position


def _fitted(given: Sequence[Name], rule: Rule) -> list[Name]:
    wanted = [rule(name, position) for position, name in enumerate(given)]
    taken = {str(new) for old, new in zip(given, wanted, strict=True) if str(old) == str(new)}
    found: list[Name] = []
    seen: set[str] = set()
    for old, new in zip(given, wanted, strict=True):
        if str(old) != str(new) or str(new) in seen:
            new = new if isinstance(new, int) else unused(new, taken)
        taken.add(str(new))
        seen.add(str(new))
        found.append(new)
    return found


def conform(model: Any, form: str, variables: Rule, states: Rule, rename: bool) -> tuple[Any, list[str]]:
    """The network with names that `form` can hold, and each change in words."""
    new_names = dict(zip(model.variables, _fitted(list(model.variables), variables), strict=True))
    changes = [f"the variable {old!r} becomes {new!r}" for old, new in new_names.items() if str(old) != str(new)]
    new_states = {name: _fitted(own, states) for name, own in model.variables.items()}
    for name, own in model.variables.items():
        pairs = zip(own, new_states[name], strict=True)
        changes += [f"the state {old!r} of {name!r} becomes {new!r}" for old, new in pairs if str(old) != str(new)]
    if not changes:
        return model, []
    if not rename:
        first = changes[0].rpartition(" becomes ")[0]
        more = f" and {len(changes) - 1:,} more" if len(changes) > 1 else ""
        raise InputError(
            f"{form} cannot hold the name of {first}{more}. Use another format, or allow new names with --rename"
        )
    if variables is numbered:  # Such a format writes no name at all.
        return model, changes
    cpts = [
        CPT(
            new_names[name],
            new_states[name],
            cpt.table,
            [new_names[parent] for parent in cpt.parents],
            label=cpt.label or (str(name) if new_names[name] != name else None),
        )
        for name, cpt in model.cpts.items()
    ]
    return BayesNet(cpts, name=model.name), changes
