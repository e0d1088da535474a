"""The best return that any policy can get on a pendulum, by dynamic programming.

Values are computed backwards in time on a grid of angles and speeds. The policy that they imply
then plays the true dynamics from the env's fixed starts, so the result is a return that can really
be had: the grid's error can only leave it slightly below the optimum.
"""

import math
from contextlib import suppress
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

from metarl.envs.pendulum import Pendulum, cost, swing
from metarl.fingerprint import code_digests, digest
from metarl.jit import cache_folder, inline, kernel
from metarl.store.atomic import whole_file

ANGLES, SPEEDS = 480, 321  # upright and at rest is a point of the grid
PLANNED_TORQUES, PLAYED_TORQUES = 5, 41
HORIZON = 200  # with more steps to go than this, the best action no longer depends on how many


def pendulum(env_config: dict[str, Any], task: dict[str, Any]) -> float:
    """The optimal mean return from the fixed starts. It is computed once, and kept on disk."""
    env = Pendulum(**{field.name: env_config[field.name] for field in fields(Pendulum)})
    task = env_config["nominal_task"] | task
    return _cached(env, tuple(float(task[name]) for name in env.task_parameters))


@cache
def _cached(env: Pendulum, body: tuple[float, ...]) -> float:
    path = cache_folder() / "optima" / digest(repr((code_digests([solve]), env, body)))[:24]
    with suppress(OSError, ValueError):
        text, checksum = path.read_text().split()
        if checksum == digest(text):
            return float(text)
    found = solve(env, body)
    with whole_file(path) as draft:
        draft.write_text(f"{found!r} {digest(repr(found))}")
    return found


def solve(env: Pendulum, body: tuple[float, ...]) -> float:
    """`body` is (length, mass, gravity)."""
    physics = np.array(body), float(env.dt), float(env.max_speed)
    planned, played = (
        np.linspace(-env.max_torque, env.max_torque, count)
        for count in (PLANNED_TORQUES, PLAYED_TORQUES)
    )
    # Row n is the cost with n steps to go. Its last angle repeats its first, to close the circle.
    to_go = np.zeros((min(env.max_steps, HORIZON), (ANGLES + 1) * SPEEDS), np.float32)
    moves = np.zeros((ANGLES * SPEEDS, PLANNED_TORQUES, 4), np.float32)
    starts = env.fixed_starts()
    return -_least_cost(to_go, moves, planned, played, starts, env.max_steps, physics)


@kernel
def _least_cost(
    to_go: np.ndarray,
    moves: np.ndarray,
    planned: np.ndarray,
    played: np.ndarray,
    starts: np.ndarray,
    steps: int,
    physics: tuple[np.ndarray, float, float],
) -> float:
    _list_moves(moves, planned, physics)
    for left in range(1, len(to_go)):
        _back_up(to_go[left], to_go[left - 1], moves)
    total = 0.0
    for start in range(len(starts)):
        angle, speed = starts[start, 0], starts[start, 1]
        for left in range(steps - 1, -1, -1):
            torque = _best_torque(to_go[min(left, len(to_go) - 1)], angle, speed, played, physics)
            total += cost(angle, speed, torque)
            angle, speed = swing(angle, speed, torque, physics[0], physics[1], physics[2])
    return total / len(starts)


@inline
def _list_moves(moves: np.ndarray, torques: np.ndarray, physics: Any) -> None:
    """For each point of the grid and each torque: the cost, and where on the grid it leads."""
    for point in range(len(moves)):
        angle = 2 * math.pi * (point // SPEEDS) / ANGLES
        speed = physics[2] * (2 * (point % SPEEDS) / (SPEEDS - 1) - 1)
        for index in range(len(torques)):
            move = moves[point, index]
            move[0] = cost(angle, speed, torques[index])
            move[1], move[2], move[3] = _destination(angle, speed, torques[index], physics)


@inline
def _back_up(now: np.ndarray, later: np.ndarray, moves: np.ndarray) -> None:
    """Bellman's equation, for one step further from the end."""
    for point in range(len(moves)):
        least = np.float32(np.inf)
        for index in range(PLANNED_TORQUES):
            move = moves[point, index]
            least = min(least, move[0] + _interpolate(later, int(move[1]), move[2], move[3]))
        now[point] = least
    for point in range(SPEEDS):
        now[len(moves) + point] = now[point]


@inline
def _best_torque(
    later: np.ndarray, angle: float, speed: float, torques: np.ndarray, physics: Any
) -> float:
    least, best = math.inf, 0.0
    for torque in torques:
        corner, across, up = _destination(angle, speed, torque, physics)
        total = cost(angle, speed, torque) + _interpolate(later, corner, across, up)
        if total < least:
            least, best = total, torque
    return best


@inline
def _destination(
    angle: float, speed: float, torque: float, physics: Any
) -> tuple[int, float, float]:
    """The grid cell that a step leads to, and how far into it along the angle and the speed."""
    angle, speed = swing(angle, speed, torque, physics[0], physics[1], physics[2])
    across = angle / (2 * math.pi) % 1 * ANGLES
    up = (speed / physics[2] + 1) / 2 * (SPEEDS - 1)
    row, column = min(int(across), ANGLES - 1), min(int(up), SPEEDS - 2)
    return row * SPEEDS + column, across - row, up - column


@inline
def _interpolate(values: np.ndarray, corner: int, across: float, up: float) -> float:
    near = values[corner] + up * (values[corner + 1] - values[corner])
    far = values[corner + SPEEDS] + up * (values[corner + SPEEDS + 1] - values[corner + SPEEDS])
    return near + across * (far - near)
