"""What all ways of learning share: running an agent's update, and adding up what it logs."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl.deep.bookkeeping import Actors, Members
from metarl.deep.buffer import Buffer, Columns
from metarl.deep.collector import read_steering
from metarl.deep.networks import Networks
from metarl.deep.normaliser import Normaliser, rescale, standardise
from metarl.deep.program import Program
from metarl.errors import UserError
from metarl.protocols import Scalars, Setup

MOST_SCALARS = 31


class Learning(NamedTuple):
    """The state of a population that an updater works on."""

    setup: Setup
    nets: Networks
    members: Members
    actors: Actors
    normaliser: Normaliser
    buffer: Buffer


class Updater:
    """Updates members: those that are due, after a step, and any, at the end of a round."""

    def __init__(self, learning: Learning, experience: Any) -> None:
        self.learning, self.experience = learning, experience
        self._logs: list[tuple[list[str], Tensor]] = []

    def after_step(self) -> None:
        pass

    def after_round(self, closing: np.ndarray) -> None:
        """`closing` marks the members whose learning on this task is over."""

    def floats(self, *shape: int) -> np.ndarray:
        return np.zeros((len(self.learning.members.due), *shape), np.float32)

    def program(
        self, function: Callable[..., Any], inputs: tuple[Any, ...], out: Any, active: np.ndarray
    ) -> Program:
        """Runs `function(agent, nets, units, steering, *inputs)`, which may log."""
        setup, nets, members, actors, normaliser, _ = self.learning
        names: list[str] = []
        sums = torch.zeros((len(active), 1 + MOST_SCALARS), device=setup.device)
        self._logs.append((names, sums))
        logging = partial(_logging, names, function, setup.learner)
        args = sums, nets, normaliser.units, members.steering, *inputs
        out = self.floats(1) if out is None else out
        return Program(logging, args, out, active, setup.device, setup.eager, actors.keys)

    def check_weights(self, updated: np.ndarray) -> None:
        for net in self.learning.nets.values():
            finite = np.isfinite(net.weights.cpu().numpy()[updated]).all(axis=1)
            self.learning.members.diverged[updated] |= ~finite

    def take_scalars(self) -> Scalars:
        found: dict[str, np.ndarray] = {}
        for names, sums in self._logs:
            totals = sums.cpu().numpy().astype(float)
            sums.zero_()
            for index, name in enumerate(names, 1):
                found[name] = found.get(name, 0) + totals[:, [index, 0]]
        return found


def columns_of(agent: Any) -> Columns:
    return Columns(agent.spaces.observations, agent.spaces.actions, agent.extras_size)


def in_units(agent: Any, rows: Tensor, units: Tensor) -> tuple[Tensor, ...]:
    """`Columns.split`, as the agent sees it."""
    observation, action, reward, following, terminal, extras = columns_of(agent).split(rows)
    if agent.normalise:
        observation, following = standardise(observation, units), standardise(following, units)
        reward = rescale(reward, units)
    return observation, action, reward, following, terminal, extras


def _logging(
    names: list[str],
    function: Callable[..., Tensor | None],
    agent: Any,
    sums: Tensor,
    nets: Networks,
    units: Tensor,
    values: Tensor,
    *inputs: Tensor,
) -> Tensor:
    steering = read_steering(values)
    result, one = function(agent, nets, units, steering, *inputs), torch.ones_like(sums[:, :1])
    if len(steering.scalars) > MOST_SCALARS:
        raise UserError(f"{type(agent).__name__} logs over {MOST_SCALARS} scalars in an update")
    names[:] = steering.scalars
    means = [each.detach().float().mean().reshape(1, 1) for each in steering.scalars.values()]
    sums[:, : 1 + len(means)] += torch.cat([one, *means], dim=1)
    return one if result is None else result
