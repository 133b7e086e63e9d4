"""The hook by which models and results show themselves. It is the one import that points up the layers."""

from typing import ClassVar


class Shown:
    """A model or a result that prints as its summary, and shows as tables in a notebook."""

    kind: ClassVar[str]  # the name of the entry in `sepset.kinds` that says how it is shown

    def __str__(self) -> str:
        from sepset.views.dispatch import summary

        return summary(self).text()

    def _repr_html_(self) -> str:
        from sepset.views.dispatch import summary

        return summary(self).html()
