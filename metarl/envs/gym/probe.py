"""Trying an env before training, to see that it is sound and repeats itself, and its habits."""

import pickle
import time
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from metarl.envs.gym.contents import Path, dumps, held_by, layers, named
from metarl.envs.gym.generators import give_back, states_of
from metarl.envs.gym.instance import Habits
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


def probe(maker: EnvMaker, task: Task, plain: bool, reproducible: bool) -> Habits:
    """Raises UserError for an env that is unsound, or that should be `reproducible` and is not."""
    trial = _Trial(maker, task, Habits(plain))
    try:
        counters = [each for each in maker.shared_values() if isinstance(each[2], Real)]
        trial.check_one_step()
        if reproducible:
            trial.require_equal_instances()
            trial.require_equal_episodes(counters)
        if plain:
            return trial.habits
        habits = replace(
            trial.habits,
            draws_from=trial.generators_used(),
            keeps=trial.attributes_kept(),
        )
        return trial.with_copying(habits)
    finally:
        give_back()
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
        """After the same reset they may differ in clocks and serial numbers alone."""
        twins: list[dict[Path, Any]] = []
        differing: list[Path] = []
        deadline = time.process_time() + (0 if self.habits.plain else TWIN_SECONDS)
        while len(twins) < MOST_TWINS and (
            differing or len(twins) < FEWEST_TWINS or time.process_time() < deadline
        ):
            twins.append(_contents_after_reset(self._fresh()))
            found = {path: [twin.get(path) for twin in twins] for path in twins[0]}
            differing = [path for path, values in found.items() if _drawn(values)]
        if differing:
            self._refuse(f"its {differing[0][1]} differs from one instance to the next")

    def require_equal_episodes(self, counters: list[tuple[Any, str, Any]]) -> None:
        first = self._play(self._fresh())
        if self._play(self._fresh()) != first:
            self._refuse("two instances answer the same seed and actions differently")
        for owner, name, before in counters:
            if isinstance(now := getattr(owner, name), Real) and now != before:
                (slots := self._fresh()).instance(0)
                now = getattr(owner, name)  # it may count instances
                setattr(owner, name, now + 10**6)  # as late in a long run
                try:
                    later = self._play(slots)
                finally:
                    setattr(owner, name, now)
                if later != first:
                    self._refuse(f"it depends on {owner.__name__}.{name}, which instances share")

    def generators_used(self) -> tuple[str, ...]:
        slots = self._fresh()
        slots.reset(0, 0)
        before = states_of(self.maker.shared_generators())
        self._play(slots)
        after = states_of(self.maker.shared_generators())
        return tuple(name for name in after if after[name] != before[name])

    def attributes_kept(self) -> tuple[tuple[int, str], ...]:
        """Those that tell of earlier episodes."""
        slots = self._fresh()
        fresh = _contents_after_reset(slots)
        self._play(slots, seed=1)
        used = _contents_after_reset(slots)
        paths = [path for path in fresh | used if fresh.get(path) != used.get(path)]
        stack, kept = layers(slots.instance(0).env), []
        for number, name in dict.fromkeys(path[:2] for path in paths):
            with suppress(Exception):  # what cannot be pickled cannot be carried
                dumps(vars(stack[number])[name], named(stack))
                kept.append((number, name))
        return tuple(kept)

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
        self.opened.append(Slots(self.maker, [self.task], self.habits))
        return self.opened[-1]

    def _play(self, slots: Slots, seed: int | None = 0, steps: int = STEPS) -> list[bytes]:
        """All that the env says under random actions. It is left within an episode."""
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
    """The numbers, strings and sets in an env, in forms that compare."""
    slots.reset(0, 0)
    found: dict[Path, Any] = {}
    for path, value in held_by(slots.instance(0).env):
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            found[path] = value.tobytes()
        elif isinstance(value, int | float | str | np.number | np.bool):
            found[path] = value if value == value else b"NaN"
        elif isinstance(value, set):
            found[path] = frozenset(value)
    return found


def _drawn(values: list[Any]) -> bool:
    """Strings and sets may hold names made for one instance, so episodes alone judge those."""
    if len(set(values)) == 1 or any(isinstance(each, str | frozenset | None) for each in values):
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
