"""Envs whose observations carry a belief about the task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl.deep.binding import bind
from metarl.deep.encoding import count_features
from metarl.deep.networks import count_weights, xavier
from metarl.deep.program import Program
from metarl.deep.vector_env import Slots, VectorEnv, Wrapper
from metarl.jit import kernel
from metarl.meta.context.belief import QUANTILES, Evidence, TaskModel, blank_evidence, observe
from metarl.protocols import Env
from metarl.streams import key_of


@dataclass(frozen=True)
class Belief:
    """The augmentation: an estimate of z, and how little evidence it rests on."""

    sizes: tuple[int, ...]
    latents: int
    memory: float

    @classmethod
    def of(cls, env: Env, hidden: tuple[int, ...], latents: int, memory: float) -> "Belief":
        observations, actions = map(count_features, (env.observation_space, env.action_space))
        outputs = (latents + 2) * (observations + 1)
        return cls((observations + actions, *hidden, outputs), latents, memory)

    @property
    def inputs(self) -> int:
        return self.latents + 1

    @property
    def parameter_sizes(self) -> tuple[int, ...]:
        """The task model's, which test tasks leave alone."""
        return count_weights(self.sizes), self.latents, self.latents * QUANTILES

    def initial_parameters(self, key: int) -> np.ndarray:
        """With a relevance of 0, a model that was never fitted tells the learner nothing."""
        model = xavier(self.sizes, np.random.default_rng(key_of(key, "task model")))
        return np.concatenate([model, np.zeros(sum(self.parameter_sizes[1:]))])

    def wrap(
        self, envs: VectorEnv, parameters: Sequence[Tensor], learning: "BeliefWrapper | None"
    ) -> "BeliefWrapper":
        model = TaskModel(self.sizes, self.memory, *parameters)
        return BeliefWrapper(envs, model, learning.evidence if learning else None)


class Transition(NamedTuple):
    """The arguments of `belief.observe`. They are all that a belief is ever shown."""

    observation: np.ndarray
    action: np.ndarray
    next_observation: np.ndarray
    reward: np.ndarray
    moved: np.ndarray

    @classmethod
    def zeros(cls, members: int, slots: int, observations: int, actions: int) -> "Transition":
        widths = observations, actions, observations, 1, 1
        return cls(*(np.zeros((members, slots, width), np.float32) for width in widths))


@kernel
def note_step(seen: Transition, slots: Slots, stepped: bool) -> None:
    members, envs, observations = slots.observation.shape
    for member in range(members):
        for env in range(envs):
            seen.moved[member, env, 0] = stepped and slots.stepped[member, env]
            seen.reward[member, env, 0] = slots.signals[member, env, 0]
            for index in range(observations):
                cell = member, env, index
                seen.observation[cell] = seen.next_observation[cell]
                seen.next_observation[cell] = slots.observation[cell]


class BeliefWrapper(Wrapper):
    """Evidence builds up until it is forgotten, and then starts from a copy of `gathered`."""

    def __init__(self, inner: VectorEnv, model: TaskModel, gathered: Evidence | None) -> None:
        super().__init__(inner, model.relevance.shape[1] + 1)
        (members, envs, observations), setup = inner.slots.observation.shape, inner.setup
        self.model, self.evidence, self._gathered = model, blank_evidence(model, envs), gathered
        seen = Transition.zeros(members, envs, observations, 0)._replace(action=inner.slots.action)
        self._note = [bind(note_step, seen, inner.slots, stepped) for stepped in (False, True)]
        args, everyone = (model, self.evidence, *seen), np.ones(members, bool)
        wider = self.slots.observation
        self._observe = Program(observe, args, wider, everyone, setup.device, setup.eager)

    def forget(self) -> None:
        super().forget()
        copy_evidence(self.evidence, self._gathered)

    def observe(self, stepped: bool) -> None:
        self._note[stepped].run()
        self._observe.run()


def copy_evidence(destination: Evidence, source: Evidence | None) -> None:
    """None is no evidence."""
    for index, part in enumerate(destination):
        part.copy_(torch.tensor(0.0) if source is None else source[index])
