"""The roles of a table's columns in a model of sequences, and the questions that must be settled before a fit."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.core.arrays import Array, Bools
from sepset.core.names import Name
from sepset.core.roles import cycles, subjects
from sepset.core.roles.columns import MOSTLY, Column, Content, Role, could_be_shuffled_steps, role_in_rows, steadiness
from sepset.core.roles.timeline import Timeline, is_month, is_year, joined_timeline
from sepset.core.times import numbers_as_dates

_FEWEST_RISING = 20  # rows, over which a measurement would not rise at every one
_NEARLY_ALWAYS = 0.95
_MOST_TIES = 0.5  # as a share of the rows, in times that could sort a sequence of events


class Disorder(NamedTuple):
    """Rows that do not follow their times."""

    step: int  # the first that goes back
    repeats: bool  # whether sorting would leave many rows at one time


class Survey:
    """A table's columns, judged together. Each is read only when it is needed, by `read`."""

    def __init__(self, names: Sequence[Name], read: Callable[[Name], Column]) -> None:
        self._names = list(names)
        self._read = read

    @cached_property
    def columns(self) -> dict[Name, Column]:
        """Each column, by its name."""
        return {name: self._read(name) for name in self._names}

    @cached_property
    def _own_roles(self) -> dict[Name, Role]:
        return {name: role_in_rows(column) for name, column in self.columns.items()}

    @cached_property
    def timelines(self) -> list[Timeline]:
        """Each way in which the rows are dated, in the order of the columns."""
        dating = [column for column in self.columns.values() if self._own_roles[column.name] is Role.TIME]
        joined = self._joined(dating) or self._joined(self._weaker_times())
        parts = {name for timeline in joined for name in timeline.names[1:]}
        return [timeline for timeline in joined if timeline.names[0] not in parts]

    def _joined(self, dating: Sequence[Column]) -> list[Timeline]:
        """The timelines that start from the `dating` columns, or from one that is times if finer parts follow it."""
        columns = list(self.columns.values())
        names = {column.name for column in dating}
        heads = [column for column in columns if column.name in names or self._may_head(column)]
        timelines = [joined_timeline(head, columns) for head in heads]
        return [timeline for timeline in timelines if len(timeline.names) > 1 or timeline.names[0] in names]

    def _may_head(self, column: Column) -> bool:
        """Whether a column is one year, or the months of a year that is not given."""
        return is_year(column) if self._own_roles[column.name] is Role.CONSTANT else is_month(column)

    def _weaker_times(self) -> list[Column]:
        """Where nothing else dates the rows: shuffled steps, steady stamps, or a first column that never turns."""
        data = [column for column in self.columns.values() if self._own_roles[column.name] is Role.DATA]
        if len(data) == 1:
            return []
        numeric = [column for column in data if column.content is Content.NUMBERS]
        shuffled = [column for column in numeric if could_be_shuffled_steps(column)]
        if shuffled:
            return shuffled
        for column in numeric:
            share = steadiness(column.filled)
            if share > _NEARLY_ALWAYS and numbers_as_dates(column.filled) is not None:
                return [column]
            if column is data[0] and share == 1 and len(column.distinct) == len(column.cells) >= _FEWEST_RISING:
                return [column]
        return []

    def timeline_of(self, name: Name) -> Timeline | None:
        """The timeline whose coarsest column has this name."""
        return next((timeline for timeline in self.timelines if timeline.names[0] == name), None)

    @cached_property
    def _times(self) -> Array | None:
        """What dates or counts the rows, to judge keys by. Several columns of times are joined."""
        if len(self.timelines) == 1:
            return self.timelines[0].times
        for timeline in self.timelines:
            if len(np.unique(timeline.times)) == len(timeline.times):
                return timeline.times
        return subjects.joint_codes([timeline.times for timeline in self.timelines]) if self.timelines else None

    def _key_candidates(self, names: Collection[Name]) -> list[Column]:
        dating = {name for timeline in self.timelines for name in timeline.names}
        return [
            self.columns[name] for name in names if name not in dating and subjects.could_be_key(self.columns[name])
        ]

    @cached_property
    def roles(self) -> dict[Name, Role]:
        """The role of each column."""
        roles = dict(self._own_roles)
        for timeline in self.timelines:
            roles |= dict.fromkeys(timeline.names, Role.TIME)
        data = [name for name, role in roles.items() if role is Role.DATA]
        if not self.timelines and len(data) > 1:
            counters = [name for name in data if cycles.counts_for_each_subject(self.columns[name])][:1]
            roles |= dict.fromkeys(counters, Role.COUNTER)
            data = [name for name in data if name not in counters]
        keys = [column.name for column in self._key_candidates(data) if subjects.labels_subjects(column, self._times)]
        if len(keys) < len(data):
            roles |= dict.fromkeys(keys, Role.KEY)
        return roles

    def key(self, among: Collection[Name], order: Name | None = None) -> list[Name]:
        """The column, or the few, `among` these that seem to tell sequences apart; none for one sequence."""
        times = self._times
        if order is not None and self.timeline_of(order) is None:
            times = self.columns[order].cells
        candidates = self._key_candidates(among)
        likely = subjects.likely_keys(candidates, times)
        if times is None:
            likely = likely or self._keys_by_counters(candidates)
        else:
            joint = subjects.joint_key([column for column in candidates if self._is_a_label(column, likely)], times)
            if len(joint) > 1:
                return [column.name for column in joint]
        return [column.name for column in likely[:1]]

    def label_of_first_rows(self, among: Collection[Name]) -> Name | None:
        """A column `among` these that would tell sequences apart, if its values were filled down."""
        return next((name for name in among if subjects.labels_first_rows(self.columns[name])), None)

    @staticmethod
    def _is_a_label(column: Column, likely: Sequence[Column]) -> bool:
        is_likely = any(column is other for other in likely)
        return is_likely or column.content is Content.NAMES or bool((np.diff(column.filled) == 0).mean() > MOSTLY)

    def _keys_by_counters(self, candidates: Sequence[Column]) -> list[Column]:
        """Those within whose values a counter never repeats, though it does in the table."""
        for name, role in self.roles.items():
            if role is Role.COUNTER:
                others = [column for column in candidates if column.name != name]
                return subjects.likely_keys(others, self.columns[name].cells)
        return []

    def orderings(self, among: Collection[Name], *, with_counters: bool) -> list[Timeline]:
        """The timelines `among` these columns. Without any, the counters that go back, or if asked for, all."""
        timelines = [timeline for timeline in self.timelines if timeline.names[0] in among]
        if timelines:
            return timelines
        for name in among:
            if self.roles[name] is not Role.COUNTER:
                continue
            column = self.columns[name]
            falls = (column.cells[1:] < column.cells[:-1]).all()
            if with_counters or falls or cycles.counts_for_each_subject(column):
                timelines.append(Timeline([name], column.cells))
        return timelines


def disorder(timeline: Timeline, sequence_of_step: Array, *, ties_are_kept: bool) -> Disorder | None:
    """Where steps go back in time within a sequence, if they do. Times that only go round, as hours do, never do."""
    is_known = np.isfinite(timeline.times)
    steps = np.flatnonzero(is_known)
    times = timeline.times[is_known]
    sequences = sequence_of_step[is_known]
    within: Bools = sequences[1:] == sequences[:-1]
    goes_back = within & (times[1:] < times[:-1])
    if not goes_back.any():
        return None
    in_order = times[np.lexsort([times, sequences])]
    ties = np.mean(within & (in_order[1:] == in_order[:-1]))
    rises = np.count_nonzero(within & (times[1:] > times[:-1]))
    mostly_rise = rises > MOSTLY * (rises + goes_back.sum())
    if mostly_rise and cycles.go_round(timeline.names[0], times):
        return None
    repeats = ties > (_MOST_TIES if ties_are_kept else 0) and rises > 0
    return Disorder(int(steps[np.argmax(goes_back) + 1]), bool(repeats))
