"""A controller with one setting for every task and every unit of reward.

For a table it does three things, none of which changes which policy is best. It makes the first
values optimistic (`shaping.py`). It gives each entry the mean of its targets so far,
at today's values (`outcomes.py`). And it tries again what has long been left (`retries.py`).
`preferences.py` has what it does for actor-critic, and `networks.py` for deep learners.
"""

from typing import Any, NamedTuple

import numpy as np

from metarl.control import controller
from metarl.meta.adaptive import memory, outcomes, retries, shaping, unit
from metarl.meta.adaptive.memory import COUNT, END, REWARD
from metarl.meta.adaptive.networks import AdaptiveNetworks
from metarl.meta.adaptive.preferences import AdaptivePreferences
from metarl.protocols import Control, Transition
from metarl.ranges import Fraction, NonNegative, Positive, TimeConstant
from metarl.streams import Stream
from metarl.tabular.population import is_tabular


@controller
class Adaptive(NamedTuple):
    tau: TimeConstant
    alpha_min: Fraction
    tolerance: Positive
    toll: NonNegative
    steer: bool

    memory = memory.MEMORY  # type: ignore[misc]

    @property
    def idle_keys(self) -> list[str]:
        return ["algo.alpha", "algo.temperature"] if self.steer else ["meta.tau", "meta.alpha_min"]

    def for_learner(self, learner: Any) -> Any:
        if not is_tabular(learner):
            return AdaptiveNetworks(self.tau, self.steer, not learner.normalise)  # type: ignore[call-arg]
        if hasattr(learner, "columns") and learner.columns(1) > 1:  # more than action values
            return AdaptivePreferences(self.toll, self.steer)  # type: ignore[call-arg]
        return self

    def start(self, control: Control) -> None:
        if self.steer:
            control.alpha, control.temperature = 1.0, 0.0

    def choose_action(self, control: Control, table: np.ndarray, state: int, rng: Stream) -> int:
        return retries.choose(control, table, state, rng) if self.steer else -1

    def teach(self, control: Control, reward: float, terminated: bool) -> float:
        return shaping.teach(control, reward, terminated)

    def revise_table(
        self, control: Control, learner: Any, table: np.ndarray, step: Transition
    ) -> None:
        """Set the entry to the mean of its n − 1 earlier targets, so that α = 1/n adds the new."""
        state, action, reward = step.state, step.action, step.reward
        brief, reached = control.brief[state, action], END if step.terminated else step.next_state
        shaping.count(control, reward, step.terminated)
        control.earnings += abs(reward)
        control.last_step[0], control.last_step[1], control.last_step[2] = state, action, reached
        brief[memory.TRIED], luck, alpha = retries.now(control), 0.0, 1.0

        repeated = brief[memory.ONLY_NEXT] == reached and brief[REWARD] == reward
        if repeated and brief[COUNT] and unit.is_calm(control):
            brief[COUNT] += 1  # it has had no other outcome, so every target is this one
        else:
            detail = control.detail[state, action]
            self.take_stock(control, brief, detail, step)
            outcomes.recall(brief, detail, reached)
            value = outcomes.value_of(control, learner, table, reached)
            mean, variance, typical, slot = outcomes.survey(
                control, learner, table, detail, reached
            )
            if brief[COUNT]:
                target = self.teach(control, brief[REWARD], False) + control.gamma * mean
                luck = self.teach(control, reward, False) + control.gamma * value - target
                change = learner.td_error(table, state, action, target) if self.steer else 0.0
                learner.learn(table, state, action, change)
                outcomes.test_means(brief, detail, reward, value - mean, variance, self.tolerance)
                outcomes.test_next_state(control, brief, detail, slot, typical)
            alpha = outcomes.add(brief, detail, reward, reached, value, slot, self.alpha_min)
        if self.steer:
            control.alpha = alpha
        if luck or control.luck:
            control.luck += (abs(luck) - control.luck) / min(control.steps, self.tau)
            control.luck *= control.luck > 1e-6

    def take_stock(
        self, control: Control, brief: np.ndarray, detail: np.ndarray, step: Transition
    ) -> None:
        """The unit is the largest of the pairs' mean rewards so far."""
        if brief[REWARD] and not detail[memory.VARIANCE]:  # repeats are counted in brief alone
            detail[memory.PAID], detail[memory.SIZE] = brief[COUNT], abs(brief[REWARD])
        size = abs(step.reward)
        found = unit.new_unit(control, detail, size, self.tolerance) if size else 0.0
        if found:
            self.start_over(control, found)
        if brief[COUNT] >= 16 and size <= control.unit and int(control.steps) % 16:
            return  # for speed, as the rest now moves slowly
        control.known_pairs += brief[COUNT] == 0
        mean = brief[REWARD] + (step.reward - brief[REWARD]) / (brief[COUNT] + 1)
        shaping.set_potential(control, mean, step.terminated, self.toll)
        retries.set_delay(control)

    def start_over(self, control: Control, new_unit: float) -> None:
        """The table holds in the new unit. All else goes, which makes every action due."""
        control.best_ending = min(control.best_ending * (new_unit / control.unit), new_unit)
        control.unit, control.steps, control.endings, control.step_rewards = new_unit, 1, 0, 0
        control.known_pairs = control.earnings = control.unforeseen = control.luck = 0.0
        control.brief.fill(0.0)
        control.brief[:, :, memory.TRIED] = 1.0  # long ago
        control.detail.fill(0.0)
