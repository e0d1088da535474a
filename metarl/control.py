"""The record through which a controller steers a learner, and the decorator that makes one."""

import dis
import inspect
import math
from collections.abc import Mapping
from copy import deepcopy
from numbers import Number
from typing import Any

import numpy as np

from metarl.errors import UserError
from metarl.jit import Class, compiled, kernel
from metarl.protocols import Control, Controller, History, Setup, Step, Transition
from metarl.protocols.spaces import count_values
from metarl.streams import Stream

# These start at the learner's settings. A controller's `memory` adds fields that start at 0.
STEERED = ("alpha", "gamma", "temperature")
_WRITES = ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE")
MEMORY_BYTES = 2**28


class _Idle:
    memory = ()

    def start(self, control: Control) -> None: ...
    def before_step(self, control: Control, rng: Stream) -> None: ...
    def on_reward(self, control: Control, reward: float) -> None: ...
    def after_step(self, control: Control, step: Step) -> None: ...
    def review_replay(self, control: Control, history: History) -> None: ...
    def freeze(self, control: Control) -> None: ...

    def teach(self, control: Control, reward: float, terminated: bool) -> float:
        return reward

    def choose_action(self, control: Control, table: np.ndarray, state: int, rng: Stream) -> int:
        return -1

    def revise_table(
        self, control: Control, learner: Any, table: np.ndarray, step: Transition
    ) -> None: ...

    def for_learner(self, learner: Any) -> Any:
        return self

    def replay_span(self, control: Control) -> float:
        return math.inf

    def replay_n_step(self, control: Control, usual: int) -> int:
        return usual


def controller(cls: Class) -> Class:
    """Make a NamedTuple of settings a controller. The hooks that it leaves out do nothing.

    `memory` lists the names of numbers, or maps names to shapes, in which "states" and "actions"
    stand for how many the env has: `{"visits": ("states", "actions"), "total": ()}`.
    """
    for name, default in vars(_Idle).items():
        if not name.startswith("_") and not hasattr(cls, name):
            setattr(cls, name, default)
    return compiled(cls)


def uses(steering: object, hook: str) -> bool:
    return getattr(type(steering), hook) is not getattr(_Idle, hook)


def watches_steps(steering: Controller) -> bool:
    return uses(steering, "after_step")


def steers(steering: Controller) -> bool:
    """Whether it has any hook of its own."""
    return any(uses(steering, name) for name, x in vars(_Idle).items() if inspect.isfunction(x))


def check_teaching(steering: Controller) -> None:
    """Deep learners ask `teach` about a step many times, so whatever it wrote would pile up."""
    cls, waiting, seen = type(steering), [type(steering).teach], set()
    while waiting:
        seen.add(function := waiting.pop())
        if any(x.opname.startswith(_WRITES) for x in dis.get_instructions(function)):
            raise UserError(
                f"{cls.__name__}.teach writes to control, but a deep learner asks it about old "
                "steps too; keep statistics in on_reward"
            )
        called = (getattr(cls, x, function.__globals__.get(x)) for x in function.__code__.co_names)
        waiting += [each for each in called if inspect.isfunction(each) and each not in seen]


def holds_arrays(part: object) -> bool:
    """Whether a tuple of settings has a field, at any depth, that its methods could write to."""
    if not isinstance(part, tuple):
        return False
    constant = Number | str | bytes | np.bool | tuple | None
    return any(holds_arrays(field) or not isinstance(field, constant) for field in part)


def with_own_arrays(setup: Setup) -> Setup:
    """The setup for a population's one member, with a copy of each part that `holds_arrays`."""
    parts = {"learner": setup.learner, "controller": setup.controller}
    return setup._replace(**{name: deepcopy(p) for name, p in parts.items() if holds_arrays(p)})


def control_type(setup: Setup) -> np.dtype:
    """The type of one member's record."""
    memory, owner = setup.controller.memory, type(setup.controller).__name__
    asked = memory if isinstance(memory, Mapping) else dict.fromkeys(memory, ())
    spaces = {"states": setup.env.observation_space, "actions": setup.env.action_space}

    def size(name: str, axis: Any) -> int:
        if isinstance(axis, int) and axis > 0:
            return axis
        if axis not in list(spaces):
            raise UserError(
                f'{owner}.memory gives {name} the size {axis!r}; use a count, "states" or "actions"'
            )
        if (count := count_values(spaces[axis])) is None:
            raise UserError(
                f"{owner} keeps {name} for each of the env's {axis}, which are not finite"
            )
        return count

    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(STEERED, ())
    for name, shape in asked.items():
        if name in STEERED:
            raise UserError(f"{owner}.memory lists {name}, which every controller has already")
        axes = shape if isinstance(shape, tuple | list) else [shape]
        shapes[name] = tuple(size(name, axis) for axis in axes)
    if 8 * sum(math.prod(shape) for shape in shapes.values()) > MEMORY_BYTES:
        raise UserError(f"{owner}.memory is over the limit of {MEMORY_BYTES // 2**20} MiB")
    return np.dtype([(name, np.float64, shape) for name, shape in shapes.items()])


def new_controls(setup: Setup, members: int) -> np.recarray:
    """A record for each member, as at the start of learning."""
    controls = np.zeros(members, control_type(setup)).view(np.recarray)
    for name in STEERED:
        controls[name] = getattr(setup.learner, name)
    set_all(setup.controller, controls, False)
    return controls


@kernel
def set_all(controller: Controller, controls: np.ndarray, freezing: bool) -> None:
    for member in range(len(controls)):
        if freezing:
            controller.freeze(controls[member])
        else:
            controller.start(controls[member])
