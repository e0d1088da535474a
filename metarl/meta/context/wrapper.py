"""Envs whose observations carry a belief about the task."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from metarl.deep.binding import bind
from metarl.deep.encoding import count_features
from metarl.deep.program import Program
from metarl.deep.vector_env import ENDED, Slots, VectorEnv, Wrapper
from metarl.jit import kernel


class Transition(NamedTuple):
    """All that a belief is ever shown. Each is [members, slots, features]."""

    observation: Any
    action: Any
    next_observation: Any
    reward: Any
    moved: Any  # 0 where only `next_observation` is news, as after a reset
    ended: Any
    terminated: Any

    @classmethod
    def zeros(cls, members: int, slots: int, observations: int, actions: int) -> "Transition":
        widths = observations, actions, observations, 1, 1, 1, 1
        return cls(*(np.zeros((members, slots, width), np.float32) for width in widths))


@kernel
def note_step(seen: Transition, slots: Slots, stepped: bool) -> None:
    members, envs, observations = slots.observation.shape
    for member in range(members):
        for env in range(envs):
            moved = stepped and slots.stepped[member, env]
            seen.moved[member, env, 0] = moved
            seen.ended[member, env, 0] = moved and slots.state[member, env] == ENDED
            seen.terminated[member, env, 0] = moved and slots.terminated[member, env]
            seen.reward[member, env, 0] = slots.signals[member, env, 0]
            for index in range(seen.action.shape[2]):
                seen.action[member, env, index] = slots.action[member, env, index]
            for index in range(observations):
                cell = member, env, index
                seen.observation[cell] = seen.next_observation[cell]
                seen.next_observation[cell] = slots.observation[cell]


class BeliefWrapper(Wrapper):
    """Evidence builds up until it is forgotten, and is then blank, or a copy of `learning`'s.

    `belief` is an augmentation with `blank(parameters, slots)`, which gives the evidence before any
    step, and `observe(parameters, evidence, transition)`, which gives the wider observation.
    """

    def __init__(
        self,
        belief: Any,
        inner: VectorEnv,
        parameters: Sequence[Tensor],
        learning: "BeliefWrapper | None",
    ) -> None:
        super().__init__(inner, belief.inputs)
        (members, envs, observations), setup = inner.slots.observation.shape, inner.setup
        self.belief, self.parameters, self._learning = belief, parameters, learning
        self.evidence = belief.blank(parameters, envs)
        seen = Transition.zeros(members, envs, observations, count_features(setup.env.action_space))
        self._note = [bind(note_step, seen, inner.slots, stepped) for stepped in (False, True)]
        args, everyone = (parameters, self.evidence, seen), np.ones(members, bool)
        backend = setup.device, setup.eager
        observe = partial(type(belief).observe, belief)
        self._observe = Program(observe, args, self.slots.observation, everyone, *backend)

    def forget(self) -> None:
        super().forget()
        source = (
            self._learning.evidence if self._learning else self.belief.blank(self.parameters, 1)
        )
        for part, start in zip(self.evidence, source, strict=True):
            part.copy_(start)

    def observe(self, stepped: bool) -> None:
        self._note[stepped].run()
        self._observe.run()
