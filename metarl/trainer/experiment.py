"""An experiment: everything that decides a seed's numbers, and what one seed of it costs."""

from dataclasses import dataclass
from functools import cached_property

from metarl.control import holds_arrays
from metarl.protocols import Footprint, Initialiser, Learner, Lesson, Population, Setup
from metarl.protocols.hooks import ControllerHooks, EnvHooks, InitialiserHooks
from metarl.store.rows import ROW
from metarl.tabular.population import TabularPopulation
from metarl.trainer.tasks import TaskFamily

SHARD_BYTES = 256 * 2**20  # for a population's state, and as much again for what it has recorded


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
    evaluate_every: int | None
    outside_initialiser: bool  # a user's is shown one seed at a time, so that it cannot mix them

    @property
    def population(self) -> type[Population]:
        return self.setup.learner.population

    @property
    def test_setup(self) -> Setup:
        return self.setup._replace(learner=self.test_learner, testing=True)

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

    @property
    def batched(self) -> bool:
        return any(lesson.batch for lesson in self.lessons)

    @cached_property
    def warmup_steps(self) -> int:
        return self.population.footprint(self.setup, 1).warmup_steps

    @cached_property
    def test_warmup_steps(self) -> int:
        return self.test_learner.population.footprint(self.test_setup, 1).warmup_steps

    @cached_property
    def test_steps(self) -> int:
        """The most steps that a member takes on a test task."""
        return self.steps or self.test_warmup_steps + self.episodes * self.setup.env.max_steps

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
    def test_footprint(self) -> Footprint:
        return self.test_learner.population.footprint(self.test_setup, self.test_steps)

    @cached_property
    def members_per_seed(self) -> int:
        return len(self.checkpoints) * self.tasks.test_count

    @cached_property
    def test_episodes(self) -> int:
        """Episodes on a test task. With `steps`, a guess that episodes last as long as they may."""
        if self.steps is None:
            return self.episodes
        return -((self.test_warmup_steps - self.steps) // self.setup.env.max_steps)

    @cached_property
    def meta_episodes(self) -> int:
        return sum(lesson.episodes for lesson in self.lessons)

    @cached_property
    def episodes_per_seed(self) -> int:
        return self.meta_episodes + self.members_per_seed * (self.test_episodes + self.trials)

    @cached_property
    def result_bytes(self) -> int:
        """One seed's rows and saved weights."""
        weights = len(self.checkpoints) * self.footprint.parameter_bytes
        weights += 2 * self.members_per_seed * self.test_footprint.parameter_bytes
        rows = self.episodes_per_seed - sum(each.episodes for each in self.lessons if each.batch)
        if self.steps:  # episodes may be short: allow for ten steps each
            rows = max(rows, self.members_per_seed * self.steps // 10)
        return rows * ROW.itemsize + weights

    @cached_property
    def most_members(self) -> int:
        """The largest population on test tasks. A run with more members takes them in turns."""
        return self._most(self.test_footprint)

    def _most(self, footprint: Footprint) -> int:
        parts = self.setup.learner, self.test_learner, self.setup.controller
        env, most = EnvHooks(self.setup.env), footprint.best_size
        if any(map(holds_arrays, parts)):
            return 1
        if env.alone:
            most = env.most_in_turn if issubclass(self.population, TabularPopulation) else 1
        return max(1, min(most, SHARD_BYTES // footprint.state_bytes))

    @property
    def most_meta_members(self) -> int:
        return 1 if self.outside_initialiser or self.batched else self._most(self.footprint)

    @cached_property
    def most_seeds(self) -> int:
        """How many seeds one `Training` should be given, so that memory stays bounded."""
        members = self._most(self.footprint) // (1 if self.lessons else self.members_per_seed)
        return 1 if self.batched else max(1, min(members, SHARD_BYTES // self.result_bytes))

    @cached_property
    def columns(self) -> list[str]:
        """The optional columns of episodes.csv that apply to this run."""
        return self._columns(self.evaluate)

    @property
    def meta_columns(self) -> list[str]:
        return self._columns(evaluated=False)

    def notices(self) -> list[str]:
        """What it draws, in words."""
        drawing = ["Meta-training"] * any(lesson.task for lesson in self.lessons)
        drawing += ["Testing"] * bool(self.tasks.test_draws)
        if words := self.tasks.describe_draws():
            return [f"{stage} draws {words}" for stage in drawing]
        return [
            f"{stage} meets one task again and again: this env has no other" for stage in drawing
        ]

    @property
    def idle_keys(self) -> list[str]:
        """Those that have no effect on this run."""
        setup, tasks = self.setup, self.tasks
        idle = [*EnvHooks(setup.env).idle_keys, *ControllerHooks(setup.controller).idle_keys]
        idle += InitialiserHooks(self.initialiser).idle_keys
        idle += ["env.test_tasks"] * bool(tasks.test_list or tasks.test_draws)
        idle += [f"env.nominal_task.{name}" for name in tasks.train_ranges] * bool(tasks.test_draws)
        if not self.initialiser:
            idle += [f"env.nominal_task.{name}" for name in tasks.test_values]
            idle += ["env.train_tasks"] * (not tasks.test_draws)
        return idle

    def _columns(self, evaluated: bool) -> list[str]:
        meaningful = {*self.setup.env.columns, "updates"}
        meaningful -= set() if evaluated else {"eval_return", "greedy_steps"}
        return [name for name in self.population.columns if name in meaningful]
