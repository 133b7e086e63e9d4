"""The hook by which models and results show themselves. It is the one import that points up the layers."""

from typing import ClassVar


class Shown:
    """Prints as its summary, and as tables in a notebook."""

    kind: ClassVar[str]  # names the package under `sepset.views` that shows it

    def __str__(self) -> str:
        from sepset.views.dispatch import summary

        return summary(self).text()

    def _repr_html_(self) -> str:
        from sepset.views.dispatch import summary

        return summary(self).html()
