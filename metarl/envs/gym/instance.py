"""One instance of an env, seeded throughout at each reset."""

from dataclasses import dataclass
from typing import Any

import gymnasium

from metarl.envs.gym.contents import IDLE, dumps, held_by, layers, loads, named, within
from metarl.envs.gym.generators import is_generator, reseed

# These draw from `np_random` alone, and carry nothing from one episode to the next.
_PLAIN = tuple(
    f"gymnasium.envs.{name}"
    for name in ("classic_control", "toy_text", "mujoco", "box2d.lunar_lander")
)
_PASSING_SEED_ON = (*_PLAIN, "gymnasium.wrappers", "gymnasium.core")


def is_plain(env: gymnasium.Env) -> bool:
    base, *wrappers = map(type, layers(env))
    return base.__module__.startswith(_PLAIN) and all(each in IDLE for each in wrappers)


@dataclass(frozen=True)
class Habits:
    """What an env does beyond Gymnasium's contract, as far as a probe has shown."""

    plain: bool = False
    draws_from: tuple[str, ...] = ()  # the shared generators that its episodes use
    keeps: tuple[tuple[int, str], ...] = ()  # each layer and attribute that outlasts a reset
    uncopyable: str | None = None  # why a pickled copy would not go on as the original does
    small: bool = False  # whether it can be copied, and cheaply enough for every evaluation


class Instance:
    def __init__(self, env: gymnasium.Env, plain: bool) -> None:
        self.env, self._base = env, env.unwrapped
        # Given a seed, Gymnasium's own classes only make a generator, which takes 12 µs.
        resets = (type(layer).reset for layer in layers(env))
        self._wants_seed = not all(each.__module__.startswith(_PASSING_SEED_ON) for each in resets)
        self._generators: list[Any] = []
        self._searches = 0 if plain else 2  # the first reset may make more generators

    def reset(self, seed: int, shared: list[Any]) -> Any:
        if self._searches:
            self._searches -= 1
            held = (value for _, value in held_by(self.env))
            self._generators = list({id(v): v for v in held if is_generator(v)}.values())
        reseed([self._base.np_random, *self._generators, *shared], seed)
        return self.env.reset(seed=seed if self._wants_seed else None)

    def take_from(
        self, other: "Instance", attributes: list[tuple[int, str]], shared: dict[str, object]
    ) -> None:
        """Copy these attributes of each layer, unless the two are wrapped differently."""
        theirs, ours = layers(other.env), layers(self.env)
        if [type(layer).__name__ for layer in theirs] != [type(layer).__name__ for layer in ours]:
            return
        values = {
            (n, name): vars(theirs[n])[name] for n, name in attributes if name in vars(theirs[n])
        }
        copies = loads(dumps(values, shared | named(theirs)), shared | named(ours))
        for (number, name), value in copies.items():
            vars(ours[number])[name] = value
        if any(is_generator(each) for _, each in within(copies, (0,), set())):
            self._searches = max(self._searches, 1)
