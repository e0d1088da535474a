"""Off-policy learning: after every step, an update on transitions drawn from all those stored."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from metarl.control import uses, watches_steps
from metarl.deep.binding import bind
from metarl.deep.bookkeeping import Members, step_of
from metarl.deep.buffer import ENV, FIRST, REWARD, TERMINAL, Buffer, Columns
from metarl.deep.data import Batch, Steering
from metarl.deep.encoding import count_features
from metarl.deep.experience.updater import Learning, Updater, columns_of, in_units
from metarl.deep.networks import Networks
from metarl.deep.normaliser import Normaliser
from metarl.jit import kernel
from metarl.protocols import Controller
from metarl.streams import below, fill_normal
from metarl.tape.simd import expect

REVIEW_PERIOD = 100  # steps


@dataclass(frozen=True)
class Replay:
    """The agent's `update` gets a `Batch`, and returns its TD errors.

    After every `delay` of those, its `update_delayed` gets the same batch. With `n_step`, a row
    spans up to so many steps of an episode, and its `terminal` holds the further discount too.
    """

    size: int
    batch_size: int
    warmup_steps: int
    delay: int = 1
    noise_draws: int = 0
    n_step: int = 1

    envs: ClassVar = 1
    period: ClassVar = 1

    @property
    def samples_per_step(self) -> int:
        return self.batch_size

    def round_steps(self, asked: int, updates: np.ndarray) -> Any:
        """With one env, the length of a round changes no number."""
        return asked

    def capacity(self, steps: int, max_steps: int) -> int:
        return min(steps, self.size)

    def updater(self, learning: Learning) -> Updater:
        return ReplayUpdater(learning, self)


class _Draws(NamedTuple):
    batch: np.ndarray
    noise: np.ndarray
    td_error: np.ndarray  # of the batch's first row
    plain_due: np.ndarray
    delayed_due: np.ndarray
    places: np.ndarray  # scratch space: the rows that were drawn


class _History(NamedTuple):
    rows: np.ndarray
    stored: int
    earlier: int
    columns: Columns
    features: int  # the env's own, without those that an initialiser adds

    @property
    def length(self) -> int:
        return min(self.stored - self.earlier, len(self.rows))

    def steps(self, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self.rows[(self.stored - 1 - ages) % len(self.rows)].astype(float)
        seen, action, reward, following, _, _ = self.columns.split(rows)
        seen, following = seen[:, : self.features], following[:, : self.features]
        return np.hstack([seen, action]), np.hstack([following - seen, reward])


class ReplayUpdater(Updater):
    def __init__(self, learning: Learning, replay: Replay) -> None:
        super().__init__(learning, replay)
        setup, _, members, actors, normaliser, buffer = learning
        batch = self.floats(replay.batch_size, buffer.rows.shape[2])
        noise = self.floats(replay.noise_draws * replay.batch_size * setup.learner.spaces.actions)
        places = np.zeros(replay.batch_size, np.int64)
        draws = _Draws(batch, noise, self.floats(1), members.due.copy(), members.due.copy(), places)
        due = {True: draws.delayed_due} | ({False: draws.plain_due} if replay.delay > 1 else {})
        self._programs = [
            self.program(partial(_update, delayed), (batch, noise), draws.td_error, active)
            for delayed, active in due.items()
        ]
        shared = setup.controller, members, buffer, normaliser, draws
        watching = watches_steps(setup.controller)
        self._sample = bind(_sample, *shared, actors.streams, replay.delay, replay.n_step, watching)
        self._report = bind(_report, *shared)
        self._reviewing = uses(setup.controller, "review_replay")

    def after_step(self) -> None:
        delayed, plain = self._sample.run()
        if delayed:
            self._programs[0].run()
        if plain:
            self._programs[1].run()
        if self._report.run() and self._reviewing:
            self._review()

    def _review(self) -> None:
        setup, _, members, _, _, buffer = self.learning
        layout = columns_of(setup.learner), count_features(setup.env.observation_space)
        due = members.due & ~members.diverged & (buffer.stored % REVIEW_PERIOD == 0)
        for member in np.flatnonzero(due):
            counts = int(buffer.stored[member]), int(members.earlier[member])
            history = _History(buffer.rows[member], *counts, *layout)
            setup.controller.review_replay(members.controls[member], history)


def _update(
    delayed: bool,
    agent: Any,
    nets: Networks,
    units: Tensor,
    steering: Steering,
    rows: Tensor,
    noise: Tensor,
) -> Tensor:
    observation, action, reward, following, terminal, _ = in_units(agent, rows, units)
    draws = noise.unflatten(1, (agent.experience.noise_draws, *action.shape[1:])).unbind(1)
    batch = Batch(observation, action, reward, following, terminal, draws)
    td_errors = agent.update(nets, batch, steering)
    steering.log(td_error=td_errors.abs())
    if delayed:
        agent.update_delayed(nets, batch, steering)
    return td_errors[:, 0]


@kernel
def _sample(
    controller: Controller,
    members: Members,
    buffer: Buffer,
    normaliser: Normaliser,
    draws: _Draws,
    streams: np.ndarray,
    delay: int,
    n_step: int,
    newest_first: bool,
) -> tuple[bool, bool]:
    """Uniformly, with replacement. With `newest_first`, the latest step's δ comes at no cost."""
    batch, rows = draws.batch, buffer.rows
    capacity, end = rows.shape[1], rows.shape[2] + ENV  # where the next observation ends
    for member in range(len(batch)):
        draws.plain_due[member] = draws.delayed_due[member] = False
        if not members.due[member]:
            continue
        control, rng, stored = members.controls[member], streams[member, 0], buffer.stored[member]
        newest, held = (stored - 1) % capacity, min(stored, capacity)
        span = int(max(1.0, min(held, controller.replay_span(control))))
        reach = max(controller.replay_n_step(control, n_step), 1)
        normaliser.publish(member)
        for index in range(batch.shape[1]):  # all are asked for first, so that the waits overlap
            place = below(rng, span)
            if span < held:
                place = (newest - place) % capacity
            draws.places[index] = place = newest if newest_first and index == 0 else place
            start = np.int64(rows[member, place].ctypes.data) // 4
            expect(start)
            expect(start + rows.shape[2] - 1)
        for index, place in enumerate(draws.places):
            buffer.fetch(member, place, batch, index)
            total, discount = 0.0, 1.0
            for step in range(reach):
                reward, terminal = rows[member, place, REWARD], rows[member, place, TERMINAL]
                total += discount * controller.teach(control, np.float64(reward), terminal != 0)
                following = place + 1 if place + 1 < capacity else 0
                if step + 1 == reach or place == newest or rows[member, following, FIRST]:
                    break
                place, discount = following, discount * control.gamma
            if step:
                for column in range(end - len(normaliser.real), end):
                    batch[member, index, column] = rows[member, place, column]
            batch[member, index, REWARD] = total
            batch[member, index, TERMINAL] = 1 - discount * (1 - terminal)
        fill_normal(rng, draws.noise[member])
        members.updates[member] += 1
        draws.delayed_due[member] = members.updates[member] % delay == 0
        draws.plain_due[member] = not draws.delayed_due[member]
    return bool(draws.delayed_due.any()), bool(draws.plain_due.any())


@kernel
def _report(
    controller: Controller, members: Members, buffer: Buffer, normaliser: Normaliser, draws: _Draws
) -> bool:
    """Show the controller the latest step. Returns whether any member is due a review."""
    review = False
    for member in range(len(members.due)):
        if members.due[member]:
            row = buffer.rows[member, (buffer.stored[member] - 1) % buffer.rows.shape[1]]
            td_error, scale = draws.td_error[member, 0], normaliser.units[member, 1, -1]
            controller.after_step(members.controls[member], step_of(members, row, td_error, scale))
            members.diverged[member] |= not math.isfinite(td_error)
            members.fresh[member] = 0
            members.steering[member, 0, 3] += 1
            review |= buffer.stored[member] % REVIEW_PERIOD == 0
    return review
