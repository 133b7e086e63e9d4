"""What a fit says about itself: its progress while it runs, and its report when it ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sepset.core.errors import InputError
from sepset.core.frames import make_frame


@dataclass(frozen=True)
class Progress:
    """What a fit tells its callback after each iteration."""

    stage: str  # such as "start 3 of 10"
    iteration: int
    objective: float
    held_out: float | None = None  # the log-likelihood of a held-out set, if one is followed


Callback: TypeAlias = Callable[[Progress], object] | None


@dataclass(frozen=True)
class FitReport:
    """How a model was learned. Reaching the iteration cap is not convergence."""

    log_likelihood: float  # of the training data, under the model that was returned
    objective: float  # for EM, the log-likelihood plus any log prior; for a CRF, the penalties less the log-likelihood
    history: tuple[float, ...] = field(repr=False)  # the objective at the start and after each iteration
    iterations: int
    converged: bool
    reason: str  # why the fit stopped
    steps: float  # the steps or rows in the training data; a step counts as often as its sequence's weight
    notes: tuple[str, ...] = ()  # whatever else a user should know, such as a state that was never used
    held_out: tuple[float, ...] = field(default=(), repr=False)  # a held-out set's log-likelihood, beside `history`
    # The peak that the fit reached, which AIC, BIC and published figures use. By default, `log_likelihood`.
    maximum_log_likelihood: float = math.nan
    parameters: int | None = None  # how many the fit left free; None where AIC and BIC do not apply

    def __post_init__(self) -> None:
        if math.isnan(self.maximum_log_likelihood):
            object.__setattr__(self, "maximum_log_likelihood", self.log_likelihood)

    @property
    def aic(self) -> float:
        """2 x the parameters - 2 x the log-likelihood. Of two models of the same data, the lower wins."""
        return self._criterion(2)

    @property
    def bic(self) -> float:
        """log(steps) x the parameters - 2 x the log-likelihood. Of two models of the same data, the lower wins."""
        return self._criterion(math.log(max(self.steps, 1)))

    def _criterion(self, cost_of_a_parameter: float) -> float:
        if self.parameters is None:
            raise InputError(
                "this report has no count of free parameters, and so no AIC or BIC; "
                "compare the models by their log-likelihood on held-out data"
            )
        return cost_of_a_parameter * self.parameters - 2 * self.maximum_log_likelihood

    def __str__(self) -> str:
        verdict = "converged" if self.converged else "NOT converged"
        lines = [f"log-likelihood {self.log_likelihood:.4f}; {verdict}: {self.reason}", *self.notes]
        if self.parameters is not None:
            lines.append(f"AIC {self.aic:.2f} and BIC {self.bic:.2f}; free parameters: {self.parameters:,}")
        return "\n".join(lines)

    def to_frame(self, kind: str = "polars") -> Any:
        """The history, as a "polars", "pandas" or "pyarrow" frame."""
        columns = {"iteration": list(range(len(self.history))), "objective": list(self.history)}
        if self.held_out:
            columns["held_out"] = list(self.held_out)
        return make_frame(columns, kind)
