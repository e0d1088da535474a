"""Gymnasium envs as a world that the compiled loops can step."""

import math
import weakref
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from metarl.envs.gym.callback import call_python
from metarl.envs.gym.slots import Slots
from metarl.jit import compiled
from metarl.streams import Stream, below

RESET, STEP, JUDGE, REFUSE = range(4)
LARGEST = float(np.finfo(np.float32).max)
_open: dict[int, tuple[Slots, list[Any]]] = {}


@compiled
class GymWorld(NamedTuple):
    """Kernels cannot hold Python objects, so this has the addresses and arrays of its `Slots`."""

    methods: np.ndarray
    numbers: np.ndarray
    observations: np.ndarray
    actions: np.ndarray
    outcome: np.ndarray
    categories: np.ndarray  # for each number of an observation: the first, and how many
    judged: bool

    def reset(self, slot: int, rng: Stream) -> Any:
        call_python(self.methods[RESET], slot, below(rng, 2**32))
        return self.observe(slot)

    def step(self, slot: int, action: Any, rng: Stream) -> tuple[Any, float, bool, bool]:
        self.actions[slot] = action
        call_python(self.methods[STEP], slot, 0)
        observation, reward = self.observe(slot), self.outcome[0]
        if not abs(reward) <= LARGEST:
            call_python(self.methods[REFUSE], slot, -1)
        return observation, reward, self.outcome[1] != 0, self.outcome[2] != 0

    def success(self, slot: int) -> float:
        if not self.judged:
            return math.nan
        call_python(self.methods[JUDGE], slot, 0)
        return self.outcome[3]

    def observe(self, slot: int) -> Any:
        """Check the numbers here, where it costs next to nothing, and count categories from 0."""
        for index in range(len(self.categories)):
            first, count = self.categories[index, 0], self.categories[index, 1]
            number = self.numbers[slot, index] - first
            if not (0 <= number < count and number % 1 == 0 if count else abs(number) <= LARGEST):
                call_python(self.methods[REFUSE], slot, index)
            self.numbers[slot, index] = number
        return self.observations[slot]

    def __reduce__(self) -> tuple[Any, ...]:
        return open_world, (slots_of(self),)


def open_world(slots: Slots) -> GymWorld:
    methods = [slots.reset, slots.step, slots.judge, slots.refuse]
    addresses = np.array([id(method) for method in methods])
    _open[id(methods[0])] = slots, methods
    weakref.finalize(addresses, _close, id(methods[0]))
    arrays = slots.numbers, slots.observations, slots.actions, slots.outcome, slots.categories
    return GymWorld(addresses, *arrays, slots.success is not None)


def slots_of(world: GymWorld) -> Slots:
    return _open[world.methods[0]][0]


def gymnasium_env(world: GymWorld, slot: int) -> gymnasium.Env:
    """The env behind a slot, to render it for instance."""
    return slots_of(world).instance(slot).env


def _close(address: int) -> None:
    _open.pop(address)[0].close()
