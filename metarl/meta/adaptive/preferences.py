"""The adaptive controller for actor-critic, whose preferences are no values to choose or revise by.

It keeps the unit and the potential. Steering α and T by the TD errors was worse: with slips, a
cold policy got stuck in loops.
"""

from typing import Any, NamedTuple

import numpy as np

from metarl.control import controller
from metarl.meta.adaptive.memory import MEMORY
from metarl.protocols import Control, Transition

COOLING = 0.3  # optimism does much of the exploring


@controller
class AdaptivePreferences(NamedTuple):
    shaping: Any  # an `Adaptive` that does not steer

    memory = MEMORY  # type: ignore[misc]
    idle_keys = ("meta.tau", "meta.alpha_min")  # type: ignore[misc]

    def start(self, control: Control) -> None:
        control.temperature *= COOLING

    def teach(self, control: Control, reward: float, terminated: bool) -> float:
        return self.shaping.teach(control, reward, terminated)

    def revise_table(
        self, control: Control, learner: Any, table: np.ndarray, step: Transition
    ) -> None:
        self.shaping.revise_table(control, learner, table, step)
