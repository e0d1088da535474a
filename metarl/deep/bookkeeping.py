"""All that the collector does around the networks and the world, compiled."""

import math
from typing import NamedTuple

import numpy as np

from metarl.deep import buffer as columns
from metarl.deep.buffer import Buffer
from metarl.deep.encoding import Actions
from metarl.deep.normaliser import Normaliser
from metarl.deep.vector_env import ENDED, IDLE, RUNNING, STARTING, Slots
from metarl.jit import inline, kernel
from metarl.protocols import Controller, Step
from metarl.streams import child, restart

RANDOM, LEARNING, FROZEN, GREEDY = range(4)
FINISHED, UNDER_WAY, MORE_STARTS = range(3)
_COUNTS = "next_episode", "starts_left", "duration", "steps", "started", "ended"
TALLY = np.dtype([(name, np.int64) for name in _COUNTS])  # of a member's round


class Members(NamedTuple):
    """What the collector and the updater share, with the members on axis 0."""

    controls: np.ndarray
    steering: np.ndarray  # [members, 1, 4], in the order of `data.Steering`
    updates: np.ndarray
    fresh: np.ndarray  # transitions that have not been learned from
    earlier: np.ndarray  # transitions that were stored before it was given its present task
    due: np.ndarray
    diverged: np.ndarray
    learning_rate: float
    places: np.ndarray  # [2, features]: see `encoding.place_values`


class Actors(NamedTuple):
    keys: np.ndarray
    tally: np.ndarray
    acting: np.ndarray  # the members with an episode under way
    streams: np.ndarray  # the agent's, in each env
    noise: np.ndarray
    transitions: np.ndarray  # each env's latest step, as a row of the buffer
    sums: np.ndarray  # of α, γ and T over each env's episode
    rows: np.ndarray  # in the order of starting, since that of ending would sort them by length
    places: np.ndarray  # in `rows`, of each env's episode


@inline
def step_of(members: Members, row: np.ndarray, td_error: float, scale: float) -> Step:
    """A row of the buffer as a controller sees it, with δ back in the unit that it taught."""
    state = action = 0
    for index in range(members.places.shape[1]):
        if row[index]:
            state, action = state + members.places[0, index], action + members.places[1, index]
    td_error = np.float64(td_error) / (scale if scale else 1.0)
    reward, terminated = np.float64(row[columns.REWARD]), row[columns.TERMINAL] != 0
    return Step(state, action, reward, td_error, terminated)


@kernel
def begin(members: Members, actors: Actors, slots: Slots) -> int:
    status, room = FINISHED, len(actors.rows) // len(actors.keys)
    for member in range(len(actors.keys)):
        actors.rows[member * room].steps = 0
        status = max(status, _start_episodes(members, actors, slots, member))
    return status


@inline
def _start_episodes(members: Members, actors: Actors, slots: Slots, member: int) -> int:
    tally, status, room = actors.tally[member], FINISHED, len(actors.rows) // len(actors.keys)
    young = tally.steps < max(tally.duration, 1) and not members.diverged[member]
    for env in range(slots.state.shape[1]):
        at = member, env
        if slots.state[at] == RUNNING:
            status = max(status, UNDER_WAY)
        elif young and tally.starts_left > 0 and slots.budget[member] > 0:
            key = child(actors.keys[member], np.uint64(tally.next_episode))
            restart(slots.streams[at], actors.streams[at], key)
            slots.state[at], actors.sums[at], status = STARTING, 0.0, MORE_STARTS
            actors.places[at] = member * room + tally.started
            tally.started += 1
            if tally.started < room:
                actors.rows[member * room + tally.started].steps = 0
            tally.next_episode += 1
            tally.starts_left -= 1
    actors.acting[member] = status != FINISHED
    return status


@kernel
def prepare(
    controller: Controller,
    members: Members,
    actors: Actors,
    slots: Slots,
    decoder: Actions,
    mode: int,
) -> None:
    """Consult the controller, and draw the exploration noise or the random action."""
    for member in range(len(actors.keys)):
        control = members.controls[member]
        for env in range(slots.state.shape[1]):
            if slots.state[member, env] != RUNNING:
                continue
            rng = actors.streams[member, env]
            for index in range(slots.observation.shape[2]):
                actors.transitions[member, env, index] = slots.observation[member, env, index]
            if mode == RANDOM:
                decoder.randomise(slots.action[member, env], rng)
                continue
            if mode == LEARNING:
                controller.before_step(control, rng)
            decoder.draw_noise(actors.noise[member, env], rng)
        plasticity = slots.plasticity[member]
        members.steering[member, 0, 0] = plasticity * control.alpha * members.learning_rate
        members.steering[member, 0, 1] = control.gamma
        members.steering[member, 0, 2] = plasticity * min(control.temperature, 1e6)


@kernel
def remember(
    controller: Controller,
    members: Members,
    actors: Actors,
    slots: Slots,
    buffer: Buffer,
    normaliser: Normaliser,
    period: int,
    mode: int,
) -> bool:
    """Store the transitions. Returns whether any member is due an update."""
    observations, outputs, any_due = slots.observation.shape[2], slots.action.shape[2], False
    for member in range(len(actors.keys)):
        control, plasticity = members.controls[member], slots.plasticity[member]
        for env in range(slots.state.shape[1]):
            if not slots.stepped[member, env]:
                continue
            actors.sums[member, env, 0] += plasticity * control.alpha
            actors.sums[member, env, 1] += control.gamma
            actors.sums[member, env, 2] += plasticity * control.temperature
            if mode == FROZEN:
                continue
            row = actors.transitions[member, env]
            for index in range(outputs):
                row[observations + index] = slots.action[member, env, index]
            for index in range(observations):
                row[observations + outputs + index] = slots.observation[member, env, index]
            reward, terminated = slots.signals[member, env, 0], slots.terminated[member, env]
            first = slots.steps[member, env] == 1
            row[columns.ENV], row[columns.FIRST] = env, first
            row[columns.REWARD], row[columns.TERMINAL] = reward, terminated
            place = buffer.stored[member] % buffer.rows.shape[1]
            for index in range(len(row)):
                buffer.rows[member, place, index] = row[index]
            buffer.stored[member] += 1
            members.fresh[member] += mode == LEARNING and plasticity > 0
            controller.on_reward(control, np.float64(reward))
            if normaliser.enabled and plasticity > 0:
                taught = controller.teach(control, np.float64(reward), terminated)
                normaliser.observe(member, row, env, taught, first)
        members.due[member] = actors.acting[member] and members.fresh[member] >= period
        any_due |= members.due[member]
    return any_due


@kernel
def conclude(members: Members, actors: Actors, slots: Slots, mode: int) -> int:
    """Count the step, write the rows of the episodes that it ended, and start new ones."""
    status, envs = FINISHED, slots.state.shape[1]
    for member in range(len(actors.keys)):
        if not actors.acting[member]:
            continue
        tally = actors.tally[member]
        for env in range(envs):
            if slots.stepped[member, env]:
                tally.steps += 1
                if mode == LEARNING and not math.isfinite(slots.signals[member, env, 0]):
                    members.diverged[member] = True
        for env in range(envs):
            at = member, env
            if slots.state[at] == RUNNING and members.diverged[member]:
                slots.state[at], slots.success[at] = ENDED, np.nan
            if slots.state[at] != ENDED:
                continue
            slots.state[at], steps = IDLE, slots.steps[at]
            if steps:  # else the budget ran out before its first
                row = actors.rows[actors.places[at]]
                row.steps, row.env_steps, row.updates = steps, tally.steps, members.updates[member]
                row.total_reward, row.success = slots.total_reward[at], slots.success[at]
                row.alpha = actors.sums[member, env, 0] / steps
                row.gamma = actors.sums[member, env, 1] / steps
                row.temperature = actors.sums[member, env, 2] / steps
                row.diverged = 0
                tally.ended += 1
        status = max(status, _start_episodes(members, actors, slots, member))
    return status
