"""`Inference` on sequences in turn, with a transition matrix for each step."""

from collections.abc import Sequence

import numpy as np

from sepset.core.arrays import Floats, Ints
from sepset.core.jit.lanes import LANES
from sepset.engines.trellis.lanes.plans import varying_plan
from sepset.engines.trellis.lanes.workspace import borrow_buffer, give_buffer_back
from sepset.engines.trellis.protocol import Filtered
from sepset.engines.trellis.serial.inference import SerialInference
from sepset.engines.trellis.serial.schedule import MOST_TASKS, Schedule, steps_in_cache
from sepset.engines.trellis.serial.step_panels import Matrices, StepPanels, add_step_pairs
from sepset.engines.trellis.serial.transitions import WEIGHTS, padded, row_width
from sepset.engines.trellis.serial.workspace import Workspace
from sepset.engines.trellis.stretches import stretch_rows
from sepset.engines.trellis.trellis import Trellis

_KINDS = WEIGHTS + 1


class VaryingSerialInference(SerialInference):
    """For a few sequences whose matrices follow an index or a logit, or are given by step."""

    _no_pairs = np.zeros((0, 0, 0))

    def __init__(self, trellis: Trellis) -> None:
        super().__init__(trellis)
        self._plan = varying_plan(trellis, MOST_TASKS)
        self._of_task: dict[int, tuple[Floats, StepPanels]] = {}  # each with the buffer that it lies in
        self._held_rows = 1
        self._for_sums = True

    def filter(self) -> Filtered:
        log_filtered, log_normalisers = super().filter()
        return Filtered(log_filtered, log_normalisers + self._plan.shifts_by_step(self.batch))

    def _schedule(self, *, goes_back: bool) -> Schedule:
        """A stretch is no longer than the ring, so that the way back finds its matrices there."""
        schedule = super()._schedule(goes_back=goes_back)
        if not goes_back:
            self._held_rows = 1
            return schedule
        steps_in_ring = self._plan.most_held_rows * LANES
        longest = min(schedule.longest_stretch, max(steps_in_ring, steps_in_cache(self.batch.states)))
        self._held_rows = stretch_rows(min(longest, self.batch.steps)) + 1
        return schedule._replace(longest_stretch=longest)

    def _prepare(self, *, for_sums: bool) -> None:
        self._for_sums = for_sums

    def _matrices_of(self, task: int, first: int, stop: int) -> tuple[Matrices, float]:
        if task not in self._of_task:
            self._of_task[task] = self._new_panels()
        _, step_panels = self._of_task[task]
        step_panels.row_held.fill(-1)
        step_panels.ring.row_held.fill(-1)
        step_panels.ring.first_steps[:] = np.arange(first - LANES, first)
        step_panels.ring.last_steps.fill(stop - 1)
        return step_panels, 0.0

    def _new_panels(self) -> tuple[Floats, StepPanels]:
        states = self.batch.states
        panel_vectors = _KINDS * padded(states) * row_width(states)
        own_vectors = panel_vectors + LANES
        cells = (own_vectors + self._plan.scratch_vectors(self._held_rows)) * LANES
        buffer = borrow_buffer(cells)
        vectors = buffer[:cells].reshape(-1, LANES)
        vectors[:own_vectors] = 1.0
        step_panels = StepPanels(
            *self._plan.maker_and_ring(vectors[own_vectors:], steps_in_a_row=LANES),
            states=int(states),
            for_sums=self._for_sums,
            panels=vectors[:panel_vectors].reshape(_KINDS, LANES, -1, padded(states), LANES),
            cells=vectors[:panel_vectors].reshape(_KINDS, LANES, -1),
            row_held=np.empty(_KINDS, np.int64),
            entries=vectors[panel_vectors:own_vectors],
        )
        return buffer, step_panels

    def _end_task(self, task: int) -> None:
        if task in self._of_task:
            buffer, _ = self._of_task.pop(task)
            give_buffer_back(buffer)

    def _with_shifts(self, totals: Floats) -> Floats:
        return totals + self._plan.shifts_by_sequence(self.batch)

    def _zero_pair_sums(self, tasks: int) -> Sequence[Floats]:
        return self._plan.zero_pairs(tasks)

    def _add_pair_sums(self, matrices: Matrices, offsets: Ints, work: Workspace, gamma: Floats, pairs: Floats) -> None:
        assert isinstance(matrices, StepPanels)
        add_step_pairs(matrices, offsets, work, gamma, pairs)

    def _summed_pairs(self, by_task: Sequence[Floats]) -> Floats:
        return self._plan.summed_pairs(by_task)
