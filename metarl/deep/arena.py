"""Worlds with Box spaces, stepped together: the batched `reset` and `step` that learners see."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box

from metarl.errors import UserError
from metarl.jit import Kernel, is_compiled, kernel
from metarl.protocols import Env, World
from metarl.streams import STREAM


class Slots(NamedTuple):
    """The latest step in each slot. All arrays are [members, starts, ...]."""

    observation: np.ndarray
    action: np.ndarray  # within ±1
    reward: np.ndarray
    terminated: np.ndarray
    running: np.ndarray
    budget: np.ndarray  # steps left in the episode
    total_reward: np.ndarray
    success: np.ndarray
    streams: np.ndarray


class Bounds(NamedTuple):
    centre: np.ndarray
    radius: np.ndarray
    scaled: np.ndarray  # scratch space for one action


def space_sizes(env: Env) -> tuple[int, int]:
    """How many numbers an observation and an action hold."""
    for what, space in (("observations", env.observation_space), ("actions", env.action_space)):
        if not isinstance(space, Box):
            raise UserError(
                f"a deep learner needs Box {what}, but this env's are {type(space).__name__}; "
                "for Discrete observations and actions, use algo=q_learning or algo=actor_critic"
            )
    return int(np.prod(env.observation_space.shape or 1)), len(action_bounds(env).centre)


def action_bounds(env: Env) -> Bounds:
    space = env.action_space
    assert isinstance(space, Box)
    if not space.is_bounded():
        raise UserError("a deep learner needs bounded actions, but this env's Box is unbounded")
    low, high = space.low.astype(np.float64).ravel(), space.high.astype(np.float64).ravel()
    return Bounds((high + low) / 2, (high - low) / 2, np.zeros_like(low))


class Arena:
    """`reset()` starts an episode in each slot with a budget, and `step()` applies `action`.

    Both return whether any slot is still running.
    """

    def __init__(self, env: Env, members: int, starts: int) -> None:
        observations, actions = space_sizes(env)
        shape = (members, starts)
        self._bounds = action_bounds(env)
        self.slots = Slots(
            observation=np.zeros((*shape, observations), np.float32),
            action=np.zeros((*shape, actions), np.float32),
            reward=np.zeros(shape),
            terminated=np.zeros(shape, bool),
            running=np.zeros(shape, bool),
            budget=np.zeros(shape, np.int64),
            total_reward=np.zeros(shape),
            success=np.zeros(shape),
            streams=np.zeros(shape, STREAM),
        )

    def enter(self, world: World) -> None:
        self.world = world
        self.reset = self._bind(reset_slots, world, self.slots)
        self.step = self._bind(step_slots, world, self.slots, self._bounds)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not callable(value)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "world" in state:
            self.enter(self.world)

    def _bind(self, loop: Kernel, *args: Any) -> Callable[[], bool]:
        # A world in plain Python gets the same loops, uncompiled.
        return loop.bind(*args).run if is_compiled(self.world) else partial(loop.function, *args)


@kernel
def reset_slots(world: World, slots: Slots) -> bool:
    members, starts = slots.running.shape
    for member in range(members):
        for start in range(starts):
            at = member, start
            slots.running[at], slots.total_reward[at] = slots.budget[at] > 0, 0.0
            if slots.running[at]:
                slots.observation[at] = world.reset(member * starts + start, slots.streams[at])
    return bool(slots.running.any())


@kernel
def step_slots(world: World, slots: Slots, bounds: Bounds) -> bool:
    members, starts = slots.running.shape
    any_running = False
    for member in range(members):
        for start in range(starts):
            at, slot = (member, start), member * starts + start
            if not slots.running[at]:
                continue
            checksum = 0.0
            for index in range(len(bounds.scaled)):
                action = slots.action[member, start, index]
                bounds.scaled[index] = bounds.centre[index] + bounds.radius[index] * action
                checksum += action
            if checksum == checksum:
                observation, reward, terminated, truncated = world.step(
                    slot, bounds.scaled, slots.streams[at]
                )
                slots.observation[at] = observation
            else:  # a diverged learner's NaN must not reach an env, which might raise
                reward, terminated, truncated = np.nan, False, True
            slots.reward[at], slots.terminated[at] = reward, terminated
            slots.total_reward[at] += reward
            slots.budget[at] -= 1
            if terminated or truncated or slots.budget[at] == 0:
                slots.running[at], slots.success[at] = False, world.success(slot)
            else:
                any_running = True
    return any_running
