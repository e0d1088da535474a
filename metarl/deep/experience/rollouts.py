"""On-policy learning: a few epochs over the latest steps, which are then dropped."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl.deep.bookkeeping import Members, step_of
from metarl.deep.buffer import ENV, FIRST, REWARD, TERMINAL, Buffer
from metarl.deep.data import Rollout, Steering
from metarl.deep.experience.updater import Learning, Updater, in_units
from metarl.deep.networks import Networks
from metarl.deep.normaliser import Normaliser
from metarl.jit import inline, kernel
from metarl.protocols import Controller
from metarl.streams import below


class Rollouts(NamedTuple):
    """The agent's `value` gives the advantages, and its `update` gets each `Rollout`.

    What is left when learning on a task ends is learned from too, in fewer minibatches.
    """

    envs: int
    steps: int  # from each env, on average
    epochs: int
    minibatches: int
    gae_lambda: float

    warmup_steps = 0  # type: ignore[misc]
    whole_rounds = False  # type: ignore[misc]

    @property
    def batch_size(self) -> int:
        return self.envs * self.steps // self.minibatches

    @property
    def period(self) -> int:
        return self.batch_size * self.minibatches

    @property
    def samples_per_step(self) -> int:
        return self.epochs

    def capacity(self, steps: int, max_steps: int) -> int:
        return self.period + self.envs

    def updater(self, learning: Learning) -> Updater:
        return RolloutUpdater(learning, self)


class _Work(NamedTuple):
    batch: np.ndarray  # rows of the buffer, with the advantage and target in place of two columns
    values: np.ndarray  # of the batch's observations and next observations
    estimates: np.ndarray  # [members, period, (V(s), V(s′)) and then (advantage, target)]
    order: np.ndarray
    later: np.ndarray  # scratch space: each env's next advantage
    active: np.ndarray


class RolloutUpdater(Updater):
    def __init__(self, learning: Learning, rollouts: Rollouts) -> None:
        super().__init__(learning, rollouts)
        setup, _, members, actors, normaliser, buffer = learning
        work = self._work = _Work(
            batch=self.floats(rollouts.batch_size, buffer.rows.shape[2]),
            values=self.floats(rollouts.batch_size, 2),
            estimates=self.floats(rollouts.period, 2),
            order=np.zeros((len(members.due), rollouts.period), np.int64),
            later=np.zeros(rollouts.envs),
            active=members.due.copy(),
        )
        self._values = self.program(_values, (work.batch,), work.values, work.active)
        self._update = self.program(_update, (work.batch,), None, work.active)
        self._turn = np.zeros(1, np.int64)
        shared = members, buffer, normaliser, work
        self._next_values = _next_values.bind(*shared, self._turn)
        self._estimate = _estimate.bind(setup.controller, *shared, rollouts.gae_lambda)
        self._next_batch = _next_batch.bind(*shared, actors.streams, rollouts.epochs, self._turn)

    def after_step(self) -> None:
        self._turn[0] = 0
        while self._next_values.run():
            self._values.run()
        self._estimate.run()
        self._turn[0] = 0
        while self._next_batch.run():
            self._update.run()
        members, (rows, stored) = self.learning.members, self.learning.buffer
        self.check_weights(members.due)
        # The last step may have brought a few transitions more, which begin the next rollout.
        for member in np.flatnonzero(members.due):
            later = rows[member, self.experience.period : stored[member]]
            rows[member, : len(later)] = later
            members.fresh[member] = stored[member] = len(later)

    def after_round(self, closing: np.ndarray) -> None:
        members = self.learning.members
        enough = np.where(members.steering[:, 0, 3] > 0, self.experience.batch_size, 2)
        members.due[:] = closing & (members.fresh >= enough) & ~members.diverged
        if members.due.any():
            self.after_step()


def _values(agent: Any, nets: Networks, units: Tensor, _: Steering, rows: Tensor) -> Tensor:
    observation, _, _, following, *_ = in_units(agent, rows, units)
    return torch.cat([agent.value(nets, observation), agent.value(nets, following)], dim=-1)


def _update(agent: Any, nets: Networks, units: Tensor, steering: Steering, rows: Tensor) -> None:
    observation, action, *_, extras = in_units(agent, rows, units)
    advantage, target = rows[..., REWARD:TERMINAL], rows[..., TERMINAL:]
    agent.update(nets, Rollout(observation, action, extras, advantage, target), steering)


@inline
def _count(members: Members, work: _Work, member: int) -> int:
    """Of the transitions to learn from."""
    return min(members.fresh[member], work.order.shape[1]) if members.due[member] else 0


@kernel
def _next_values(
    members: Members, buffer: Buffer, normaliser: Normaliser, work: _Work, turn: np.ndarray
) -> bool:
    """Keep the values just computed, and lay out the next rows to value, if any are left."""
    size, first = work.batch.shape[1], turn[0] * work.batch.shape[1]
    for member in range(len(members.due)):
        count = _count(members, work, member)
        if count and first == 0:
            normaliser.publish(member)
        elif count > first - size and first:
            work.estimates[member, first - size : first] = work.values[member]
        work.active[member] = first < count
        for index in range(size if first < count else 0):
            buffer.fetch(member, min(first + index, count - 1), work.batch, index)
    turn[0] += 1
    return bool(work.active.any())


@kernel
def _estimate(
    controller: Controller,
    members: Members,
    buffer: Buffer,
    normaliser: Normaliser,
    work: _Work,
    gae_lambda: float,
) -> None:
    """Show the controller each δ, and sum them into advantages (Schulman et al., 2016)."""
    for member in range(len(members.due)):
        control, count = members.controls[member], _count(members, work, member)
        rows, estimates = buffer.rows[member], work.estimates[member]
        scale = normaliser.units[member, 1, -1]
        for index in range(count):
            reward, terminated = np.float64(rows[index, REWARD]), rows[index, TERMINAL] != 0
            value, future = estimates[index, 0], 0.0 if terminated else estimates[index, 1]
            taught = scale * controller.teach(control, reward, terminated)
            td_error = taught + control.gamma * future - value
            estimates[index, 0], estimates[index, 1] = td_error, value
            controller.after_step(control, step_of(members, rows[index], td_error, scale))
        work.later[:] = 0
        for index in range(count - 1, -1, -1):
            env = int(rows[index, ENV])
            advantage = estimates[index, 0] + control.gamma * gae_lambda * work.later[env]
            estimates[index, 0], estimates[index, 1] = advantage, estimates[index, 1] + advantage
            work.later[env] = 0.0 if rows[index, FIRST] else advantage
        if count:
            members.steering[member, 0, 0] = control.alpha * members.learning_rate
            members.steering[member, 0, 1] = control.gamma


@kernel
def _next_batch(
    members: Members,
    buffer: Buffer,
    normaliser: Normaliser,
    work: _Work,
    streams: np.ndarray,
    epochs: int,
    turn: np.ndarray,
) -> bool:
    """Lay out the next minibatch, if any is left."""
    size = work.batch.shape[1]
    for member in range(len(members.due)):
        count, order = _count(members, work, member), work.order[member]
        if count == 0:
            continue
        if work.active[member]:
            members.updates[member] += 1
            members.steering[member, 0, 3] += 1
        epoch, number = divmod(turn[0], -(-count // size))
        work.active[member] = epoch < epochs
        for index in range(count if number == 0 and epoch < epochs else 0):
            other = below(streams[member, 0], index + 1)  # Fisher and Yates's shuffle
            order[index], order[other] = order[other], index
        for index in range(size if epoch < epochs else 0):
            place = number * size + index
            place = order[place if place < count else place % count]
            buffer.fetch(member, place, work.batch, index)
            work.batch[member, index, REWARD] = work.estimates[member, place, 0]
            work.batch[member, index, TERMINAL] = work.estimates[member, place, 1]
    turn[0] += 1
    return bool(work.active.any())
