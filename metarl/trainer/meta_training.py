"""The first stage of a run: forming initialisations on training tasks."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from metarl.errors import UserError
from metarl.protocols import UNLIMITED, Lesson, Rows
from metarl.protocols.hooks import InitialiserHooks
from metarl.store.rows import SeedResult, blank_rows
from metarl.streams import key_of, seeded
from metarl.trainer.batches import Batches
from metarl.trainer.experiment import Experiment
from metarl.trainer.phase import Counters, Phase
from metarl.trainer.records import Label, Records


class MetaTraining:
    """For some seeds, as one population. With no lessons it is finished from the start."""

    def __init__(self, experiment: Experiment, seeds: Sequence[int]) -> None:
        self.experiment, self.seeds, self.steps_taken = experiment, seeds, 0
        self._initialiser = deepcopy(experiment.initialiser)
        self._lessons, self._records = deque(experiment.lessons), Records()
        self._phase: Phase | None = None
        self._episodes_begun = 0  # as they were planned
        self._episodes_on_task: dict[int | None, np.ndarray] = {}
        self._tasks_seen = InitialiserHooks(self._initialiser).tasks_seen
        self._initialisation = np.stack([self._starting_point(seed) for seed in seeds])
        self._initialisations = {self._tasks_seen: self._initialisation.copy()}
        if self._lessons:
            self._learners = experiment.population(
                experiment.setup, len(seeds), experiment.meta_steps
            )
            self._learners.restart(self._initialisation)
            self._counters = Counters.zeros(len(seeds))

    @property
    def finished(self) -> bool:
        return not self._lessons

    @property
    def episodes_done(self) -> float:
        """Of those planned, over all seeds."""
        episodes = self._lessons[0].episodes if self._phase else 0
        left = (1 - self._phase.fraction(episodes)) * episodes if self._phase else 0
        return len(self.seeds) * (self._episodes_begun - left)

    def advance(self) -> Rows:
        phase = self._phase = self._phase or self._begin(self._lessons[0])
        rows = blank_rows(0) if phase.finished else phase.play()
        self.steps_taken += int(rows["steps"].sum())
        if phase.finished:
            self._end(self._lessons.popleft(), phase)
        return rows

    def results(self) -> Iterator[SeedResult]:
        checkpoints, records = self.experiment.checkpoints, self._records
        episodes, updates = records.episodes(self.experiment.meta_columns), records.updates()
        for index, seed in enumerate(self.seeds):
            initial = np.stack([self._initialisations[k][index] for k in checkpoints])
            weights = {"tasks_seen": np.array(checkpoints), "initial": initial}
            yield SeedResult(seed, episodes.get(seed, {}), weights, updates.get(seed, {}))

    def _starting_point(self, seed: int) -> np.ndarray:
        experiment, key = self.experiment, key_of(seed, "weights")
        fresh = experiment.population.initial_parameters(experiment.setup, key)
        with self._seeded(key):
            return InitialiserHooks(self._initialiser).start(seed, fresh)

    def _seeded(self, key: int) -> AbstractContextManager[None]:
        return seeded(key) if self.experiment.outside_initialiser else nullcontext()

    def _begin(self, lesson: Lesson) -> Phase:
        draw, lessons = self.experiment.tasks.training_task, self._lessons
        labels = [
            Label(seed, "meta_train", lesson.task or 0, self._tasks_seen, draw(seed, lesson.task))
            for seed in self.seeds
        ]
        keys = np.array([key_of(seed, "meta_train", lesson.task) for seed in self.seeds], np.uint64)
        if lesson.restart:
            self._learners.restart(self._initialisation)
        before = self._episodes_on_task.get(lesson.task, np.zeros(len(keys), np.int64))
        self._episodes_on_task[lesson.task] = before + lesson.episodes
        self._episodes_begun += lesson.episodes
        state = self._learners, labels, keys, self._counters, self._records
        if lesson.batch:
            return self._begin_batches(lesson, state)
        final = len(lessons) == 1 or lessons[1].restart
        phase = Phase(*state, lesson.steps, before, final=final)
        phase.allow(UNLIMITED if lesson.fill else lesson.episodes)
        if lesson.warm_up:
            self.steps_taken += phase.warm_up(self.experiment.warmup_steps)
        return phase

    def _begin_batches(self, lesson: Lesson, state: tuple[Any, ...]) -> Phase:
        """The budget is that of all lessons, so a checkpoint owes nothing to those asked for."""
        assert self._initialiser is not None
        experiment, spent = self.experiment, int(self._counters.steps[0])
        marks = [0, *accumulate(each.steps or 0 for each in self._initialiser.lessons())]
        mark = marks[len(experiment.lessons) - len(self._lessons) + 1]
        draw = partial(experiment.tasks.training_batch, self.seeds[0])
        max_steps = experiment.setup.env.max_steps
        return Batches(draw, lesson, mark, max_steps, *state, marks[-1] - spent)

    def _end(self, lesson: Lesson, phase: Phase) -> None:
        assert self._initialiser is not None
        if lesson.fill:
            self._episodes_on_task[lesson.task] = phase.quota.next_episode - 1
        key = key_of(self.seeds[0], "lesson", len(self._lessons))
        # A diverged member's parameters are not finite.
        with np.errstate(all="ignore"), self._seeded(key):
            updated = self._initialiser.update(self._initialisation, self._learners, lesson)
        if np.shape(updated) != self._initialisation.shape:
            raise UserError(
                f"{type(self._initialiser).__name__}.update gave the shape {np.shape(updated)}, "
                f"not [members, parameters] = {self._initialisation.shape}"
            )
        phase.record_scalars(InitialiserHooks(self._initialiser).scalars())
        self._initialisation = np.array(updated, self._initialisation.dtype)
        self._initialisation[self._counters.diverged] = np.nan
        self._tasks_seen, self._phase = lesson.tasks_seen, None
        if lesson.tasks_seen in self.experiment.checkpoints:
            self._initialisations.setdefault(lesson.tasks_seen, self._initialisation.copy())
