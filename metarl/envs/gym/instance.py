"""One instance of an env, seeded throughout at each reset."""

from dataclasses import dataclass
from typing import Any

import gymnasium

from metarl.envs.gym.contents import held_by, layers
from metarl.envs.gym.generators import is_generator, reseed

# These draw from `np_random` alone, and carry nothing from one episode to the next.
_PLAIN = tuple(
    f"gymnasium.envs.{name}"
    for name in ("classic_control", "toy_text", "mujoco", "box2d.lunar_lander")
)
_PASSING_SEED_ON = (*_PLAIN, "gymnasium.wrappers", "gymnasium.core")
_IDLE = (
    gymnasium.wrappers.TimeLimit,
    gymnasium.wrappers.OrderEnforcing,
    gymnasium.wrappers.PassiveEnvChecker,
)


def is_plain(env: gymnasium.Env) -> bool:
    base, *wrappers = map(type, layers(env))
    return base.__module__.startswith(_PLAIN) and all(each in _IDLE for each in wrappers)


@dataclass(frozen=True)
class Habits:
    """What an env does beyond Gymnasium's contract, as far as a probe has shown."""

    plain: bool = False
    draws_from: tuple[str, ...] = ()  # the shared generators that its episodes use
    keeps: tuple[tuple[int, str], ...] = ()  # each layer and attribute that outlasts a reset
    uncopyable: str | None = None  # why a pickled copy would not go on as the original does


class Instance:
    def __init__(self, env: gymnasium.Env, plain: bool) -> None:
        self.env, self._base = env, env.unwrapped
        # Given a seed, Gymnasium's own classes only make a generator, which takes 12 µs.
        resets = (type(layer).reset for layer in layers(env))
        self._wants_seed = not all(each.__module__.startswith(_PASSING_SEED_ON) for each in resets)
        self._generators: list[Any] = []
        self.searches = 0 if plain else 2  # the first reset may make more generators

    def reset(self, seed: int, shared: list[Any]) -> Any:
        if self.searches:
            self.searches -= 1
            held = (value for _, value in held_by(self.env))
            self._generators = list({id(v): v for v in held if is_generator(v)}.values())
        reseed([self._base.np_random, *self._generators, *shared], seed)
        return self.env.reset(seed=seed if self._wants_seed else None)
