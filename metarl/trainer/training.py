"""The trainer core: form an initialisation, learn each test task from it, evaluate frozen.

It advances one episode at a time and can be pickled between any two, which is all that progress
bars and checkpoints need. It is the same for tabular and deep learners.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np

from metarl.errors import UserError
from metarl.protocols import Lesson, Parameters, Rows
from metarl.store.rows import SeedResult, blank_rows
from metarl.streams import Keys, key_of
from metarl.trainer.experiment import Experiment
from metarl.trainer.phase import Counters, Phase
from metarl.trainer.records import Label, Records


class Training:
    """An experiment under way for some seeds."""

    def __init__(self, experiment: Experiment, seeds: Sequence[int]) -> None:
        self.experiment, self.seeds = experiment, list(seeds)
        self.steps_taken = 0
        self._records = Records()
        self._stint: Phase | None = None
        self._episodes_done = 0

        self._initialiser = deepcopy(experiment.initialiser)
        self._lessons = deque(experiment.lessons)
        self._episodes_on_task: Counter[int | None] = Counter()
        self._tasks_seen = getattr(self._initialiser, "tasks_seen", 0)
        self._initialisation = np.stack([self._starting_point(seed) for seed in seeds])
        self._initialisations = {self._tasks_seen: self._initialisation.copy()}
        if self._lessons:
            self._learners = experiment.population(
                experiment.setup, len(seeds), experiment.meta_steps
            )
            self._learners.restart(self._initialisation)
            self._tally = Counters(len(seeds))

        tasks = experiment.tasks.test_tasks()
        self._waiting = deque(
            Label(seed, "learn", tasks_seen, task)
            for seed in seeds
            for tasks_seen in experiment.checkpoints
            for task in tasks
        )
        self._saved: dict[str, list[Parameters]] = defaultdict(list)

    @property
    def finished(self) -> bool:
        return not (self._stint or self._lessons or self._waiting)

    @property
    def meta_training(self) -> bool:
        return bool(self._lessons)

    @property
    def fraction(self) -> float:
        """How much of the work is done, from 0 to 1."""
        under_way = self._stint.fraction * self._planned_episodes(self._stint) if self._stint else 0
        total = len(self.seeds) * self.experiment.episodes_per_seed
        return (self._episodes_done + under_way) / total

    def advance(self) -> Rows:
        """Play one episode with the current population, and return its rows."""
        stint = self._stint = self._stint or self._begin()
        self.phase = stint.labels[0].phase
        learning = self.phase == "learn"
        if learning and stint.episode + 1 == self.experiment.tasks.change_episode:
            self._change_tasks(stint)
        warm_up_alone = self.phase == "meta_train" and not self._lessons[0].episodes
        rows = blank_rows(0) if warm_up_alone else stint.play(learning and self.experiment.evaluate)
        self.steps_taken += int(rows["steps"].sum())
        if stint.finished:
            self._episodes_done += self._planned_episodes(stint)
            self._stint = self._end(stint)
        return rows

    def results(self) -> Iterator[SeedResult]:
        """Each seed's table and weights, once finished."""
        checkpoints = self.experiment.checkpoints
        shape = (len(self.seeds), len(checkpoints), -1, self._initialisation.shape[1])
        saved = {name: np.concatenate(parts).reshape(shape) for name, parts in self._saved.items()}
        for seed, table in self._records.tables(self.experiment.columns):
            index = self.seeds.index(seed)
            weights = {
                "tasks_seen": np.array(checkpoints),
                "initial": np.stack([self._initialisations[k][index] for k in checkpoints]),
                **{name: array[index] for name, array in saved.items()},
            }
            yield SeedResult(seed, table, weights, {})

    def _starting_point(self, seed: int) -> np.ndarray:
        experiment = self.experiment
        fresh = experiment.population.initial_parameters(experiment.setup, key_of(seed, "weights"))
        start = getattr(self._initialiser, "start", None)
        return start(seed, fresh) if start else fresh

    def _begin(self) -> Phase:
        return self._begin_lesson(self._lessons[0]) if self._lessons else self._begin_learning()

    def _end(self, stint: Phase) -> Phase | None:
        if self.phase == "meta_train":
            self._end_lesson(self._lessons.popleft())
        elif self.phase == "learn":
            change = self.experiment.tasks.change_episode
            if change and stint.episode < change:
                self._saved["before_change"].append(stint.population.parameters)
            self._saved["final"].append(stint.population.parameters)
            if self.experiment.trials:
                return self._begin_trials(stint)
        return None

    def _begin_lesson(self, lesson: Lesson) -> Phase:
        draw = self.experiment.tasks.training_task
        labels = [
            Label(seed, "meta_train", self._tasks_seen, draw(seed, lesson.task))
            for seed in self.seeds
        ]
        keys = np.array([key_of(seed, "meta_train", lesson.task) for seed in self.seeds], np.uint64)
        if lesson.restart:
            self._learners.restart(self._initialisation)
        before = self._episodes_on_task[lesson.task]
        self._episodes_on_task[lesson.task] += lesson.episodes
        learners, tally, records = self._learners, self._tally, self._records
        stint = Phase(learners, labels, keys, tally, records, lesson.episodes, lesson.steps, before)
        if lesson.warm_up:
            self.steps_taken += stint.warm_up(self.experiment.warmup_steps)
        return stint

    def _end_lesson(self, lesson: Lesson) -> None:
        assert self._initialiser is not None
        with np.errstate(all="ignore"):  # a diverged member's parameters are not finite
            updated = self._initialiser.update(self._initialisation, self._learners, lesson)
        if np.shape(updated) != self._initialisation.shape:
            raise UserError(
                f"{type(self._initialiser).__name__}.update gave the shape {np.shape(updated)}, "
                f"not [members, parameters] = {self._initialisation.shape}"
            )
        self._initialisation = np.array(updated, self._initialisation.dtype)
        self._initialisation[self._tally.diverged] = np.nan
        self._tasks_seen = lesson.tasks_seen
        if lesson.tasks_seen in self.experiment.checkpoints:
            self._initialisations.setdefault(lesson.tasks_seen, self._initialisation.copy())
        if not self._lessons:
            del self._learners  # frees their replay

    def _begin_learning(self) -> Phase:
        experiment = self.experiment
        size = min(len(self._waiting), experiment.most_members)
        labels = [self._waiting.popleft() for _ in range(size)]
        setup = experiment.setup._replace(learner=experiment.test_learner)
        population = experiment.population(setup, size, experiment.test_steps)
        starts = [self._initialisations[k][self.seeds.index(seed)] for seed, _, k, _ in labels]
        population.restart(np.stack(starts))
        episodes = None if experiment.steps else experiment.episodes
        steps = experiment.steps and experiment.steps - experiment.warmup_steps
        stint = Phase(
            population, labels, _keys(labels), Counters(size), self._records, episodes, steps
        )
        if "updates" in population.columns:
            stint.record_start(experiment.evaluate)
        self.steps_taken += stint.warm_up(experiment.warmup_steps)
        return stint

    def _change_tasks(self, stint: Phase) -> None:
        self._saved["before_change"].append(stint.population.parameters)
        changed = self.experiment.tasks.changed
        stint.relabel([label._replace(task=changed(label.task)) for label in stint.labels], True)

    def _begin_trials(self, learned: Phase) -> Phase:
        labels = [label._replace(phase="evaluate") for label in learned.labels]
        population, tally, trials = learned.population, learned.tally, self.experiment.trials
        return Phase(population, labels, _keys(labels), tally, self._records, trials)

    def _planned_episodes(self, stint: Phase) -> int:
        episodes = {
            "meta_train": self._lessons[0].episodes if self._lessons else 0,
            "learn": self.experiment.test_episodes,
            "evaluate": self.experiment.trials,
        }
        return len(stint.labels) * episodes[stint.labels[0].phase]


def _keys(labels: Sequence[Label]) -> Keys:
    """Keyed by the task's values and not by k, so that all methods meet the same starts."""
    keys = [key_of(label.seed, label.phase, sorted(label.task.items())) for label in labels]
    return np.array(keys, np.uint64)
