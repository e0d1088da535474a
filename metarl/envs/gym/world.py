"""Gymnasium envs as a world that the compiled loops can step."""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium
import numba
import numpy as np
from gymnasium.spaces import Discrete

from metarl.envs.gym.pool import EnvPool
from metarl.errors import UserError
from metarl.jit import compiled
from metarl.protocols import Task
from metarl.streams import Stream, below


class Instances:
    """The Python side of a world. Its envs are taken from the pool when they are first reset."""

    _action: Callable[[int], Any]
    _observe: Callable[[int, Any], None]

    def __init__(self, pool: EnvPool, tasks: Sequence[Task], success: str | None) -> None:
        self.pool, self.tasks, self.success = pool, tasks, success
        self.taken: dict[int, gymnasium.Env] = {}
        seen, self._actions = pool.sample.observation_space, pool.sample.action_space
        slots = len(tasks)
        self._endings: list[Any] = [None] * slots
        if isinstance(seen, Discrete) and isinstance(self._actions, Discrete):
            self._states = range(int(seen.start), int(seen.start + seen.n))
            self._first_action = int(self._actions.start)
            self.observations, self.actions = np.zeros(slots, np.int64), np.zeros(slots, np.int64)
            # The tabular loops finish one episode before they start the next, so one env can
            # serve all the slots that have its task.
            first: dict[str, int] = {}
            self._owners = [first.setdefault(repr(task), slot) for slot, task in enumerate(tasks)]
            self._action, self._observe = self._discrete_action, self._observe_discrete
        else:
            shape, action_shape = seen.shape or (), self._actions.shape or ()
            self.observations = np.zeros((slots, math.prod(shape)), np.float32)
            self.actions = np.zeros((slots, math.prod(action_shape)), self._actions.dtype)
            self._shaped_observations = self.observations.reshape(slots, *shape)
            self._shaped_actions = self.actions.reshape(slots, *action_shape)
            self._owners = list(range(slots))
            self._action, self._observe = self._box_action, self._shaped_observations.__setitem__

    def env(self, slot: int) -> gymnasium.Env:
        owner = self._owners[slot]
        if owner not in self.taken:
            self.taken[owner] = self.pool.take(self.tasks[owner])
        return self.taken[owner]

    def reset(self, slot: int, seed: int) -> None:
        self._observe(slot, self.env(slot).reset(seed=seed)[0])

    def step(self, slot: int) -> tuple[float, bool, bool]:
        env = self.taken[self._owners[slot]]
        observation, reward, terminated, truncated, info = env.step(self._action(slot))
        self._observe(slot, observation)
        self._endings[slot] = terminated, info
        return float(reward), bool(terminated), bool(truncated)

    def judge(self, slot: int) -> float:
        if self._endings[slot] is None:
            return math.nan
        terminated, info = self._endings[slot]
        outcome = {**info, "terminated": terminated, "survived": not terminated}.get(self.success)
        return math.nan if outcome is None else float(bool(outcome))

    def release(self) -> None:
        while self.taken:
            owner, env = self.taken.popitem()
            self.pool.put_back(self.tasks[owner], env)

    def _box_action(self, slot: int) -> np.ndarray:
        return self._shaped_actions[slot, ...].copy()  # the env may keep it

    def _discrete_action(self, slot: int) -> int:
        return self.actions.item(slot) + self._first_action

    def _observe_discrete(self, slot: int, observation: Any) -> None:
        if (state := int(observation)) not in self._states:  # kernels do not check their indices
            space = self.pool.sample.observation_space
            raise UserError(f"{self.pool.id} gave the observation {state}, outside its {space}")
        self.observations[slot] = state - self._states.start


_open: dict[int, Instances] = {}


@compiled
class GymWorld(NamedTuple):
    """Kernels cannot hold Python objects, so this holds the number of its `Instances`."""

    handle: np.ndarray
    observations: np.ndarray
    actions: np.ndarray
    judged: bool

    def reset(self, slot: int, rng: Stream) -> Any:
        handle, seed = self.handle[0], below(rng, 2**32)
        with numba.objmode():
            _reset(handle, slot, seed)
        return self.observations[slot]

    def step(self, slot: int, action: Any, rng: Stream) -> tuple[Any, float, bool, bool]:
        handle, self.actions[slot] = self.handle[0], action
        with numba.objmode(reward="float64", terminated="boolean", truncated="boolean"):
            reward, terminated, truncated = _step(handle, slot)
        return self.observations[slot], reward, terminated, truncated

    def success(self, slot: int) -> float:
        if not self.judged:
            return math.nan
        handle = self.handle[0]
        with numba.objmode(success="float64"):
            success = _judge(handle, slot)
        return success  # noqa: RET504 (Numba cannot return from inside the block)

    def __reduce__(self) -> tuple[Any, ...]:
        """Between episodes there is no state to keep: each is reset from its own stream."""
        instances = _open[self.handle[0]]
        return open_world, (instances.pool, instances.tasks, instances.success)


def open_world(pool: EnvPool, tasks: Sequence[Task], success: str | None) -> GymWorld:
    instances = Instances(pool, tasks, success)
    _open[id(instances)], handle = instances, np.array([id(instances)])
    weakref.finalize(handle, _release, id(instances))
    return GymWorld(handle, instances.observations, instances.actions, success is not None)


def gymnasium_env(world: GymWorld, slot: int) -> gymnasium.Env:
    """The env behind a slot, to render it for instance."""
    return _open[world.handle[0]].env(slot)


def _reset(handle: int, slot: int, seed: int) -> None:
    _open[handle].reset(slot, seed)


def _step(handle: int, slot: int) -> tuple[float, bool, bool]:
    return _open[handle].step(slot)


def _judge(handle: int, slot: int) -> float:
    return _open[handle].judge(slot)


def _release(handle: int) -> None:
    _open.pop(handle).release()
