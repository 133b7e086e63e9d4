"""A model file named on the command line, and the check that its model can do what a verb or an option asks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from sepset import kinds
from sepset.core.errors import InputError
from sepset.kinds import Ability, Kind

_Choice = TypeVar("_Choice")


@dataclass(frozen=True)
class ModelFile:
    """A loaded model, with its entry in `sepset.kinds` and the path that messages call it by.

    The `purpose` in each method is the verb or the option that is asking.
    """

    path: str
    model: Any
    kind: Kind

    @classmethod
    def load(cls, path: str, *, orientation: str | None = None, encoding: str | None = None) -> Self:
        """Load a model of any kind, as `sepset.load` does."""
        from sepset.formats import models

        model = models.load(path, orientation=orientation, encoding=encoding)
        return cls(path, model, kinds.of(model))

    def holding(self, model: object) -> Self:
        """With a model that was derived from the file's, and may be of another kind."""
        return type(self)(self.path, model, kinds.of(model))

    def in_order(self, decisions: list[str]) -> Self:
        """With a diagram's decisions in the order that --order lists them in, if it was given."""
        if not decisions:
            return self
        self.require("--order", Ability.DECIDES)
        return self.holding(self.model.with_order(decisions))

    @property
    def is_in_continuous_time(self) -> bool:
        """Whether the model has rates in place of steps, be its states seen or hidden."""
        if self.kind.can(Ability.HIDDEN_STATES):
            return self.model.rates is not None
        return self.kind.can(Ability.OBSERVED_IN_TIME)

    def require(self, purpose: str, *abilities: Ability) -> None:
        """Refuse a model that has none of these abilities."""
        self.require_kind(purpose, kinds.able_to(*abilities))

    def require_kind(self, purpose: str, suitable: Iterable[Kind]) -> None:
        """Refuse a model that is of none of these kinds."""
        suitable = list(suitable)
        names = [kind.name for kind in suitable]
        if self.kind.name not in names:
            advice = f". {self.kind.instead_of[purpose]}" if purpose in self.kind.instead_of else ""
            if self.kind.can(Ability.REPEATS_A_SLICE) and any(
                kind.can(Ability.PROBABILITY_TABLES) for kind in suitable
            ):
                advice = ". `sepset convert --steps N` unrolls it into a Bayesian network"
            raise InputError(
                f"{self.path} holds a model of kind {self.kind.name}, and {purpose} is for these kinds: "
                f"{', '.join(names)}{advice}"
            )

    def choose(self, purpose: str, choices: Mapping[Ability, _Choice]) -> _Choice:
        """The first of `choices` whose ability the model has. A model with none of them is refused."""
        self.require(purpose, *choices)
        return next(choice for ability, choice in choices.items() if self.kind.can(ability))


def model_of_kind(path: str, purpose: str, *kind_names: str) -> Any:
    """The model in a file, for a command that belongs to certain kinds, as `fit hmm --start` does."""
    loaded = ModelFile.load(path)
    loaded.require_kind(purpose, map(kinds.named, kind_names))
    return loaded.model
