"""A population of tabular learners."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from metarl.control import control_type, new_controls, set_all, with_own_arrays
from metarl.jit import Call, Class, compiled
from metarl.protocols import Footprint, Parameters, Quota, Scalars, Setup, Task, World
from metarl.protocols.hooks import EnvHooks
from metarl.store.rows import blank_rows
from metarl.streams import STREAM, Keys, derive
from metarl.tabular.episode import Members, play_episodes, play_greedily
from metarl.tabular.numbering import numbered, table_size


def tabular(cls: Class) -> Class:
    """Make a NamedTuple of settings a tabular learner. `algos/q_learning.py` shows the methods."""
    cls.population = TabularPopulation  # type: ignore[attr-defined]
    return compiled(cls)


def is_tabular(learner: Any) -> bool:
    return issubclass(learner.population, TabularPopulation)


def count_actions(setup: Setup) -> int:
    return table_size(setup.env)[1]


def table_shape(setup: Setup) -> tuple[int, int]:
    return setup.learner.population.shape(setup)


class TabularPopulation:
    columns: Sequence[str] = ("eval_return", "greedy_steps", "success")

    def __init__(self, setup: Setup, members: int, steps: int) -> None:
        self._given, self.setup = setup, (setup := with_own_arrays(setup))
        self.updates, self._hooks = np.zeros(members, np.int64), EnvHooks(setup.env)
        self._world: Any = None
        self._restarted = True
        self._members = Members(
            tables=np.zeros((members, *table_shape(setup))),
            controls=new_controls(setup, members),
            keys=np.zeros(members, np.uint64),
            budget=np.zeros(members, np.int64),
            rows=blank_rows(members),
            streams=np.zeros((members, 2), STREAM),
        )
        self.rows, self.controls = self._members.rows, self._members.controls

    @staticmethod
    def shape(setup: Setup) -> tuple[int, int]:
        states, actions = table_size(setup.env)
        return states, setup.learner.columns(actions)

    @staticmethod
    def footprint(setup: Setup, steps: int) -> Footprint:
        states, columns = table_shape(setup)
        size = 8 * states * columns
        seconds = EnvHooks(setup.env).step_seconds * min(setup.env.max_steps, max(states, 500))
        state_bytes = 2 * size + control_type(setup).itemsize
        return Footprint(size, state_bytes, 256, seconds, warmup_steps=0, uses_device=False)

    @staticmethod
    def initial_parameters(setup: Setup, key: int) -> np.ndarray:
        return np.zeros(table_shape(setup)).ravel()

    @property
    def parameters(self) -> Parameters:
        return self._members.tables.reshape(len(self.updates), -1).copy()

    def restart(self, parameters: Parameters) -> None:
        self._members.tables[:] = parameters.reshape(self._members.tables.shape)
        self.setup, self._restarted = with_own_arrays(self._given), True
        self._members.controls[:] = new_controls(self.setup, len(parameters))

    def assign(self, tasks: Sequence[Task], changed: bool) -> None:
        self._tasks, self._changed = tasks, changed
        left, self._world = self._world, self._open(tasks, evaluating=False)
        if not self._restarted:
            self._hooks.carry_over(left, self._world)
        self._restarted = False
        self._learn, self._trial = self._bind(learning=True), self._bind(learning=False)
        vars(self).pop("_evaluation", None)

    def warm_up(self, keys: Keys, budget: np.ndarray) -> None:
        """There is no replay to fill."""

    def learn(self, quota: Quota) -> None:
        self._play(self._learn, quota)
        self.updates += self.rows["steps"]

    def trial(self, quota: Quota) -> None:
        set_all(self.setup.controller, self._members.controls, True)
        self._play(self._trial, quota)

    def evaluate(self, keys: Keys, wanted: np.ndarray) -> dict[str, np.ndarray]:
        world, call = self._evaluation
        self._hooks.carry_over(self._world, world)
        self._members.keys[:], self._members.budget[:] = keys, wanted
        call.run()
        return {name: self.rows[name] for name in ("eval_return", "greedy_steps")}

    def take_scalars(self) -> Scalars:
        return {f"info_{name}": sums for name, sums in self._hooks.take_info(self._world).items()}

    def _play(self, call: Call, quota: Quota) -> None:
        self._members.keys[:] = derive(quota.keys, quota.next_episode)
        np.minimum(quota.steps, self.setup.env.max_steps, out=self._members.budget)
        self._members.budget[quota.episodes == 0] = 0
        call.run()

    def _open(self, tasks: Sequence[Task], evaluating: bool) -> World:
        world = self.setup.env.world(tasks, self._changed, evaluating=evaluating)
        self._hooks.play_in_turn(world, len(tasks) // len(self.updates))
        return world

    def _bind(self, learning: bool) -> Call:
        setup, scratch = self.setup, np.zeros(count_actions(self.setup))
        parts = (setup.learner, numbered(setup.env, self._world), setup.controller, setup.transform)
        return play_episodes.bind(*parts, self._members, scratch, learning)

    @cached_property
    def _evaluation(self) -> tuple[World, Call]:
        env = self.setup.env
        tasks = [task for task in self._tasks for _ in range(env.evaluation_starts)]
        world, sizes = self._open(tasks, True), (env.evaluation_starts, count_actions(self.setup))
        return world, play_greedily.bind(numbered(env, world), self._members, *sizes, env.max_steps)
