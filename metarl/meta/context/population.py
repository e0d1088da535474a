"""Deep learners whose observations carry a belief about the task."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl.deep.arena import Arena, Slots, space_sizes
from metarl.deep.augmented import WiderArena
from metarl.deep.networks import count_weights, xavier
from metarl.deep.population import DeepPopulation
from metarl.deep.program import Program
from metarl.jit import kernel
from metarl.meta.context.belief import QUANTILES, Evidence, TaskModel, blank_evidence, observe
from metarl.protocols import Footprint, Parameters, RewardTransform, Setup
from metarl.streams import Keys, key_of


@dataclass(frozen=True)
class Belief:
    """The augmentation: an estimate of z, and how little evidence it rests on."""

    sizes: tuple[int, ...]
    latents: int
    memory: float

    @classmethod
    def of(cls, setup: Setup, hidden: tuple[int, ...], latents: int, memory: float) -> "Belief":
        observations, actions = space_sizes(setup.env)
        outputs = (latents + 2) * (observations + 1)
        return cls((observations + actions, *hidden, outputs), latents, memory)

    @property
    def inputs(self) -> int:
        return self.latents + 1

    @property
    def population(self) -> "type[ContextPopulation]":
        return ContextPopulation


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
def note_step(
    seen: Transition,
    slots: Slots,
    was_running: np.ndarray,
    transform: RewardTransform,
    replayed: bool,
) -> None:
    """With `replayed`, the stream is put back, so that the replay gets the same reward noise."""
    members, starts, observations = slots.observation.shape
    for member in range(members):
        for start in range(starts):
            at = member, start
            seen.moved[member, start, 0], was_running[at] = was_running[at], slots.running[at]
            for index in range(observations):
                cell = member, start, index
                seen.observation[cell] = seen.next_observation[cell]
                seen.next_observation[cell] = slots.observation[cell]
            if seen.moved[member, start, 0]:
                rng = slots.streams[at]
                state = rng.state
                seen.reward[member, start, 0] = transform.apply(slots.reward[at], rng)
                rng.state = state if replayed else rng.state


class BeliefArena(WiderArena):
    """With `gathered`, each rollout starts from a copy of it. Without, evidence builds up."""

    def __init__(
        self, inner: Arena, setup: Setup, model: TaskModel, gathered: Evidence | None
    ) -> None:
        super().__init__(inner, _belief(setup).inputs)
        members, starts = inner.slots.running.shape
        self.evidence, self._gathered = blank_evidence(model, starts), gathered
        self._was_running = np.zeros((members, starts), bool)
        seen = Transition.zeros(members, starts, *space_sizes(setup.env))
        seen = seen._replace(action=inner.slots.action)
        self._note = note_step.bind(
            seen, inner.slots, self._was_running, setup.transform, gathered is None
        )
        args, everyone = (model, self.evidence, *seen), np.ones(members, bool)
        wider = self.slots.observation
        self._observe = Program(observe, args, wider, everyone, setup.device, setup.eager)

    def refresh(self, stepped: bool) -> None:
        if not stepped:
            self._was_running[:] = False
            if self._gathered is not None:
                copy_evidence(self.evidence, self._gathered)
        self._note.run()
        self._observe.run()


class ContextPopulation(DeepPopulation):
    """Its parameters are the learner's, then the task model's, which test tasks leave alone."""

    arena: BeliefArena

    def __init__(self, setup: Setup, members: int, steps: int) -> None:
        belief = _belief(setup)
        self.model = TaskModel.zeros(
            belief.sizes, belief.latents, belief.memory, members, setup.device
        )
        super().__init__(setup, members, steps)

    @staticmethod
    def footprint(setup: Setup, steps: int) -> Footprint:
        plain, belief = DeepPopulation.footprint(setup, steps), _belief(setup)
        size = 4 * (count_weights(belief.sizes) + belief.latents * (1 + QUANTILES))
        return plain._replace(
            parameter_bytes=plain.parameter_bytes + size, state_bytes=plain.state_bytes + size
        )

    @staticmethod
    def initial_parameters(setup: Setup, key: int) -> np.ndarray:
        """With a relevance of 0, a model that was never fitted tells the learner nothing."""
        belief = _belief(setup)
        model = xavier(belief.sizes, np.random.default_rng(key_of(key, "task model")))
        scales = np.zeros(belief.latents * (1 + QUANTILES), np.float32)
        return np.concatenate([DeepPopulation.initial_parameters(setup, key), model, scales])

    @property
    def keys(self) -> Keys:
        """Those of the latest episode."""
        return self._members.keys

    def restart(self, parameters: Parameters) -> None:
        super().restart(parameters)
        copy_evidence(self.arena.evidence, None)

    def new_arena(self, starts: int, evaluating: bool) -> Arena:
        gathered = self.arena.evidence if evaluating else None
        return BeliefArena(super().new_arena(starts, evaluating), self.setup, self.model, gathered)

    def _weights(self) -> list[Tensor]:
        return [*super()._weights(), self.model.weights, self.model.relevance, self.model.quantiles]


def copy_evidence(destination: Evidence, source: Evidence | None) -> None:
    """None is no evidence."""
    for index, part in enumerate(destination):
        part.copy_(torch.tensor(0.0) if source is None else source[index])


def _belief(setup: Setup) -> Belief:
    assert isinstance(setup.augmentation, Belief)
    return setup.augmentation
