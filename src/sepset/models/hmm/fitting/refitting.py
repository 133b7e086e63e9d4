"""A fit from a model that is given: one run of Baum-Welch, in which the states keep their order."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from sepset.core import checks, names
from sepset.core.allowance import compiling
from sepset.core.errors import InputError
from sepset.core.names import Name
from sepset.core.report import FitReport
from sepset.core.shards import ShardedSequences
from sepset.distributions.base import Sharing
from sepset.distributions.sharing import equalised
from sepset.learning.em import EM
from sepset.learning.journal import journalled
from sepset.models.hmm.baum_welch import BaumWelch
from sepset.models.hmm.dataset import DataSet
from sepset.models.hmm.fitting.finishing import for_new_data, with_room, without_residue
from sepset.models.hmm.fitting.report import report_on
from sepset.models.hmm.fitting.survey import digest
from sepset.models.hmm.parameters import Parameters


def refit(
    start: Parameters,
    states: tuple[Name, ...],
    data: ShardedSequences,
    em: EM,
    frozen: frozenset[str],
    sharing: Sharing,
    smoothing: float,
    unknown: str,
    device: str,
) -> tuple[Parameters, FitReport]:
    """Where EM ends, and the report on it. The last three are a user's options, not yet checked."""
    if not data.lengths.any():
        raise InputError("there is no data to learn from")
    start = start._replace(emissions=equalised(start.emissions, sharing))
    encoded = DataSet.encode(data, start, states, device, names.skips_unknown(unknown))
    settings = encoded.fit_settings(checks.non_negative(smoothing, "smoothing"), frozen)
    problem = BaumWelch(encoded, replace(settings, shared=sharing))

    journal = journalled(em.journal, partial(digest, data), start.estimates(), sorted(frozen), sharing, smoothing, em)
    is_one_step = em.stopping.max_iter <= 1  # as in a worked example
    with journal, nullcontext() if is_one_step else compiling():
        run = with_room(em.run(problem, start), problem, em, "longer stays")
    run = without_residue(run, problem)
    report = report_on(run, problem, start, states, data.source)
    if not run.converged or "durations" in frozen:
        return run.parameters, report
    parameters = for_new_data(run, start, encoded).parameters
    if parameters is not run.parameters:
        report = replace(report, log_likelihood=encoded.log_likelihood(parameters))
    return parameters, report
