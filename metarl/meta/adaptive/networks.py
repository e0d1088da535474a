"""The adaptive controller for deep learners, which it leaves alone until their task changes."""

import math
from typing import NamedTuple

import numpy as np

from metarl.control import controller
from metarl.meta.adaptive.conflict import conflicts
from metarl.protocols import Control, History

# Times are in multiples of τ.
RECENT = 2.0  # the steps that are compared with older ones
REFILLING = 6.0  # from an alarm until the old replay goes, since networks overfit to a few steps
FADING = 30.0
ALPHA_BOOST, TEMPERATURE_BOOST, N_STEP = 2.0, 4.0, 3
OLD_STEPS, NEW_STEPS = 1000, 67  # the most that are compared


@controller
class AdaptiveNetworks(NamedTuple):
    tau: float
    steer: bool
    rescale: bool  # false for a learner that normalises rewards itself

    # `current` counts the steps since the last change, and `span` those that are replayed.
    memory = (  # type: ignore[misc]
        *("unit", "changes", "current", "span", "boost"),
        *("usual_alpha", "usual_temperature"),
    )

    @property
    def idle_keys(self) -> list[str]:
        return ["meta.alpha_min", "meta.tolerance", "meta.toll"] + ["meta.tau"] * (not self.steer)

    def start(self, control: Control) -> None:
        control.usual_alpha, control.usual_temperature = control.alpha, control.temperature

    def on_reward(self, control: Control, reward: float) -> None:
        control.unit = max(control.unit, abs(reward))
        control.current += 1
        control.span += 1
        control.boost *= math.exp(-1 / (FADING * self.tau))
        control.alpha = control.usual_alpha * (1 + (ALPHA_BOOST - 1) * control.boost)
        heat = 1 + (TEMPERATURE_BOOST - 1) * control.boost
        control.temperature = control.usual_temperature * heat

    def teach(self, control: Control, reward: float, terminated: bool) -> float:
        return reward / control.unit if self.rescale and control.unit else reward

    def review_replay(self, control: Control, history: History) -> None:
        recent = max(int(RECENT * self.tau), NEW_STEPS)
        current = min(int(control.current), history.length)
        if not self.steer or control.current < recent + REFILLING * self.tau:
            return
        if control.span > control.current:
            control.span = control.current
            largest = np.abs(history.steps(np.arange(current))[1][:, -1]).max()
            control.unit = largest if largest < control.unit / 10 else control.unit
        if current >= 2 * recent:
            new = history.steps(_spread(0, recent, NEW_STEPS))
            old = history.steps(_spread(recent, current, OLD_STEPS))
            if conflicts(*new, *old):
                control.changes, control.current, control.boost = control.changes + 1, recent, 1.0

    def replay_span(self, control: Control) -> float:
        return control.span

    def replay_n_step(self, control: Control, usual: int) -> int:
        """Longer returns carry the news faster. They are biased off-policy, so they do not last."""
        return max(usual, N_STEP) if control.boost > 0.25 else usual


def _spread(start: int, stop: int, most: int) -> np.ndarray:
    return np.linspace(start, stop - 1, min(most, stop - start)).astype(int)
