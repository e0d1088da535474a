"""An experiment: everything that decides a seed's numbers, and what one seed of it costs."""

from dataclasses import dataclass
from functools import cached_property

from metarl.protocols import Footprint, Initialiser, Learner, Lesson, Population, Setup
from metarl.store.rows import ROW
from metarl.trainer.tasks import TaskFamily

PART_BYTES = 256 * 2**20  # for a population's state, and as much again for what it has recorded


@dataclass(frozen=True)
class Experiment:
    setup: Setup
    test_learner: Learner  # takes the place of the setup's on the test tasks
    tasks: TaskFamily
    initialiser: Initialiser | None
    checkpoints: tuple[int, ...]  # the values of k whose initialisation is tested, ascending
    episodes: int
    steps: int | None
    evaluate: bool
    trials: int

    @property
    def population(self) -> type[Population]:
        return (self.setup.augmentation or self.setup.learner).population

    @cached_property
    def lessons(self) -> list[Lesson]:
        """Meta-training, as far as the last checkpoint."""
        lessons: list[Lesson] = []
        if self.initialiser and self.checkpoints[-1]:
            for lesson in self.initialiser.lessons():
                lessons.append(lesson)
                if lesson.tasks_seen == self.checkpoints[-1]:
                    break
        return lessons

    @cached_property
    def warmup_steps(self) -> int:
        return self.population.footprint(self.setup, 1).warmup_steps

    @cached_property
    def test_steps(self) -> int:
        """The most steps that a member takes on a test task."""
        return self.steps or self.warmup_steps + self.episodes * self.setup.env.max_steps

    @cached_property
    def meta_steps(self) -> int:
        """The most steps that a member takes between two restarts in meta-training."""
        longest = current = 0
        for lesson in self.lessons:
            steps = lesson.steps or lesson.episodes * self.setup.env.max_steps
            current = (
                (0 if lesson.restart else current) + lesson.warm_up * self.warmup_steps + steps
            )
            longest = max(longest, current)
        return longest

    @cached_property
    def footprint(self) -> Footprint:
        return self.population.footprint(self.setup, max(self.test_steps, self.meta_steps))

    @cached_property
    def members_per_seed(self) -> int:
        return len(self.checkpoints) * len(self.tasks.test_tasks())

    @cached_property
    def test_episodes(self) -> int:
        """Episodes on a test task. With `steps`, a guess that episodes last as long as they may."""
        if self.steps is None:
            return self.episodes
        return -((self.warmup_steps - self.steps) // self.setup.env.max_steps)

    @cached_property
    def episodes_per_seed(self) -> int:
        meta_training = sum(lesson.episodes for lesson in self.lessons)
        return meta_training + self.members_per_seed * (self.test_episodes + self.trials)

    @cached_property
    def result_bytes(self) -> int:
        """One seed's rows and saved weights."""
        weights = len(self.checkpoints) + 2 * self.members_per_seed
        rows = self.episodes_per_seed
        if self.steps:  # episodes may be short: allow for ten steps each
            rows = max(rows, self.members_per_seed * self.steps // 10)
        return rows * ROW.itemsize + weights * self.footprint.parameter_bytes

    @cached_property
    def most_members(self) -> int:
        """The largest population. A run with more members takes them in turns."""
        return max(1, min(self.footprint.best_size, PART_BYTES // self.footprint.state_bytes))

    @cached_property
    def most_seeds(self) -> int:
        """How many seeds one `Training` should be given, so that memory stays bounded."""
        members = self.most_members // (1 if self.lessons else self.members_per_seed)
        return max(1, min(members, PART_BYTES // self.result_bytes))

    @cached_property
    def columns(self) -> list[str]:
        """The optional columns of episodes.csv that apply to this run."""
        meaningful = {*self.setup.env.columns, "updates"}
        if not self.evaluate:
            meaningful -= {"eval_return", "greedy_steps"}
        return [name for name in self.population.columns if name in meaningful]
