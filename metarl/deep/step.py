"""The bookkeeping of one step, compiled: all that happens around the networks and the world."""

import math
from typing import NamedTuple

import numpy as np

from metarl.deep.arena import Slots
from metarl.deep.replay import Replay
from metarl.jit import kernel
from metarl.protocols import Controller, RewardTransform, Step
from metarl.store.rows import close_row, open_row
from metarl.streams import fill_normal, restart, uniform

RANDOM, LEARNING, FROZEN = range(3)


class Members(NamedTuple):
    """A population's arrays, each with the members on axis 0."""

    controls: np.ndarray
    keys: np.ndarray
    streams: np.ndarray
    rows: np.ndarray
    updates: np.ndarray
    acting: np.ndarray  # the members that take this step
    critic_due: np.ndarray  # those of them that update their critics alone
    actor_due: np.ndarray  # those that update their actor too
    transition: np.ndarray  # this step, as a replay row
    # What the networks read and write:
    steering: np.ndarray
    draw: np.ndarray
    batch: np.ndarray
    batch_noise: np.ndarray
    td_error: np.ndarray


@kernel
def begin_episode(members: Members, slots: Slots) -> None:
    for member in range(len(members.keys)):
        restart(slots.streams[member, 0], members.streams[member], members.keys[member])
        open_row(members.rows[member])


@kernel
def before_acting(
    controller: Controller, members: Members, slots: Slots, learning_rate: float, mode: int
) -> None:
    """Consult the controller, and draw the exploration noise or the random action."""
    for member in range(len(members.keys)):
        members.acting[member] = slots.running[member, 0]
        if not members.acting[member]:
            continue
        control, rng = members.controls[member], members.streams[member]
        for index in range(slots.observation.shape[2]):
            members.transition[member, index] = slots.observation[member, 0, index]
        if mode == RANDOM:
            for index in range(slots.action.shape[2]):
                slots.action[member, 0, index] = 2 * uniform(rng) - 1
            continue
        if mode == LEARNING:
            controller.before_step(control, rng)
        steering = members.steering[member, 0]  # in the order of `learner.Steering`
        steering[0], steering[1] = control.alpha * learning_rate, control.gamma
        steering[2] = min(control.temperature, 1e6)
        fill_normal(rng, members.draw[member, 0])


@kernel
def remember(
    controller: Controller,
    members: Members,
    slots: Slots,
    replay: Replay,
    transform: RewardTransform,
    delay: int,
    newest_first: bool,
    mode: int,
) -> None:
    """Store the transition, and prepare the minibatch to learn from.

    With `newest_first` the transition heads the minibatch, so that its δ comes at no cost.
    """
    observations, actions = slots.observation.shape[2], slots.action.shape[2]
    for member in range(len(members.keys)):
        members.critic_due[member] = members.actor_due[member] = False
        if not members.acting[member] or mode == FROZEN:
            continue
        row, control = members.transition[member], members.controls[member]
        for index in range(actions):
            row[observations + index] = slots.action[member, 0, index]
        for index in range(observations):
            row[observations + actions + index] = slots.observation[member, 0, index]
        row[-2] = transform.apply(slots.reward[member, 0], slots.streams[member, 0])
        row[-1] = slots.terminated[member, 0]
        replay.add(member, row)
        controller.on_reward(control, np.float64(row[-2]))
        if mode == LEARNING:
            batch, rng = members.batch[member], members.streams[member]
            replay.sample(member, rng, batch)
            for index in range(len(row) if newest_first else 0):
                batch[0, index] = row[index]
            for index in range(len(batch)):
                reward, terminated = np.float64(batch[index, -2]), batch[index, -1] != 0
                batch[index, -2] = controller.teach(control, reward, terminated)
            fill_normal(rng, members.batch_noise[member])
            members.updates[member] += 1
            members.actor_due[member] = members.updates[member] % delay == 0
            members.critic_due[member] = not members.actor_due[member]


@kernel
def after_learning(controller: Controller, members: Members, slots: Slots, mode: int) -> bool:
    """Tally the step and show it to the controller. Returns whether any member is still running."""
    for member in range(len(members.keys)):
        if not members.acting[member]:
            continue
        control, row = members.controls[member], members.rows[member]
        row.steps += 1
        row.alpha += control.alpha
        row.gamma += control.gamma
        row.temperature += control.temperature
        if mode == LEARNING:
            reward, td_error = members.transition[member, -2], members.td_error[member, 0]
            step = Step(0, 0, np.float64(reward), np.float64(td_error), slots.terminated[member, 0])
            controller.after_step(control, step)
            if not math.isfinite(td_error + reward):
                row.diverged, slots.running[member, 0] = 1, False
        if not slots.running[member, 0]:
            row.total_reward, row.success = slots.total_reward[member, 0], slots.success[member, 0]
            close_row(row)
    return bool(slots.running.any())
