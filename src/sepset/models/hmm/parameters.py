"""An HMM's numbers, and the free ones among them as one vector with no constraints."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

import numpy as np

from sepset.core.arrays import Bools, Floats, log_of
from sepset.distributions.base import Emission, Link
from sepset.models.hmm import stationary
from sepset.models.hmm.effects import TransitionEffects


class Parameters(NamedTuple):
    """With no names and no checks."""

    initial: Floats
    transitions: Floats
    emissions: Emission
    effects: TransitionEffects | None = None
    stationary: bool = False  # whether `initial` follows from the transitions

    @property
    def n_covariates(self) -> int:
        return max(self.emissions.n_covariates, max(self.effects.covariates) + 1 if self.effects else 0)

    def estimates(self) -> dict[str, tuple[Floats, Link]]:
        found: dict[str, tuple[Floats, Link]] = {} if self.stationary else {"initial": (self.initial, "simplex")}
        found["transitions"] = self.transitions, "simplex"
        if self.effects:
            found["effects"] = self.effects.slopes, "real"
        return found | self.emissions.estimates()

    def replaced(self, values: Mapping[str, Floats]) -> Self:
        rest, effects = dict(values), self.effects
        initial, transitions = rest.pop("initial", self.initial), rest.pop("transitions", self.transitions)
        if effects and "effects" in rest:
            effects = TransitionEffects(rest.pop("effects"), effects.centre, effects.covariates)
        return self._replace(
            initial=stationary.law(transitions) if self.stationary else initial,
            transitions=transitions,
            emissions=self.emissions.replaced(rest) if rest else self.emissions,
            effects=effects,
        )


class Chart:
    """Working parameters near `centre`: logs of positive numbers, log odds of probabilities, and in a simplex, logs
    of ratios to its largest entry. What is frozen, or exactly on a boundary, is not among them."""

    def __init__(self, centre: Parameters, frozen: Collection[str] = ()) -> None:
        self.centre = centre
        self.parts = {name: part for name, part in centre.estimates().items() if not is_frozen(name, frozen)}
        self.free = {name: self._free(name, *part) for name, part in self.parts.items()}
        self.size = sum(int(each.sum()) for each in self.free.values())

    def _free(self, name: str, values: Floats, link: Link) -> Bools:
        if name == "effects":
            allowed = self.centre.transitions > 0
            against = np.where(allowed.diagonal(), np.arange(len(allowed)), allowed.argmax(axis=1))
            return np.broadcast_to((allowed & (np.arange(len(allowed)) != against[:, None]))[:, :, None], values.shape)
        if link == "simplex":
            return np.asarray((values > 0) & (np.arange(values.shape[-1]) != values.argmax(axis=-1, keepdims=True)))
        if link == "covariance":
            return np.broadcast_to(np.tri(values.shape[-1], dtype=bool), values.shape)
        inside = (values > 0) & ((values < 1) | (link == "positive"))
        return np.asarray(inside if link in ("positive", "probability") else np.ones(values.shape, bool))

    def _working(self, values: Floats, name: str) -> Floats:
        own, link = self.parts[name]
        if link == "simplex":
            return log_of(values) - log_of(np.take_along_axis(values, own.argmax(axis=-1, keepdims=True), -1))
        if link == "angle":
            return np.asarray(own + (values - own + np.pi) % (2 * np.pi) - np.pi)
        return (
            log_of(values)
            if link == "positive"
            else log_of(values) - log_of(1 - values)
            if link == "probability"
            else values
        )

    def logged(self) -> Bools:
        """Which working parameters are logs or log odds."""
        logs = ("positive", "probability", "simplex")
        return np.concatenate(
            [np.zeros(0, bool), *(np.full(free.sum(), self.parts[name][1] in logs) for name, free in self.free.items())]
        )

    def pack(self, parameters: Parameters) -> Floats:
        found = parameters.estimates()
        with np.errstate(invalid="ignore"):
            return np.concatenate(
                [
                    np.zeros(0),
                    *(np.asarray(self._working(found[name][0], name))[free] for name, free in self.free.items()),
                ]
            )

    def natural(self, working: Floats) -> dict[str, Floats]:
        found = {}
        for name, (own, link) in self.parts.items():
            values, count = np.array(self._working(own, name)), int(self.free[name].sum())
            values[self.free[name]], working = working[:count], working[count:]
            if link == "simplex":
                values = np.exp(values - np.logaddexp.reduce(values, axis=-1, keepdims=True))
            elif link == "covariance":
                values = np.tril(values) + np.tril(values, -1).swapaxes(-1, -2)
            elif link in ("positive", "probability"):
                values = np.exp(np.minimum(values, 700) if link == "positive" else -np.logaddexp(0, -values))
            found[name] = np.asarray(values)
        return found

    def unpack(self, working: Floats) -> Parameters:
        """Raises `InputError` where that is no model, as with a covariance that is not positive definite."""
        return self.centre.replaced(self.natural(working))


def is_frozen(name: str, frozen: Collection[str]) -> bool:
    if name in ("initial", "transitions", "effects"):
        return name.replace("effects", "transitions") in frozen
    own = name.rpartition(".")[2]
    return any(
        each in frozen for each in ("emissions", own, *(("variances", "covariances") if "variances" in own else ()))
    )
