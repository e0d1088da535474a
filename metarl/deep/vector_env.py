"""The slots of a world, stepped together."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from metarl.deep.binding import bind, rebind
from metarl.deep.encoding import (
    Actions,
    Observations,
    action_decoder,
    count_features,
    observation_encoder,
)
from metarl.errors import UserError
from metarl.jit import Call, is_compiled, kernel
from metarl.protocols import RewardTransform, Setup, Task, World
from metarl.streams import STREAM

IDLE, STARTING, RUNNING, ENDED = range(4)


class Slots(NamedTuple):
    """The latest step in each slot. Arrays are [members, envs, ...]."""

    observation: np.ndarray
    action: np.ndarray  # then the agent's extras
    signals: np.ndarray  # the learner's reward; 1 at a first step; 1 while the episode runs
    state: np.ndarray
    stepped: np.ndarray
    terminated: np.ndarray
    steps: np.ndarray
    total_reward: np.ndarray
    success: np.ndarray
    streams: np.ndarray
    budget: np.ndarray  # [members]: the steps left to all of a member's slots
    plasticity: np.ndarray  # [members]: scales α and T; at 0 there is no update


class VectorEnv:
    """`reset()` begins an episode in each slot that is STARTING, and `step()` applies `action`."""

    evidence: Sequence[Any] = ()

    def __init__(self, setup: Setup, members: int, envs: int, extras: int) -> None:
        self.setup, env, shape = setup, setup.env, (members, envs)
        self.encoder = observation_encoder(env.observation_space)
        self.decoder = action_decoder(env.action_space)
        self._calls: list[Call] = []
        self.slots = Slots(
            observation=np.zeros((*shape, count_features(env.observation_space)), np.float32),
            action=np.zeros((*shape, count_features(env.action_space) + extras), np.float32),
            signals=np.zeros((*shape, 3), np.float32),
            state=np.zeros(shape, np.int64),
            stepped=np.zeros(shape, bool),
            terminated=np.zeros(shape, bool),
            steps=np.zeros(shape, np.int64),
            total_reward=np.zeros(shape),
            success=np.zeros(shape),
            streams=np.zeros(shape, STREAM),
            budget=np.zeros(members, np.int64),
            plasticity=np.ones(members),
        )

    def enter(self, world: World, tasks: Sequence[Task]) -> None:
        """`tasks` has each member's."""
        self.world, shared = world, (world, self.slots, self.encoder)
        stepping = *shared, self.decoder, self.setup.transform, self.setup.env.max_steps
        loops = (reset_slots, shared), (step_slots, stepping)
        if is_compiled(world):
            self._calls = rebind(self._calls, world) or [bind(loop, *args) for loop, args in loops]
            self.reset, self.step = (call.run for call in self._calls)
        else:  # a world in plain Python gets the same loops, uncompiled
            self.reset, self.step = (partial(loop.function, *args) for loop, args in loops)

    def forget(self) -> None:
        self.slots.action[:] = self.slots.signals[:] = 0

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not callable(value)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "world" in state:
            self.enter(self.world, ())


class Wrapper:
    """A vector env whose observations have `inputs` more features. `observe` writes them all."""

    evidence: Sequence[Any] = ()  # tensors in which it gathers what it learns of the task

    def __init__(self, inner: VectorEnv, inputs: int) -> None:
        self.inner, self.decoder = inner, inner.decoder
        members, envs, features = inner.slots.observation.shape
        wider = np.zeros((members, envs, features + inputs), np.float32)
        self.slots = inner.slots._replace(observation=wider)

    def enter(self, world: World, tasks: Sequence[Task]) -> None:
        self.world = world
        self.inner.enter(world, tasks)

    def forget(self) -> None:
        self.inner.forget()

    def reset(self) -> None:
        self.inner.reset()
        self.observe(stepped=False)

    def step(self) -> None:
        self.inner.step()
        self.observe(stepped=True)

    def observe(self, stepped: bool) -> None:
        raise NotImplementedError


@kernel
def reset_slots(world: World, slots: Slots, encoder: Observations) -> None:
    members, envs = slots.state.shape
    for member in range(members):
        for env in range(envs):
            at = member, env
            if slots.state[at] == STARTING:
                observation = world.reset(member * envs + env, slots.streams[at])
                encoder.encode(observation, slots.observation[at])
                slots.state[at], slots.steps[at], slots.total_reward[at] = RUNNING, 0, 0.0
                slots.signals[member, env, 1] = slots.signals[member, env, 2] = 1


@kernel
def step_slots(
    world: World,
    slots: Slots,
    encoder: Observations,
    decoder: Actions,
    transform: RewardTransform,
    max_steps: int,
) -> None:
    members, envs = slots.state.shape
    for member in range(members):
        for env in range(envs):
            at, slot = (member, env), member * envs + env
            slots.stepped[at] = slots.state[at] == RUNNING and slots.budget[member] > 0
            if not slots.stepped[at]:
                continue
            action, rng, checksum = slots.action[at], slots.streams[at], 0.0
            for number in action:
                checksum += abs(number)
            if checksum == checksum:
                observation, reward, terminated, truncated = world.step(
                    slot, decoder.decode(action), rng
                )
                encoder.encode(observation, slots.observation[at])
                if not math.isfinite(reward):
                    raise UserError("the env gave NaN or infinity as a reward")
            else:  # a diverged learner's NaN must not reach an env, which might raise
                reward, terminated, truncated = np.nan, False, True
            slots.signals[member, env, 0] = transform.apply(reward, rng)
            slots.signals[member, env, 1], slots.terminated[at] = 0, terminated
            slots.total_reward[at] += reward
            slots.steps[at] += 1
            slots.budget[member] -= 1
            if terminated or truncated or slots.steps[at] == max_steps:
                slots.state[at], slots.success[at] = ENDED, world.success(slot)
                slots.signals[member, env, 2] = 0
        for env in range(envs if slots.budget[member] == 0 else 0):
            if slots.state[member, env] == RUNNING:
                slots.state[member, env], slots.signals[member, env, 2] = ENDED, 0
                slots.success[member, env] = world.success(member * envs + env)
