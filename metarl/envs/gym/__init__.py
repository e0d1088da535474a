"""Any registered Gymnasium env, as a family of tasks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

from annotated_types import Interval

from metarl.envs.gym.inspection import code_of, task_parameters, versions_of
from metarl.envs.gym.pool import EnvPool
from metarl.envs.gym.slots import Slots
from metarl.envs.gym.world import GymWorld, open_world
from metarl.errors import UserError
from metarl.protocols import Task
from metarl.ranges import Count


class GymEnv:
    """A task sets constructor arguments and attributes. `conf/env/gym.yaml` explains the keys."""

    step_seconds = 1e-5  # a rough guess, to tell whether starting workers would pay

    def __init__(
        self,
        id: str | None,
        arguments: dict[str, Any],
        max_steps: Count | None,
        step_cap: Count,
        evaluation_starts: Annotated[int, Interval(ge=1, le=1000)],
        success: str | None,
    ) -> None:
        if id is None:
            raise UserError("env=gym needs env.id, such as env.id=Pendulum-v1")
        self.id, self.evaluation_starts, self.success = id, evaluation_starts, success
        self.pool = EnvPool(id, arguments, max_steps, step_cap)
        self.max_steps = self.pool.max_steps
        self._capped = not (max_steps or self.pool.spec.max_episode_steps)
        self.observation_space = self.pool.sample.observation_space
        self.action_space = self.pool.sample.action_space

    @cached_property
    def task_parameters(self) -> dict[str, Any]:
        return task_parameters(self.pool.sample, self.pool.constructor_arguments)

    @property
    def columns(self) -> list[str]:
        """Gymnasium does not say whether an ending is good, so only `success` can."""
        judged = ["success"] if self.success else []
        return ["eval_return", *judged, *(["greedy_steps"] if self.success == "terminated" else [])]

    @property
    def code(self) -> list[object]:
        return code_of(self.id, self.pool.spec, self.pool.sample)

    @property
    def versions(self) -> dict[str, str]:
        return versions_of(self.pool.sample, self.pool.arguments)

    def notices(self, tasks: Sequence[Task]) -> list[str]:
        cap = f"episodes are cut off after {self.max_steps:,} steps; env.max_steps changes that"
        return [f"{self.id} has no time limit, so {cap}"] if self._capped else []

    def world(self, tasks: Sequence[Task], changed: bool, evaluating: bool) -> GymWorld:
        for task in tasks:
            self.pool.check(task)
        return open_world(Slots(self.pool, tasks, self.success))
