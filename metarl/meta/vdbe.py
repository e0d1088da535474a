"""Value-difference based exploration (Tokic, 2010): each state's ε follows its TD errors."""

import math
from typing import NamedTuple

import numpy as np

from metarl.control import controller
from metarl.protocols import Control, Step
from metarl.ranges import Positive
from metarl.streams import Stream, below, uniform
from metarl.tabular.policy import boltzmann


@controller
class VDBE(NamedTuple):
    sigma: Positive
    softmax: bool

    memory = {"greed": ("states",), "scratch": ("actions",)}  # type: ignore[misc]  # noqa: RUF012

    @property
    def idle_keys(self) -> list[str]:
        return [] if self.softmax else ["algo.temperature"]

    def choose_action(self, control: Control, table: np.ndarray, state: int, rng: Stream) -> int:
        """Greed is 1 − ε, so that ε starts at 1."""
        exploring = uniform(rng) >= control.greed[state]
        if exploring and not self.softmax:
            return below(rng, len(control.scratch))
        temperature = control.temperature if exploring else 0.0
        return boltzmann(table, state, temperature, uniform(rng), control.scratch)

    def after_step(self, control: Control, step: Step) -> None:
        """ε moves 1/A of the way to (1 − e)/(1 + e), where e = exp(−|αδ|/σ)."""
        aim = math.tanh(abs(control.alpha * step.td_error) / (2 * self.sigma))
        control.greed[step.state] += (1 - aim - control.greed[step.state]) / len(control.scratch)

    def freeze(self, control: Control) -> None:
        control.temperature = 0.0
