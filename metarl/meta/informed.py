"""Joint training of a learner that is told its task: what inferring the task can hope to reach."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metarl.deep.agent import Agent
from metarl.deep.vector_env import VectorEnv, Wrapper
from metarl.errors import UserError, WrongLearner
from metarl.meta.joint import Joint
from metarl.protocols import Setup, Task, World
from metarl.protocols.distributions import Distribution


class TrueParameters(NamedTuple):
    distributions: Mapping[str, Distribution]

    @property
    def parameter_sizes(self) -> tuple[int, ...]:
        return ()

    @property
    def inputs(self) -> int:
        return sum(len(each.features(each.middle())) for each in self.distributions.values())

    @property
    def state_size(self) -> int:
        return 0

    def initial_parameters(self, key: int) -> np.ndarray:
        return np.zeros(0)

    def wrap(self, envs: VectorEnv, parameters: Sequence[Any], learning: Any) -> "Told":
        return Told(envs, self)

    def describe(self, task: Task) -> list[float]:
        if missing := self.distributions.keys() - task.keys():
            raise UserError(f"meta=informed needs every test task to set {min(missing)}")
        return [x for name, each in self.distributions.items() for x in each.features(task[name])]


class Told(Wrapper):
    def __init__(self, inner: VectorEnv, parameters: TrueParameters) -> None:
        super().__init__(inner, parameters.inputs)
        self._parameters, self._own = parameters, inner.slots.observation.shape[-1]

    def enter(self, world: World, tasks: Sequence[Task]) -> None:
        super().enter(world, tasks)
        self.slots.observation[..., self._own :] = [[self._parameters.describe(t)] for t in tasks]

    def observe(self, stepped: bool) -> None:
        self.slots.observation[..., : self._own] = self.inner.slots.observation


def varied(train_ranges: Mapping[str, Any], method: str) -> dict[str, Distribution]:
    """The distributions of the parameters that differ among the training tasks."""
    every = {name: Distribution.of(given) for name, given in sorted(train_ranges.items())}
    if not (found := {name: each for name, each in every.items() if each.varies}):
        raise UserError(
            f"meta={method} needs tasks that differ: set env.train_tasks.PARAMETER=[low,high]"
        )
    return found


class Informed(Joint):
    def prepare(self, setup: Setup, train_ranges: Mapping[str, Any]) -> Setup:
        if not isinstance(setup.learner, Agent):
            raise WrongLearner("meta=informed needs a deep learner; tables can use meta=joint")
        return setup._replace(augmentation=TrueParameters(varied(train_ranges, "informed")))
