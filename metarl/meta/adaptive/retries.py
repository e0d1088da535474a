"""Choosing actions: the best, with a bonus for doubt, unless one is due to be tried again."""

import math

import numpy as np

from metarl.jit import inline
from metarl.meta.adaptive.memory import COUNT, TRIED
from metarl.protocols import Control
from metarl.streams import Stream, uniform

PERIOD = 25.0  # steps between an action's retries, for each pair that is known
AFFORDABLE = 10.0  # a retry that would cost so many steps' rewards waits twice as long
INHERITED = 0.8  # the share of a state's neglect that passes to the action that leads there
NOVELTY = 2500.0  # the steps for which an untried action counts as neglected at the start
BONUS = 2.0  # standard errors, roughly


@inline
def now(control: Control) -> float:
    return control.steps + NOVELTY


@inline
def choose(control: Control, table: np.ndarray, state: int, rng: Stream) -> int:
    """An action's neglect is the steps since it was tried, less a delay for what it would cost."""
    neglected = chosen = ties = 0
    earliest, best_value, best_score = math.inf, -math.inf, -math.inf
    for action in range(control.brief.shape[1]):
        score = value = table[state, action]
        tried = control.brief[state, action, TRIED]
        tried = NOVELTY if value and not tried else tried  # an initialiser has tried it
        time = tried - control.delay * value
        neglected = action if time < earliest else neglected
        earliest, best_value = min(earliest, time), max(best_value, value)
        if control.luck:
            score += BONUS * control.luck / math.sqrt(control.brief[state, action, COUNT] + 1)
        if score == best_score:
            ties += 1
            chosen = action if uniform(rng) * ties < 1 else chosen
        better = score > best_score
        chosen, ties = action if better else chosen, 1 if better else ties
        best_score = max(best_score, score)
    neglect = max(now(control) - earliest - control.delay * best_value, 0.0)

    # The action that led here stays due while much beyond it is, so retries reach far.
    last = control.last_step
    if neglect and last[2] == state and last[0] != state:
        control.brief[int(last[0]), int(last[1]), TRIED] -= INHERITED * neglect
    return neglected if neglect > PERIOD * (control.known_pairs + 1) else chosen


@inline
def set_delay(control: Control) -> None:
    """The steps that a retry waits for each unit of value that it would cost."""
    if control.earnings:
        steps_to_a_unit = control.steps * (control.unit / control.earnings)
        control.delay = PERIOD / AFFORDABLE * (control.known_pairs + 1) * steps_to_a_unit
