"""On-policy learning: a few epochs over the latest steps, which are then dropped."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from metarl.deep.binding import bind
from metarl.deep.bookkeeping import Members, step_of
from metarl.deep.buffer import ENV, FIRST, REWARD, TERMINAL, Buffer
from metarl.deep.data import Rollout, Steering
from metarl.deep.experience.updater import Learning, Updater, in_units
from metarl.deep.networks import Networks
from metarl.deep.normaliser import Normaliser, standardise
from metarl.jit import inline, kernel
from metarl.protocols import Controller
from metarl.streams import below


@dataclass(frozen=True)
class Rollouts:
    """The agent's `value` gives the advantages, and its `update` gets each `Rollout`.

    What is left when learning on a task ends is learned from too, in fewer minibatches.
    """

    envs: int
    steps: int  # from each env, on average
    epochs: int
    minibatches: int
    gae_lambda: float

    warmup_steps: ClassVar = 0

    @property
    def batch_size(self) -> int:
        return self.envs * self.steps // self.minibatches

    @property
    def period(self) -> int:
        return self.batch_size * self.minibatches

    @property
    def samples_per_step(self) -> int:
        return self.epochs

    def round_steps(self, asked: int, updates: np.ndarray) -> Any:
        """A quarter of the steps so far, up to 16 rollouts: envs seldom wait, and early rounds,
        after which the policy can be evaluated, are short.
        """
        return np.minimum(updates // (4 * self.epochs * self.minibatches), 16) * self.period

    def capacity(self, steps: int, max_steps: int) -> int:
        return self.period + self.envs

    def updater(self, learning: Learning) -> Updater:
        return RolloutUpdater(learning, self)


class _Work(NamedTuple):
    batch: np.ndarray  # rows of the buffer, with the advantage and target in place of two columns
    seen: np.ndarray  # a batch of observations to value
    output: np.ndarray
    values: np.ndarray  # V(s) of each row, then V(s′) of the rows in `queue`
    queue: np.ndarray
    queued: np.ndarray  # the number of values
    links: np.ndarray  # the place in `values` of each row's V(s′)
    next_rows: np.ndarray  # scratch space, for each env
    estimates: np.ndarray  # [members, period, (δ, V(s)) and then (advantage, target)]
    order: np.ndarray
    later: np.ndarray  # scratch space: each env's next advantage
    active: np.ndarray


class RolloutUpdater(Updater):
    def __init__(self, learning: Learning, rollouts: Rollouts) -> None:
        super().__init__(learning, rollouts)
        setup, _, members, actors, normaliser, buffer = learning
        places, width = (len(members.due), rollouts.period), rollouts.batch_size + rollouts.envs
        work = self._work = _Work(
            batch=self.floats(rollouts.batch_size, buffer.rows.shape[2]),
            seen=self.floats(width, setup.learner.spaces.observations),
            output=self.floats(width, 1),
            values=self.floats(2 * rollouts.period),
            queue=np.zeros(places, np.int64),
            queued=np.zeros(len(members.due), np.int64),
            links=np.zeros(places, np.int64),
            next_rows=np.zeros(rollouts.envs, np.int64),
            estimates=self.floats(rollouts.period, 2),
            order=np.zeros(places, np.int64),
            later=np.zeros(rollouts.envs),
            active=members.due.copy(),
        )
        self._values = self.program(_values, (work.seen,), work.output, work.active)
        self._update = self.program(_update, (work.batch,), None, work.active)
        self._turn = np.zeros(1, np.int64)
        shared = members, buffer, normaliser, work
        self._next_values = bind(_next_values, *shared, self._turn)
        self._estimate = bind(_estimate, setup.controller, *shared, rollouts.gae_lambda)
        self._next_batch = bind(_next_batch, *shared, actors.streams, rollouts.epochs, self._turn)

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


def _values(agent: Any, nets: Networks, units: Tensor, _: Steering, seen: Tensor) -> Tensor:
    return agent.value(nets, standardise(seen, units) if agent.normalise else seen)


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
    """Keep the values just computed, and lay out the next observations, if any are left."""
    (size, features), first = work.seen.shape[1:], turn[0] * work.seen.shape[1]
    for member in range(len(members.due)):
        count, queue = _count(members, work, member), work.queue[member]
        if first == 0:
            work.queued[member] = _link(buffer.rows[member], count, work, member)
            if count:
                normaliser.publish(member)
        for index in range(max(first - size, 0), min(first, work.queued[member])):
            work.values[member, index] = work.output[member, index - first + size, 0]
        work.active[member] = first < work.queued[member]
        for index in range(first, min(first + size, work.queued[member])):
            place, start = (index, 0) if index < count else (queue[index - count], ENV - features)
            for column in range(features):
                work.seen[member, index - first, column] = buffer.rows[
                    member, place, start + column
                ]
    turn[0] += 1
    return bool(work.active.any())


@inline
def _link(rows: np.ndarray, count: int, work: _Work, member: int) -> int:
    """Say where each V(s′) will be, and return how many values are needed.

    Mostly s′ is the observation of the env's next row. The others queue after the last row.
    """
    needed = count
    work.next_rows[:] = -1
    for index in range(count - 1, -1, -1):
        env = int(rows[index, ENV])
        work.links[member, index] = following = work.next_rows[env]
        if (following < 0 or rows[following, FIRST]) and not rows[index, TERMINAL]:
            work.links[member, index], work.queue[member, needed - count] = needed, index
            needed += 1
        work.next_rows[env] = index
    return needed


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
            value = work.values[member, index]
            future = 0.0 if terminated else work.values[member, work.links[member, index]]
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
