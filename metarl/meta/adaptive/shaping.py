"""Shaping by a constant potential Φ, so that a table's zeros stand for the value Φ."""

from metarl.jit import inline
from metarl.protocols import Control

MEMORY = ("unit", "best_ending", "potential", "steps", "endings", "step_rewards")
LONGEST_HORIZON = 1000.0  # keeps the potential finite at γ = 1


@inline
def count(control: Control, reward: float, terminated: bool) -> None:
    control.steps += 1
    control.endings += terminated
    control.step_rewards += 0.0 if terminated else reward


@inline
def set_potential(control: Control, reward: float, terminated: bool, toll: float) -> None:
    """About what the best ending pays, and what steps like those so far would pay for ever."""
    control.unit = max(control.unit, abs(reward))
    control.best_ending = max(control.best_ending, reward if terminated else 0.0)
    step_reward = max(control.step_rewards, 0.0) / max(control.steps - control.endings, 1)
    hope = 0.7 * control.best_ending + step_reward / max(1 - control.gamma, 1 / LONGEST_HORIZON)
    control.potential = toll * (0.1 + (hope / control.unit if control.unit else 0.7))


@inline
def teach(control: Control, reward: float, terminated: bool) -> float:
    shaping = control.potential * (1.0 if terminated else 1 - control.gamma)
    return (reward / control.unit if control.unit else 0.0 * reward) - shaping
