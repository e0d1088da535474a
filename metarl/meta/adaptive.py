"""A controller with one setting for every task and every unit of reward.

It teaches the learner rewards in a unit of their own, less a toll that makes the untried look
good. And it tells change from noise by whether recent TD errors share a sign or cancel. The
equations are numbered as in docs/findings/controllers.md.
"""

from typing import NamedTuple

from metarl.control import controller
from metarl.protocols import Control, Step
from metarl.ranges import Fraction, NonNegative, Positive, TimeConstant

LONGEST_HORIZON = 1000.0  # keeps the charge for a poor ending finite at γ = 1


@controller
class Adaptive(NamedTuple):
    tau: TimeConstant
    alpha_min: Fraction
    tolerance: Positive
    toll: NonNegative
    steer: bool

    # Of the rewards: n, m and d. Of the TD errors: b and c. And the learner's own T.
    memory = ("seen", "centre", "spread", "bias", "error", "hottest")  # type: ignore[misc]

    @property
    def idle_keys(self) -> list[str]:
        return ["algo.alpha"] if self.steer else []

    def start(self, control: Control) -> None:
        control.hottest = control.temperature
        self.respond(control, 1.0)

    def on_reward(self, control: Control, reward: float) -> None:
        """Eq. 1."""
        control.seen += 1
        weight = 1 / control.seen
        control.centre += weight * (reward - control.centre)
        control.spread += weight * (abs(reward - control.centre) - control.spread)

    def teach(self, control: Control, reward: float, terminated: bool) -> float:
        """Eq. 2."""
        unit = abs(control.centre) + control.spread
        taught = reward / unit if unit else 0.0  # with no unit, every reward so far was 0
        if terminated and reward <= control.centre:  # a poor ending is no escape from the toll
            return taught - self.toll / max(1 - control.gamma, 1 / LONGEST_HORIZON)
        return taught - self.toll

    def after_step(self, control: Control, step: Step) -> None:
        """Eq. 3 comes before eq. 4, so that an outlier cannot raise its own step size."""
        if control.error:
            self.respond(control, abs(control.bias) / (control.error + self.tolerance))
        weight = 1 / self.tau
        control.bias += weight * (step.td_error - control.bias)
        control.error += weight * (abs(step.td_error) - control.error)

    def respond(self, control: Control, surprise: float) -> None:
        if self.steer:
            control.alpha = min(self.alpha_min + surprise, 1.0)
            control.temperature = control.hottest * surprise
