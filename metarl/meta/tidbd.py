"""TIDBD (Kearney et al., 2018): each entry of a table learns its step size by meta-descent.

This is the semi-gradient form with λ = 0, where a table's features are one-hot.
"""

import math
from typing import Any, NamedTuple

from metarl.control import controller
from metarl.errors import WrongLearner
from metarl.protocols import Control, Step
from metarl.ranges import NonNegative
from metarl.tabular.population import is_tabular

PAIRS = ("states", "actions")


@controller
class TIDBD(NamedTuple):
    theta: NonNegative

    # β is the log of a step size, and h a trace of the entry's recent changes.
    memory = {"beta": PAIRS, "changes": PAIRS}  # type: ignore[misc]  # noqa: RUF012

    def for_learner(self, learner: Any) -> "TIDBD":
        if not is_tabular(learner):
            raise WrongLearner("TIDBD needs a table; use algo=q_learning")
        return self

    def start(self, control: Control) -> None:
        control.beta[:] = math.log(max(control.alpha, math.exp(-10.0)))

    def after_step(self, control: Control, step: Step) -> None:
        """β's bounds keep one large δ from ending all learning, and α from overshooting."""
        at = step.state, step.action
        change = min(max(self.theta * step.td_error * control.changes[at], -2.0), 2.0)
        control.beta[at] = min(max(control.beta[at] + change, -10.0), 0.0)
        control.alpha = math.exp(control.beta[at])
        control.changes[at] += control.alpha * (step.td_error - control.changes[at])
