"""What the adaptive controller keeps for a table. Most steps touch only the brief part."""

from metarl.meta.adaptive import shaping

SLOTS = 12  # next states that a pair tells apart. Any more are pooled.
END, MANY = -1, -2  # in place of a next state

# `control.brief[state, action]`. The count and the mean reward date from the pair's last change.
TRIED, COUNT, REWARD, ONLY_NEXT = range(4)

# `control.detail[state, action]`. First, its only outcome until a surprise displaced it.
FORMER_NEXT, FORMER_COUNT, FORMER_REWARD = range(3)
(
    PAID,  # how many of its rewards were not 0,
    SIZE,  # their mean size,
    SIZE_SPREAD,  # and its mean deviation
    VARIANCE,  # of its rewards
    REWARD_ROSE,  # evidence that their mean has risen,
    REWARD_FELL,
    VALUE_ROSE,  # that it leads to better states,
    VALUE_FELL,
    MOVED,  # or to less likely ones
    POOLED,  # a running mean of the pooled next states' values
    KINDS,  # of next state, the pool included
    NEXT,  # the first of them. Each is followed by its chance.
) = range(3, 15)

MEMORY: dict[str, tuple[str | int, ...]] = {
    **dict.fromkeys(
        (*shaping.MEMORY, "luck", "delay", "known_pairs", "earnings", "unforeseen"), ()
    ),
    "last_step": (3,),  # its state, action and next state
    "unit_test": (5,),
    "brief": ("states", "actions", 4),
    "detail": ("states", "actions", NEXT + 2 * (SLOTS + 1)),
}
