"""Meta-training with one replay for all tasks, and a task model that is fitted to it."""

import math
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from metarl.deep.buffer import REWARD
from metarl.deep.experience.updater import columns_of
from metarl.deep.population import AgentPopulation
from metarl.deep.program import Program
from metarl.errors import UserError
from metarl.meta.context.belief import as_row
from metarl.meta.context.fitting import fit
from metarl.meta.context.table import MOST_OFFSET
from metarl.meta.context.wrapper import Transition
from metarl.meta.joint import carry_on, concluded
from metarl.protocols import Lesson, Parameters, Setup
from metarl.streams import derive

LEAST_VISIT = 200  # steps, so that very short episodes do not make very many lessons
LEAST_VISITS = 50  # even if that cuts very long trials short
STRAYING_SHARE = 0.6  # of the visits
LEAST_STEPS = 4  # for each step of warm-up, which a small budget shortens
ABREAST = 128  # trials whose beliefs are formed again at once


class OffPolicy:
    """Warms up on every task, then visits them in turns."""

    def __init__(self, method: Any, setup: Setup) -> None:
        self.method, replay, self._max_steps = method, setup.learner.experience, setup.env.max_steps
        self.warm_up, tasks = replay.warmup_steps, method.tasks
        if method.episodes_per_task:  # the model's updates take the place of some
            whole = tasks * method.episodes_per_task * self._max_steps
            steps = math.ceil((1 - method.model_share) * whole)
        elif method.steps < LEAST_STEPS * tasks:
            raise UserError(f"meta.steps must be at least {LEAST_STEPS} for each of meta.tasks")
        else:
            self.warm_up = min(self.warm_up, method.steps // (LEAST_STEPS * tasks))
            steps = whole = method.steps - tasks * self.warm_up
        if not 0 < tasks * self.warm_up <= replay.size:
            raise UserError(
                "meta=context first tells tasks apart by their random steps, so "
                "algo.warmup_steps × meta.tasks must be from 1 to algo.replay_size"
            )
        trial = method.trial_episodes * self._max_steps
        visit = trial * max(1, min(LEAST_VISIT, steps // tasks) // trial)
        visit = min(visit, max(-(-steps // tasks), min(trial, steps // LEAST_VISITS)))
        self._visits = [min(visit, steps - start) for start in range(0, steps, visit)]
        self._starts = [*accumulate([self.warm_up] * tasks + self._visits, initial=0)]
        last = bisect(self._starts, replay.size) - 1 - tasks  # a fit needs the replay unwrapped
        self._fits = {min(round(share * len(self._visits)), last) for share in (0, *method.refits)}
        self._updates = max(1, int(method.model_share * whole) // len(self._fits))
        self._turn = -tasks
        self._fitted: Sequence[torch.Tensor] = ()
        self._eventful: dict[
            int, tuple[np.ndarray, np.ndarray]
        ] = {}  # for a task: ever, and lately

    def lessons(self) -> list[Lesson]:
        tasks = self.method.tasks
        lessons = [carry_on(task, 0, warm_up=True) for task in range(1, tasks + 1)]
        for turn, steps in enumerate(self._visits):
            lesson = carry_on(turn % tasks + 1, math.ceil(steps / self._max_steps))
            lessons.append(lesson._replace(steps=steps, fill=True))
        return concluded(lessons, tasks)

    def update(self, initialisation: Parameters, learners: Any) -> Parameters:
        """The mean of the learner's parameters after each of the last visits, under one model."""
        self._turn += 1
        learners.collector.envs.forget()
        if self.method.particles and self.method.straying:
            self._set_straying(learners)
        if self._turn == 0 and self.method.centre_rewards:
            centre_rewards(learners)
        if self._turn in self._fits:
            self._refit(learners)
            relabel(learners)
        averaged = round(self.method.averaged_share * len(self._visits))
        count = self._turn - max(len(self._visits) - averaged, *self._fits) + 1
        if count < 2:
            return learners.parameters if count == 1 else initialisation
        return initialisation + (learners.parameters - initialisation) / count

    def _set_straying(self, learners: Any) -> None:
        """Else the policy would keep to where it first found reward, and miss the rest.

        A task that has shown no change of reward, and no ending, is searched at random. One that
        has, but not on its last visit, is named to the belief, which the next refit undoes.
        """
        tasks, rows, done = self.method.tasks, learners.buffer.rows, self._turn + self.method.tasks
        signals = rows[:, np.arange(*self._starts[done - 1 : done + 1]) % rows.shape[1], REWARD:]
        changed, task = (signals != signals[:, :1]).any(axis=(1, 2)), (done - 1) % tasks
        self._eventful[task] = changed | self._eventful.get(task, (False,))[0], changed
        if self._turn >= 0:
            envs, (ever, lately) = learners.collector.envs, self._eventful[done % tasks]
            left = max(0, 1 - self._turn / max(1, round(STRAYING_SHARE * len(self._visits))))
            envs.detours.chance[0], envs.detours.searching[:] = left * self.method.straying, ~ever
            envs.detours.sparse[:] = (
                2 * (np.diff(signals[..., 0]) != 0).sum(axis=1) < signals.shape[1]
            )
            envs.hints[:] = np.where(
                ever & ~lately & (self._turn < max(self._fits)), done % tasks, -1
            )

    def _refit(self, learners: AgentPopulation) -> None:
        envs: Any = learners.collector.envs
        tasks, actors, setup = self.method.tasks, learners.collector.actors, learners.setup
        lengths = np.diff(self._starts[: tasks + self._turn + 1])
        owners = np.repeat(np.arange(len(lengths)) % tasks, lengths)
        stored = map(torch.from_numpy, _plain(learners, learners.buffer.rows[:, : len(owners)]))
        keys = derive(derive(actors.keys, actors.tally["next_episode"] - 1), 0)
        data, backend = (as_row(*stored).numpy(), owners), (setup.device, setup.eager)
        model = envs.belief, envs.parameters
        self._fitted = fit(*model, *data, keys, self._updates, backend, self._fitted)
        learners.updates += self._updates


def centre_rewards(learners: Any) -> None:
    """Remove a mean so large that the critics would not see past it, unless episodes end early."""
    for member, stored in enumerate(learners.buffer.stored):
        rewards, terminal = learners.buffer.rows[member, :stored, REWARD:].T
        mean, spread = rewards.mean(dtype=float), rewards.std(dtype=float)
        if abs(mean) > MOST_OFFSET * spread > 0 and not terminal.any():
            learners.collector.envs.parameters.offset[member] = mean
            rewards -= np.float32(mean)
            learners.normaliser.moments[member, 2, -1] = stored * spread**2


def relabel(learners: AgentPopulation) -> None:
    """The replay holds the beliefs of an earlier model: form them again, trial by trial."""
    envs: Any = learners.collector.envs
    setup, observations = learners.setup, envs.inner.slots.observation.shape[-1]
    members, rows = np.arange(learners.size)[:, None], learners.buffer.rows
    observation, _, _, following, *_ = columns_of(setup.learner).split(rows)
    bounds = [
        np.append(np.flatnonzero(observation[member, :stored, -1] == 1), stored)  # 1/(1 + n)
        for member, stored in enumerate(learners.buffer.stored)
    ]
    evidence = envs.belief.blank(envs.parameters, ABREAST)
    seen = Transition.zeros(learners.size, ABREAST, observations, setup.learner.spaces.actions)
    wider = np.zeros((learners.size, ABREAST, observation.shape[-1]), np.float32)
    args, everyone = (envs.parameters, evidence, seen), np.ones(learners.size, bool)
    observe = Program(envs.belief.observe, args, wider, everyone, setup.device, setup.eager).run
    for first in range(0, max(map(len, bounds)) - 1, ABREAST):
        edges = np.stack([x.take(first + np.arange(ABREAST + 1), mode="clip") for x in bounds])
        for part in evidence:
            part.zero_()
        seen.moved[:] = 0
        observe()
        for step in range(np.diff(edges).max()):
            places = edges[:, :-1] + step
            going = places < edges[:, 1:]
            at = going.nonzero()[0], places[going]
            observation[(*at, np.s_[observations:])] = wider[going, observations:]
            taken = _plain(learners, rows[members, np.where(going, places, 0)])
            seen.observation[:], seen.action[:], seen.next_observation[:], seen.reward[:] = taken
            seen.moved[..., 0] = going
            observe()
            following[at] = wider[going]


def _plain(learners: Any, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """(s, a, s′, r), as the belief saw them."""
    envs, columns = learners.collector.envs, columns_of(learners.setup.learner)
    observation, action, reward, following, terminal, _ = columns.split(rows)
    own = envs.inner.slots.observation.shape[-1]
    return observation[..., :own], action, following[..., :own], reward + envs.shift(terminal)
