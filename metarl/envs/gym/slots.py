"""The Python side of a world: an instance of the env in each slot, and the arrays they fill."""

import math
from collections.abc import Sequence
from functools import cache
from pickle import PicklingError
from typing import Any, NoReturn

import numpy as np
from gymnasium.spaces import Discrete

from metarl.envs.gym.contents import dumps, layers, loads
from metarl.envs.gym.conversion import action_reader, action_rows, observation_writer, place_of
from metarl.envs.gym.faults import described
from metarl.envs.gym.generators import SwappedGenerators, swap_out
from metarl.envs.gym.inspection import own_name
from metarl.envs.gym.instance import Habits, Instance
from metarl.envs.gym.maker import EnvMaker, shown
from metarl.errors import UserError
from metarl.protocols import Task
from metarl.protocols.spaces import category_counts, first_categories

MOST_INFO_KEYS = 64
_NUMBER = (float, int, np.floating, np.integer, np.bool)


class Slots:
    """Each slot has a task, and the env's habits in it. Instances are made when first needed."""

    def __init__(
        self,
        maker: EnvMaker,
        tasks: Sequence[Task],
        habits: Sequence[Habits],
        success: str | None = None,
        activity: str = "a check before training",
    ) -> None:
        self.maker, self.tasks, self.habits = maker, tasks, habits
        self.success, self.activity, self.plain = success, activity, habits[0].plain
        seen, count = maker.sample.observation_space, len(tasks)
        self.categories = np.column_stack([first_categories(seen), category_counts(seen)])
        discrete = isinstance(seen, Discrete)
        self.numbers = np.zeros((count, len(self.categories)), np.int64 if discrete else float)
        self.observations = self.numbers.reshape(count) if discrete else self.numbers
        self.actions = action_rows(maker.sample.action_space, count)
        self.outcome = np.zeros(4)  # reward, terminated, truncated, success
        self._write = observation_writer(seen, self.numbers, "observation")
        self._action = action_reader(maker.sample.action_space, self.actions)
        self._outcome = self.outcome.data
        self._instances: dict[int, Instance] = {}
        self._copies: set[int] = set()  # closing these might close what their originals use
        self._owners = list(range(count))  # for each slot, the one whose instance it uses
        self._learner_slots = 1  # how many in a row are one learner's, if they share an instance
        self._steppers: list[Any] = [None] * count
        self._episodes = [0] * count
        self._seeds = [0] * count
        self._taken: list[list[Any]] = [[] for _ in tasks]  # the actions of this episode
        self._results: list[Any] = [None] * count
        self._info: list[dict[Any, list[float]]] = [{} for _ in tasks]
        self._noting = activity == "learning"
        self._swapped = None if self.plain else SwappedGenerators(entropy=True)

    def share_instances(self, learner_slots: int) -> None:
        """Among the slots of a learner or, in a plain env, among all that have the same task."""
        self._learner_slots, first = learner_slots, dict[object, int]()
        self._owners = [
            first.setdefault(repr(task) if self.plain else slot // learner_slots, slot)
            for slot, task in enumerate(self.tasks)
        ]

    def instance(self, slot: int) -> Instance:
        if (owner := self._owners[slot]) not in self._instances:
            self._instances[owner] = Instance(
                self.maker.make(self.tasks[owner]), self.habits[owner]
            )
        return self._instances[owner]

    def reset(self, slot: int, seed: int) -> None:
        instance, swapped = self.instance(slot), self._swapped
        self._episodes[slot] += 1
        self._seeds[slot], self._taken[slot], self._steppers[slot] = seed, [], instance.env.step
        if swapped and not swapped.active:
            swapped.swap_in(self.maker.shared_generators())
        try:
            result = instance.reset(seed, swapped.generators.values() if swapped else ())
            paired = isinstance(result, tuple | list) and len(result) == 2
            if not (paired and isinstance(result[1], dict | None)):
                raise UserError("reset must return two values, (observation, info)")
            self._write(slot, result[0])
        except Exception as error:  # the env's own code may raise anything
            self._fail(slot, error)

    def step(self, slot: int, _: int) -> None:
        if self._swapped and not self._swapped.active:
            self._swapped.swap_in(self.maker.shared_generators())
        action, outcome = self._action(slot), self._outcome
        self._taken[slot].append(action)
        try:
            result = self._results[slot] = self._steppers[slot](action)
            try:
                observation, outcome[0], outcome[1], outcome[2], info = result
            except (TypeError, ValueError):
                observation, outcome[0], outcome[1], outcome[2], info = _unpacked(result)
            self._write(slot, observation)
            if info and self._noting:
                _note(info, self._info[slot])
        except Exception as error:
            self._fail(slot, error)

    def judge(self, slot: int, _: int) -> None:
        terminated, _, info = (self._results[slot] or (False, False, None))[-3:]
        known = {**(info or {}), "terminated": terminated, "survived": not terminated}
        outcome = known.get(self.success)
        self.outcome[3] = math.nan if outcome is None else bool(outcome)

    def refuse(self, slot: int, index: int) -> None:
        """For the observation's `index`-th number, or for the reward if that is -1."""
        name, space = place_of(self.maker.sample.observation_space, max(index, 0), "observation")
        number = self.numbers[slot, index]
        if index < 0:
            name, number = "reward", self.outcome[0]
        counted = index >= 0 and self.categories[index, 1]
        why = f", outside its {space}" if counted else ", too large for a float32"
        said = "NaN" if math.isnan(number) else "infinite" if math.isinf(number) else None
        self._fail(slot, UserError(f"{name} is {said or f'{number:g}{why}'}"))

    def take_info(self) -> dict[str, np.ndarray]:
        totals: dict[str, np.ndarray] = {}
        for slot, noted in enumerate(self._info):
            for name, pair in noted.items():
                totals.setdefault(str(name), np.zeros((len(self.tasks), 2)))[slot] = pair
            noted.clear()
        return totals

    def carry_over(self, source: "Slots", always: bool) -> None:
        """Take on the state that outlasts the episodes of the source's instances."""
        shared = cache(self._shared)
        for slot in sorted(set(self._owners)):
            theirs = slot // self._learner_slots % len(source.tasks)
            original, task, habits = source.instance(theirs), self.tasks[slot], self.habits[slot]
            ours = self._instances.get(slot)
            moved = [*original.moved(), *(ours.moved() if ours else ())]
            whole = always or moved or (habits.keeps and not habits.idle)
            if whole and habits.small and source.tasks[theirs] == task:
                self._close(slot)
                self._instances[slot] = original.copy(habits, shared())
                self._copies.add(slot)
            elif kept := [x for x in (*habits.keeps, *moved) if x[1] not in map(own_name, task)]:
                self.instance(slot).take_from(original, kept, habits, shared())

    def close(self) -> None:
        for slot in list(self._instances):
            self._close(slot)

    def __getstate__(self) -> dict[str, Any]:
        """A plain env's episodes are played again. Any other's instances are kept whole."""
        if reason := next(filter(None, (each.uncopyable for each in self.habits)), None):
            raise PicklingError(f"{self.maker.id} cannot be saved: {reason}")
        swap_out()
        kept = ["_owners", "_learner_slots", "_copies", "_swapped"]
        kept += ["_episodes", "_seeds", "_taken", "_info"]
        return {
            "arguments": (self.maker, self.tasks, self.habits, self.success, self.activity),
            "instances": None if self.plain else dumps(self._instances, self._shared()),
            "numbers": self.numbers,
            "kept": {name: vars(self)[name] for name in kept},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Slots.__init__(self, *state["arguments"])
        vars(self).update(state["kept"])
        self.numbers[:] = state["numbers"]
        if state["instances"]:
            self._instances = loads(state["instances"], self._shared())
        for slot in np.flatnonzero(self._episodes).tolist():
            instance = self.instance(slot)
            self._steppers[slot] = instance.env.step
            if self.plain and self._owners[slot] == slot:
                instance.reset(self._seeds[slot], [])
                for action in self._taken[slot]:
                    instance.env.step(action)

    def _shared(self) -> dict[str, object]:
        """What copies of an instance have in common. Its classes may have no name to import."""
        classes = {f"class {n}": type(layer) for n, layer in enumerate(layers(self.maker.sample))}
        return self.maker.shared_generators() | classes

    def _close(self, slot: int) -> None:
        if (instance := self._instances.pop(slot, None)) and slot not in self._copies:
            instance.env.close()

    def _fail(self, slot: int, error: Exception) -> NoReturn:
        steps, task = len(self._taken[slot]), self.tasks[slot]
        when = f"{f'step {steps}' if steps else 'the reset'} of episode {self._episodes[slot]}"
        where = f"{self.activity}" + f", with {shown(task)}" * bool(task)
        raise UserError(f"{self.maker.id}, at {when} in {where}: {described(error)}") from error


def _unpacked(result: Any) -> tuple[Any, ...]:
    """A step's result, in which a number may come as an array of one."""
    count = len(result) if isinstance(result, tuple | list) else 1
    if count != 5:
        raise UserError(
            f"step returned {count} value{'s' * (count != 1)}"
            + ", which is the old Gym interface" * (count == 4)
            + "; Gymnasium's is (observation, reward, terminated, truncated, info)"
        )
    numbers = [np.asarray(value) for value in result[1:4]]
    for name, number in zip(("reward", "terminated", "truncated"), numbers, strict=True):
        if number.size != 1 or number.dtype.kind not in "biuf":
            raise UserError(f"{name} is {str(number)[:40]}, which is not one number")
    return result[0], *(number.item() for number in numbers), result[4]


def _note(info: dict[Any, Any], totals: dict[Any, list[float]]) -> None:
    for name, value in info.items():
        if isinstance(value, _NUMBER) and math.isfinite(value):
            if pair := totals.get(name):
                pair[0] += float(value)
                pair[1] += 1
            elif len(totals) < MOST_INFO_KEYS:
                totals[name] = [float(value), 1]
