"""The forecasts of several sequences: the two ends of their table, and a picture of the first."""

from typing import Any

from sepset.core.names import counted
from sepset.models.forecasts import Forecasts
from sepset.views import dispatch, report
from sepset.views.document import MOST_COLUMNS, Document, rows_table


def facts(forecasts: Forecasts) -> dict[str, Any]:
    """The rows, as plain values for JSON."""
    return {"rows": forecasts.to_frame().to_dicts()}


def summary(forecasts: Forecasts) -> Document:
    """What they print as."""
    frame = forecasts.to_frame()
    shown = frame.get_columns()[:MOST_COLUMNS]
    title = f"Forecasts of {counted(len(forecasts.by_sequence), 'sequence')}"
    document = Document().add(rows_table(title, [column.name for column in shown], shown))
    if frame.width > len(shown):
        document.add(f"`to_frame()` has {counted(frame.width - len(shown), 'more column')}.")
    return document.extend(report.notes(forecasts.notes))


def plot(forecasts: Forecasts, data: object) -> Any:
    """The picture of the first sequence's forecast."""
    return dispatch.plot(forecasts.by_sequence[0], data)
