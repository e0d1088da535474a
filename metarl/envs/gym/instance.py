"""One instance of an env, seeded throughout at each reset."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from metarl.envs.gym.contents import (
    IDLE,
    Path,
    dumps,
    held_by,
    layers,
    loads,
    named,
    value_at,
    within,
)
from metarl.envs.gym.generators import is_generator, reseed

# These draw from `np_random` alone, and carry nothing from one episode to the next.
_PLAIN = tuple(
    f"gymnasium.envs.{name}"
    for name in ("classic_control", "toy_text", "mujoco", "box2d.lunar_lander")
)
_PASSING_SEED_ON = (*_PLAIN, "gymnasium.wrappers", "gymnasium.core")
_IMMUTABLE = {bool, int, float, str, type(None), np.bool, np.int64, np.float32, np.float64}
LONG_LOG = 32  # entries


def is_plain(env: gymnasium.Env) -> bool:
    base, *wrappers = map(type, layers(env))
    return base.__module__.startswith(_PLAIN) and all(each in IDLE for each in wrappers)


Attribute = tuple[int, str]  # the number of a layer, and a name in it


@dataclass(frozen=True)
class Habits:
    """What an env does beyond Gymnasium's contract, as far as the check before training saw."""

    plain: bool = False  # one of Gymnasium's own, with no wrapper that matters
    keeps: tuple[Attribute, ...] = ()  # those that outlast a reset
    idle: bool = False  # whether they are only records, which altered no episode
    logs: tuple[Path, ...] = ()  # the lists in them that only grow
    steady: tuple[Path, ...] = ()  # numbers and strings that never changed, though they may later
    uncopyable: str | None = None  # why a pickled copy would not go on as the original does
    small: bool = False  # whether it can be copied, and cheaply enough for every evaluation


class Instance:
    def __init__(self, env: gymnasium.Env, habits: Habits) -> None:
        self.env, self._base = env, env.unwrapped
        # Given a seed, Gymnasium's own classes only make a generator, which takes 12 µs.
        resets = (type(layer).reset for layer in layers(env))
        self._wants_seed = not all(each.__module__.startswith(_PASSING_SEED_ON) for each in resets)
        self._generators: list[Any] = []
        self._searches = 0 if habits.plain else 2  # the first reset may make more generators
        self._layers = layers(env)
        self._steady = [(path, value_at(self._layers, path)) for path in habits.steady]

    def reset(self, seed: int, shared: Iterable[Any]) -> Any:
        if self._searches:
            self._searches -= 1
            held = (value for _, value in held_by(self.env))
            self._generators = list({id(v): v for v in held if is_generator(v)}.values())
        reseed([self._base.np_random, *self._generators, *shared], seed)
        return self.env.reset(seed=seed if self._wants_seed else None)

    def moved(self) -> list[Attribute]:
        """Those that have changed after all, such as a level that rises on success."""
        now = ((path, was, value_at(self._layers, path)) for path, was in self._steady)
        return [
            path[:2] for path, was, value in now if type(value) is not type(was) or value != was
        ]

    def copy(self, habits: Habits, shared: dict[str, object]) -> "Instance":
        logs, copied_logs = self._long_logs(habits, shared)
        return loads(dumps(self, shared | logs), shared | copied_logs)

    def take_from(
        self, other: "Instance", names: list[Attribute], habits: Habits, shared: dict[str, object]
    ) -> None:
        """Copy these attributes, unless the two are wrapped differently."""
        theirs, ours = other._layers, self._layers
        if [type(layer).__name__ for layer in theirs] != [type(layer).__name__ for layer in ours]:
            return
        logs, copied_logs = other._long_logs(habits, shared)
        values = {}
        for number, name in (each for each in names if each[1] in vars(theirs[each[0]])):
            if type(value := vars(theirs[number])[name]) in _IMMUTABLE:
                vars(ours[number])[name] = value
            elif (key := repr((number, name))) in logs:
                vars(ours[number])[name] = copied_logs[key]
            elif habits.idle and _is_flat(value):
                vars(ours[number])[name] = value.copy()
            else:
                values[number, name] = value
        if not values:  # pickling would take longer than most episodes
            return
        saved = dumps(values, shared | logs | named(theirs))
        copies = loads(saved, shared | copied_logs | named(ours))
        for (number, name), value in copies.items():
            vars(ours[number])[name] = value
        if any(is_generator(each) for _, each in within(copies, (0,), set())):
            self._searches = max(self._searches, 1)

    def _long_logs(self, habits: Habits, shared: dict[str, object]) -> tuple[dict, dict]:
        """And copies that share their old entries, so that evaluations do not grow slower."""
        stack, logs, copies = self._layers, {}, {}
        for path in habits.logs:
            if type(log := value_at(stack, path)) is list and len(log) > LONG_LOG:
                logs[repr(path)], copies[repr(path)] = log, log.copy()
                if _is_flat(last := log[-1]):  # which the next reset may still add to
                    copies[repr(path)][-1] = last.copy()
                elif type(last) not in _IMMUTABLE:
                    outside = shared | named(stack)
                    copies[repr(path)][-1] = loads(dumps(last, outside), outside)
        return logs, copies


def _is_flat(value: Any) -> bool:
    items = value.values() if type(value) is dict else value
    return type(value) in (list, deque, dict) and _IMMUTABLE.issuperset(map(type, items))
