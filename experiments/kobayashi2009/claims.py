"""What section 4 claims, and how each claim is tested. The margins are ours."""

from operator import sub, truediv

from metarl.analysis.intervals import Interval, paired, share
from metarl.studies import Claim, Results, above, at_least, below, between

from .measures import (
    PAPER_SUCCESS,
    accumulated_reward,
    around_change,
    on_shortest_path,
    success_rate,
    total_steps,
)

SUCCESS_MARGIN = 5  # percentage points
NAMES = {
    "td_error": "the TD-error method",
    "reward": "the reward method",
    "none": "the fixed learner",
}


def _subject(meta: str) -> str:
    return "T" + NAMES[meta][1:]


def _rise_at_change(results: Results, column: str) -> Interval:
    return paired(sub, around_change(results, column, True), around_change(results, column, False))


def _finds_new_path(meta: str) -> Claim:
    return Claim(
        f"{_subject(meta)} finds the new shortest path",
        "% of seeds that walk it",
        lambda results: share(on_shortest_path(results, meta, "steps", changed=True), 100),
        above(50),
    )


def _succeeds_as_printed(meta: str) -> Claim:
    rate = PAPER_SUCCESS[meta]
    return Claim(
        f"{_subject(meta)} balances the pendulum in {rate}% of trials",
        "Success rate in %",
        lambda results: share(success_rate(results, meta), 100),
        between(rate - SUCCESS_MARGIN, rate + SUCCESS_MARGIN),
        paper_value=f"{rate}",
    )


def _succeeds_more(better: str, worse: str) -> Claim:
    return Claim(
        f"{_subject(better)} balances more often than {NAMES[worse]}",
        "Difference of success rates in points",
        lambda results: paired(sub, success_rate(results, better), success_rate(results, worse)),
        above(0),
        paper_value=f"{PAPER_SUCCESS[better] - PAPER_SUCCESS[worse]:.1f}",
    )


AT_THE_CHANGE = [
    Claim(
        "Steps jump when the maze changes",
        "Rise in the TD-error method's steps, from the 5 episodes before to the 5 after",
        lambda results: _rise_at_change(results, "steps"),
        above(0),
    ),
    Claim(
        "The meta-parameters respond to the change",
        "Rise in the TD-error method's α, from the 5 episodes before to the 5 after",
        lambda results: _rise_at_change(results, "alpha"),
        above(0),
    ),
]

IN_THE_MAZE = [
    _finds_new_path("td_error"),
    _finds_new_path("reward"),
    Claim(
        "The fixed learner cannot find the new shortest path",
        "% of seeds that know it",
        lambda results: share(on_shortest_path(results, "none", "greedy_steps", changed=True), 100),
        below(50),
    ),
    Claim(
        "The TD-error method takes fewer steps than the reward method",
        "Steps saved over all episodes",
        lambda results: paired(
            sub, total_steps(results, "reward"), total_steps(results, "td_error")
        ),
        above(0),
    ),
]

SUCCESS_RATES = [
    *map(_succeeds_as_printed, PAPER_SUCCESS),
    _succeeds_more("td_error", "reward"),
    _succeeds_more("reward", "none"),
]

ACCUMULATED_REWARD = [
    Claim(
        "The TD-error method accumulates much more reward than the reward method",
        "Ratio of the rewards summed over training",
        lambda results: paired(
            truediv, accumulated_reward(results, "td_error"), accumulated_reward(results, "reward")
        ),
        at_least(1.2),
    )
]
