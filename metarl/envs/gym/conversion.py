"""Between the values of Gymnasium's spaces and the rows of numbers that kernels use.

These run at every step, so each is a closure with nothing left to decide.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, Tuple

from metarl.errors import UserError
from metarl.protocols.spaces import category_counts, first_categories, parts_of


def observation_writer(space: Space, rows: np.ndarray, name: str) -> Callable[[int, Any], None]:
    """A function that puts an observation in a slot's row, or says why its form is wrong."""
    if isinstance(space, Dict | Tuple):
        return _parts_writer(space, rows, name)
    shape = space.shape or ()
    shaped = rows.reshape(len(rows), *shape)  # a view, since only the last axis is split
    cells = shaped.data

    def write_array(slot: int, value: Any) -> None:
        found = value.shape if type(value) is np.ndarray else np.shape(value)
        if found != shape:
            value = np.asarray(value)
            if not value.size == rows.shape[1] == 1:  # a lone number may come in any shape
                raise UserError(f"{name} has the shape {found}, but its space has {shape}")
            value = value.reshape(shape)
        shaped[slot] = value

    def write_category(slot: int, value: Any) -> None:
        try:
            cells[slot] = value
        except TypeError:
            if np.size(value) != 1 or not float(number := np.asarray(value).item()).is_integer():
                raise UserError(f"{name} is {value!r}, outside its {space}") from None
            cells[slot] = int(number)

    return write_category if isinstance(space, Discrete) else write_array


def _parts_writer(space: Dict | Tuple, rows: np.ndarray, name: str) -> Callable[[int, Any], None]:
    writers, start = [], 0
    for key, part in parts_of(space):
        end = start + len(category_counts(part))
        writers.append((key, observation_writer(part, rows[:, start:end], f"{name}[{key!r}]")))
        start = end

    def write(slot: int, value: Any) -> None:
        if not hasattr(value, "__len__") or len(value) != len(writers):
            raise UserError(f"{name} does not have the {len(writers)} parts that its space has")
        for key, write_part in writers:
            try:
                part = value[key]
            except (LookupError, TypeError):
                raise UserError(f"{name} has no part {key!r}, which its space has") from None
            write_part(slot, part)

    return write


def place_of(space: Space, index: int, name: str) -> tuple[str, Space]:
    """Where a row's `index`-th number is, such as `observation['arm'][2]`, and in which space."""
    if isinstance(space, Dict | Tuple):
        for key, part in parts_of(space):
            if index < (size := len(category_counts(part))):
                return place_of(part, index, f"{name}[{key!r}]")
            index -= size
    return name + "".join(f"[{i}]" for i in np.unravel_index(index, space.shape or ())), space


def action_rows(space: Space, slots: int) -> np.ndarray:
    if isinstance(space, Dict | Tuple):
        raise UserError(
            f"{type(space).__name__} actions are not supported; use a Box, Discrete, MultiDiscrete "
            "or MultiBinary"
        )
    shape = (slots,) if isinstance(space, Discrete) else (slots, len(category_counts(space)))
    return np.zeros(shape, np.float64 if isinstance(space, Box) else np.int64)


def action_reader(space: Space, rows: np.ndarray) -> Callable[[int], Any]:
    """A function that gives a slot's action as a new value of the space, which an env may keep."""
    if isinstance(space, Discrete):
        cells, start = rows.data, int(space.start)
        return lambda slot: cells[slot] + start
    shaped, dtype = rows.reshape(len(rows), *space.shape or ()), space.dtype
    if not isinstance(space, Box):
        firsts = first_categories(space).reshape(shaped.shape[1:])
        return lambda slot: (shaped[slot] + firsts).astype(dtype)
    if np.issubdtype(dtype, np.floating):
        return lambda slot: shaped[slot, ...].astype(dtype)
    return lambda slot: np.rint(shaped[slot, ...]).astype(dtype)
