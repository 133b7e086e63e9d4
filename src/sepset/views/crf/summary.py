"""A CRF, a tagger or a segmenter: how it was trained, and its strongest weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sepset.core.names import counted, listed
from sepset.core.report import FitReport
from sepset.models.crf.features import Attribute
from sepset.models.crf.functions import FunctionCRF
from sepset.models.crf.model import CRF
from sepset.models.tagging.generative import TextHMM
from sepset.models.tagging.labeller import Labeller
from sepset.views import report
from sepset.views.document import Block, Document, Heading, matrix_table, rows_table


def _spelt(attribute: Attribute) -> str:
    return ("=".join(map(str, attribute)) if isinstance(attribute, tuple) else str(attribute)).replace("\n", "<edge>")


def weights_of(model: Any) -> CRF | None:
    if isinstance(model, Labeller):
        return model.crf if model.model == "crf" else None
    return model.chain if model.kind == "graph-crf" else model if isinstance(model, CRF) else None


def facts(model: Any) -> dict[str, Any]:
    crf = weights_of(model)
    found = {"labels": model.labels, "report": model.report and vars(model.report)}
    return found | ({} if crf is None else {"transitions": crf.transitions, "strongest": crf.strongest()})


def summary(model: Any) -> Document:
    what = "Graph CRF" if model.kind == "graph-crf" else "Linear-chain CRF"
    what = f"{type(model).__name__} ({model.model.upper()})" if isinstance(model, Labeller) else what
    document = Document().add(
        Heading(f"{what} with {counted(len(model.labels), 'label')}"), f"Labels: {listed(model.labels)}."
    )
    if isinstance(model, FunctionCRF):
        return document.add(
            f"It has {len(model.state):,} state features and {len(model.transition):,} transition features."
        )
    document.extend(report.describe(model.report))
    if isinstance(model, Labeller) and isinstance(model._model, TextHMM):
        return document.add(
            f"It knows {counted(len(model._model.words), 'word')}, and has {len(model._model.tags):,} hidden states."
        )
    return document.extend(_weights(crf) if (crf := weights_of(model)) else ())


def _followed(fit: FitReport) -> Iterator[str]:
    yield f"The objective, with its penalties, is {fit.objective:.4f}."
    if fit.held_out:
        best = int(np.argmax(fit.held_out))
        yield f"Held-out log-likelihood {fit.held_out[-1]:.1f}; best {fit.held_out[best]:.1f}, at iteration {best}."


def _weights(crf: CRF) -> Iterator[Block | str]:
    yield from () if crf.report is None else _followed(crf.report)
    yield f"It has {counted(len(crf._weights.values), 'weight')} on {counted(len(crf.attributes), 'attribute')}."
    strongest = crf.strongest(4)
    spelt = [", ".join(f"{_spelt(attribute)} {weight:+.2f}" for attribute, weight in top) for top in strongest.values()]
    yield rows_table("Strongest weights", ["label", "attributes"], [list(map(str, strongest)), spelt], 60)
    if len(crf.labels) <= 9:
        yield matrix_table("Transition weights, from row to column", crf.labels, crf.labels, crf.transitions.round(2))
    else:
        sizes = np.nan_to_num(np.abs(crf.transitions), posinf=-1)
        i, j = np.unravel_index(np.argsort(-sizes, axis=None, kind="stable")[:12], sizes.shape)
        ends = [[str(crf.labels[k]) for k in each] for each in (i, j)]
        yield rows_table("Strongest transitions", ["from", "to", "weight"], [*ends, crf.transitions[i, j].round(2)])
    if len(crf._weights.moves):
        found = [
            (*map(str, pair), _spelt(a), w)
            for pair, top in crf.strongest_transitions(2).items()
            for a, w in top
            if a is not None
        ]
        yield rows_table(
            "Transitions that depend on the input",
            ["from", "to", "attribute", "weight"],
            list(zip(*found, strict=True)),
        )
