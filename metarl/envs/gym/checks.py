"""Trying an env before training, to see that it is sound and repeats itself, and its habits."""

import pickle
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from metarl.envs.gym.contents import Path, dumps, held_by, layers, named, value_at
from metarl.envs.gym.counters import SharedNumber, is_number, shared_numbers
from metarl.envs.gym.generators import swap_out
from metarl.envs.gym.instance import Attribute, Habits
from metarl.envs.gym.maker import EnvMaker, shown
from metarl.envs.gym.slots import Slots
from metarl.envs.gym.world import open_world
from metarl.errors import UserError, one_line
from metarl.protocols import Task
from metarl.protocols.spaces import category_counts
from metarl.streams import STREAM

STEPS = 24
SMALL_BYTES = 2**18
FEWEST_TWINS, MOST_TWINS, TWIN_SECONDS = 3, 10, 0.1
LATE = 10**6  # added to a counter, to see the env as it is late in a long run
SERIAL = 2**40  # a larger integer is an address, a UUID or a clock's nanoseconds
MOST_STEADY, MOST_COUNTERS = 64, 10
_SCALAR = int | float | str | np.number | np.bool


def check(maker: EnvMaker, task: Task, plain: bool, reproducible: bool) -> Habits:
    """Raises UserError for an env that is unsound, or that should be `reproducible` and is not."""
    with _trying(maker, task, Habits(plain)) as trial:
        shared = shared_numbers(maker)
        trial.check_one_step()
        if reproducible:
            trial.require_equal_instances()
            trial.require_equal_episodes(shared)
        if plain:
            return trial.habits
        trial.habits = trial.with_kept_attributes()
        return trial.with_copying(replace(trial.habits, idle=not trial.lasting_state(rewards=True)))


def lasting_state(maker: EnvMaker, task: Task, habits: Habits, rewards: bool) -> list[str]:
    """The attributes that outlast a reset, if they alter observations or, with `rewards`, more."""
    with _trying(maker, task, habits) as trial:
        return trial.lasting_state(rewards)


@contextmanager
def _trying(maker: EnvMaker, task: Task, habits: Habits) -> Iterator["_Trial"]:
    trial = _Trial(maker, task, habits)
    try:
        yield trial
    finally:
        swap_out()
        for slots in trial.opened:
            slots.close()


class _Trial:
    def __init__(self, maker: EnvMaker, task: Task, habits: Habits) -> None:
        self.maker, self.task, self.habits = maker, task, habits
        self.opened: list[Slots] = []

    def check_one_step(self) -> None:
        slots, rng = self._fresh(), np.zeros(1, STREAM)[0]
        world = open_world(slots)
        world.reset(0, rng)
        for name, value in self.maker.split(self.task)[1].items():
            found = getattr(self.maker.owner(slots.instance(0).env, name), name)
            if not _near(found, value):
                raise UserError(
                    f"{name} is no task parameter of {self.maker.id}: reset() overwrites it"
                )
        world.step(0, self._action(np.random.default_rng(0)), rng)

    def require_equal_instances(self) -> None:
        """After the same reset they may differ in clocks, durations and serial numbers alone."""
        twins: list[dict[Path, Any]] = []
        differing: list[Path] = []
        longest = 0.0  # that an instance took to make and reset, in seconds
        deadline = time.process_time() + (0 if self.habits.plain else TWIN_SECONDS)
        while len(twins) < MOST_TWINS and (
            differing or len(twins) < FEWEST_TWINS or time.process_time() < deadline
        ):
            start = time.perf_counter()
            twins.append(_contents_after_reset(self._fresh()))
            longest = max(longest, time.perf_counter() - start)
            found = {path: [twin.get(path) for twin in twins] for path in twins[0]}
            differing = [path for path, values in found.items() if _drawn(values, longest)]
        if differing:
            self._refuse(f"its {differing[0][1]} differs from one instance to the next")

    def require_equal_episodes(self, shared_before: dict[Path, SharedNumber]) -> None:
        first = self._play(self._fresh())
        if self._play(self._fresh()) != first:
            self._refuse("two instances answer the same seed and actions differently")
        now = shared_numbers(self.maker)
        moved = [
            path for path, was in shared_before.items() if now.get(path, was).value != was.value
        ]
        for path in moved[:MOST_COUNTERS]:
            (slots := self._fresh()).instance(0)
            counter = shared_numbers(self.maker).get(path, now[path])  # it may count instances
            counter.set(counter.value + LATE)
            try:
                later = self._play(slots)
            finally:
                counter.set(counter.value)
            if later != first:
                self._refuse(f"it depends on {counter.name}, which instances share")

    def with_kept_attributes(self) -> Habits:
        """Those that tell of earlier episodes, or of the seed of the first reset."""
        slots, other = self._fresh(), self._fresh()
        fresh, twin = _contents_after_reset(slots), _contents_after_reset(self._fresh())
        self._play(slots, seed=1)
        other.reset(0, 1)
        changing = set(_differences(fresh, _contents(other)))
        for _ in range(3):
            self._play(slots, seed=None, steps=1)
            changing.update(_differences(fresh, _contents(slots)))
        paths = _differences(fresh, _contents_after_reset(slots))
        own = set(_differences(fresh, twin))  # such as a serial number
        paths += [p for p in _differences(fresh, _contents_after_reset(other)) if p not in own]
        new = layers(self._fresh().instance(0).env)
        scalars = [p for p in sorted(fresh, key=len) if isinstance(value_at(new, p), _SCALAR)]
        steady = [p for p in scalars if p not in changing and value_at(new, p) == fresh[p]]
        copyable = _copyable(new, steady[:MOST_STEADY])
        steady = [path for path in steady[:MOST_STEADY] if path[:2] in copyable]
        keeps = _copyable(layers(slots.instance(0).env), paths)
        logs = self._logs(slots, keeps)
        return replace(self.habits, keeps=tuple(keeps), logs=logs, steady=tuple(steady))

    def _logs(self, slots: Slots, keeps: list[Attribute]) -> tuple[Path, ...]:
        """The lists to which more play adds entries, and leaves the old ones as they were."""
        stack = layers(env := slots.instance(0).env)
        lists = {
            path: (value, len(value), dumps(value[:-1], named(stack)))
            for path, value in held_by(env)
            if type(value) is list and path[:2] in keeps and value_at(stack, path) is value
        }
        self._play(slots, seed=2, steps=STEPS if lists else 0)
        return tuple(
            path
            for path, (log, size, old) in lists.items()
            if 1 < size < len(log) and dumps(log[: size - 1], named(stack)) == old
        )

    def lasting_state(self, rewards: bool) -> list[str]:
        def episodes(slots: Slots) -> list[bytes]:
            said = self._play(slots)
            return said if rewards else said[0::3] + said[1::3]

        if not self.habits.keeps:
            return []
        first, used = episodes(self._fresh()), self._fresh()
        self._play(used, seed=1)
        stack = layers(used.instance(0).env)
        names = [f"{type(stack[n]).__name__}.{name}" for n, name in self.habits.keeps]
        if episodes(used) != first:
            return names
        for (number, name), title in zip(self.habits.keeps[:MOST_COUNTERS], names, strict=False):
            if is_number(count := vars(stack[number]).get(name)):
                vars(stack[number])[name] = count + LATE
                with suppress(UserError):  # it may be an index, which has no such value
                    if episodes(used) != first:
                        return [title]
                vars(stack[number])[name] = count
        return []

    def with_copying(self, habits: Habits) -> Habits:
        slots = self._fresh()
        self._play(slots, steps=3)
        try:
            copy = pickle.loads(saved := pickle.dumps(slots))
            same = self._play(copy, seed=None) == self._play(slots, seed=None)
        except Exception as error:  # an attribute's own pickling may raise anything
            return replace(habits, uncopyable=one_line(error))
        if not same:
            return replace(habits, uncopyable="a pickled copy of it goes on differently")
        return replace(habits, small=len(saved) < SMALL_BYTES)

    def _fresh(self) -> Slots:
        self.opened.append(Slots(self.maker, [self.task], [self.habits]))
        return self.opened[-1]

    def _play(self, slots: Slots, seed: int | None = 0, steps: int = STEPS) -> list[bytes]:
        """Under random actions: each step's two observations and outcome."""
        rng, said = np.random.default_rng(seed or 0), []
        if seed is not None:
            slots.reset(0, seed)
        for step in range(1, steps + 1):
            said.append(slots.numbers.tobytes())
            slots.actions[0] = self._action(rng)
            slots.step(0, 0)
            said += [slots.numbers.tobytes(), slots.outcome.tobytes()]
            if slots.outcome[1:3].any() or step % min(self.maker.max_steps, STEPS // 2) == 0:
                slots.reset(0, int(rng.integers(2**32)))
        return said

    def _action(self, rng: np.random.Generator) -> Any:
        space = self.maker.sample.action_space
        if not isinstance(space, Box):
            return rng.integers(category_counts(space)).reshape(-1 if space.shape else ())
        low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        nearest = np.clip(0, low, high)
        return rng.uniform(np.maximum(low, nearest - 1), np.minimum(high, nearest + 1))

    def _refuse(self, reason: str) -> None:
        raise UserError(
            f"{self.maker.id}{f' with {shown(self.task)}' * bool(self.task)} cannot give the same "
            f"rows twice: {reason}. Draw from self.np_random in reset, or set "
            "env.reproducible=false to run it anyway"
        )


def _contents_after_reset(slots: Slots) -> dict[Path, Any]:
    slots.reset(0, 0)
    return _contents(slots)


def _contents(slots: Slots) -> dict[Path, Any]:
    """The numbers, strings, sets and lengths in an env, in forms that compare."""
    found: dict[Path, Any] = {}
    for path, value in held_by(slots.instance(0).env):
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            found[path] = value.tobytes()
        elif isinstance(value, _SCALAR):
            found[path] = value if value == value else b"NaN"
        elif isinstance(value, set):
            found[path] = frozenset(value)
        elif isinstance(value, list | dict | deque):
            found[path] = len(value)
    return found


def _copyable(stack: list[Any], paths: list[Path]) -> list[Attribute]:
    """Of the attributes that the paths start from, those that can be pickled."""
    found = []
    for number, name in dict.fromkeys(path[:2] for path in paths):
        with suppress(Exception):
            dumps(vars(stack[number])[name], named(stack))
            found.append((number, name))
    return found


def _differences(one: dict[Path, Any], other: dict[Path, Any]) -> list[Path]:
    return [path for path in one | other if one.get(path) != other.get(path)]


def _drawn(values: list[Any], longest: float) -> bool:
    """Strings and sets may hold names made for one instance, so episodes alone judge those."""
    if len(set(values)) == 1 or any(isinstance(each, str | frozenset | None) for each in values):
        return False
    durations = all(type(each) is float and 0 <= each <= longest for each in values)
    if durations or all(type(each) is int and each > SERIAL for each in values):
        return False
    return not all(
        isinstance(a, Real) and isinstance(b, Real) and a < b for a, b in pairwise(values)
    )


def _near(found: Any, value: Any) -> bool:
    """A property may keep its value as a float32."""
    if np.shape(found) != np.shape(value):
        return False
    if np.asarray(found).dtype.kind == np.asarray(value).dtype.kind == "f":
        return np.allclose(found, value, rtol=1e-6, atol=0)
    return np.array_equal(found, value)
