"""The adaptive controller for actor-critic, whose preferences are no values to choose or revise by.

It keeps the unit and the potential. Steering α and T by the TD errors was worse: with slips, a
cold policy got stuck in loops.
"""

from typing import Any, NamedTuple

import numpy as np

from metarl.control import controller
from metarl.meta.adaptive import shaping
from metarl.protocols import Control, Transition

COOLING = 0.3  # optimism does much of the exploring


@controller
class AdaptivePreferences(NamedTuple):
    toll: float
    steer: bool

    memory = shaping.MEMORY  # type: ignore[misc]
    idle_keys = ("meta.tau", "meta.alpha_min", "meta.tolerance")  # type: ignore[misc]

    def start(self, control: Control) -> None:
        control.temperature *= COOLING if self.steer else 1.0

    def teach(self, control: Control, reward: float, terminated: bool) -> float:
        return shaping.teach(control, reward, terminated)

    def revise_table(
        self, control: Control, learner: Any, table: np.ndarray, step: Transition
    ) -> None:
        shaping.count(control, step.reward, step.terminated)
        if step.terminated or abs(step.reward) > control.unit or int(control.steps) % 16 == 1:
            shaping.set_potential(control, step.reward, step.terminated, self.toll)
