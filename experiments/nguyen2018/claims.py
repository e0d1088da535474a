"""What sections 3 and 4 claim, and how each claim is tested. The margins are ours."""

from operator import sub, truediv

import numpy as np

from metarl.analysis.intervals import Interval, interval, paired
from metarl.studies import Claim, Results, above, below

from .measures import adaptation_regret, mean_regret, regret_by_task, starting_regret


def _share_gained_by_one_task(results: Results) -> Interval:
    regrets = (adaptation_regret(results, k) for k in (0, 1, 40))
    return paired(lambda none, one, forty: (none - one) / (none - forty), *regrets)


def _lowers_regret(text: str, fewer: int, more: int) -> Claim:
    return Claim(
        text,
        f"Fall in adaptation regret from k = {fewer} to k = {more}",
        lambda results: paired(
            sub, adaptation_regret(results, fewer), adaptation_regret(results, more)
        ),
        above(0),
    )


def _share_left_on_worst_task(results: Results) -> Interval:
    def worst(samples: np.ndarray, axis: int) -> float:
        start, end = np.median(samples, axis)
        return np.max(end / start)

    return interval(np.stack(regret_by_task(results, 0), axis=1), worst)


LEARNS_EVERY_LENGTH = Claim(
    "Plain DDPG learns every length",
    "At the worst length, median regret in the last 5 episodes over that at the start",
    _share_left_on_worst_task,
    below(0.1),
)
FORTY_BEAT_25 = _lowers_regret("40 tasks are better than 25", 25, 40)
SOON_SKILFUL = Claim(
    "Reptile is skilful after a few episodes",
    "Its regret at episode 5, with k = 40, over the starting regret from scratch",
    lambda results: paired(truediv, mean_regret(results, 40, 5, 5), starting_regret(results, 0)),
    below(0.1),
)

ONE_TASK = [
    Claim(
        "After one task, Reptile is very like random initialisation",
        "Share of the fall in adaptation regret from k = 0 to 40 that k = 1 already has",
        _share_gained_by_one_task,
        below(0.25),
    ),
    LEARNS_EVERY_LENGTH,
]

UP_TO_25 = [_lowers_regret("25 tasks are better than 1", 1, 25)]

UP_TO_40 = [
    FORTY_BEAT_25,
    _lowers_regret("Reptile converges faster than learning from scratch", 0, 40),
    SOON_SKILFUL,
]
