"""Each member's transitions, in a ring, in the order that they happened."""

from typing import Any, NamedTuple

import numpy as np

from metarl.jit import compiled

# A row holds the observation, the action, the agent's extras and the next observation; then these.
ENV, FIRST, REWARD, TERMINAL = range(-4, 0)


class Columns(NamedTuple):
    observations: int
    actions: int
    extras: int

    @property
    def width(self) -> int:
        return 2 * self.observations + self.actions + self.extras - ENV

    def split(self, rows: Any) -> tuple[Any, Any, Any, Any, Any, Any]:
        """Views of (observation, action, reward, next observation, terminal, extras)."""
        extras = self.observations + self.actions
        return (
            rows[..., : self.observations],
            rows[..., self.observations : extras],
            rows[..., REWARD:TERMINAL],
            rows[..., extras + self.extras : ENV],
            rows[..., TERMINAL:],
            rows[..., extras : extras + self.extras],
        )


@compiled
class Buffer(NamedTuple):
    rows: np.ndarray  # [members, capacity, width]
    stored: np.ndarray  # transitions since the last clearing, those overwritten included

    def fetch(self, member: int, place: int, out: np.ndarray, index: int) -> None:
        """Copy a row to out[member, index]."""
        source, destination = self.rows[member, place], out[member, index]
        for column in range(len(source)):
            destination[column] = source[column]
