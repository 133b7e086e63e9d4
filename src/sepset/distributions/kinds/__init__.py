"""The built-in kinds of emission, one in each module. A new module here is a new kind; no list needs to be told.

This file imports no kind, and not NumPy, so that the command's help can name them all at no cost.
"""

import pkgutil
from functools import cache


@cache
def kind_modules() -> dict[str, str]:
    """The full name of each kind's module, by the name of the kind, in alphabetical order."""
    modules = {module.name.replace("_", "-"): f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)}
    return dict(sorted(modules.items()))
