"""Gymnasium envs with the habits and faults of those that people write."""

import random
import threading
import time
import uuid
from collections import deque
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.utils import EzPickle
from gymnasium.wrappers import NormalizeObservation, TimeLimit, TransformReward

MODULE_RNG = np.random.default_rng()


def registered(make):
    gymnasium.register(f"{make.__name__}-v0", make, max_episode_steps=4)
    return make


class Base(gymnasium.Env):
    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.pay(), False, False, {}

    def pay(self):
        return 1.0


@registered
class Noisy(Base):
    """Pays a draw from the named generator. `rare` draws only when a probe is long over."""

    lottery = Box(0, 1, ())

    def __init__(self, source):
        self.source, self.steps = source, 0
        self.own, self.helpers = np.random.default_rng(), {"dice": random.Random()}
        self.dial, self.normal = Box(0, 1, ()), np.random.normal

    def pay(self):
        self.steps += self.source == "rare"
        if self.source == "torch":
            import torch

            return torch.rand(())
        return {
            "numpy": np.random.random,
            "bound": self.normal,
            "python": random.random,
            "module": MODULE_RNG.random,
            "own": self.own.random,
            "nested": self.helpers["dice"].random,
            "space": self.dial.sample,
            "class_space": self.lottery.sample,
            "rare": lambda: np.random.random() + random.random() if self.steps > 30 else 0.0,
        }[self.source]()


@registered
class Curriculum(Base, EzPickle):
    """A step pays `rate` × the number of episodes begun. Its own pickle would forget them."""

    def __init__(self, locked=False):
        EzPickle.__init__(self, locked)
        self.episodes, self.rate, self.born = 0, 1.0, time.perf_counter()
        self.lock = threading.Lock() if locked else None

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return super().reset(seed=seed)

    def pay(self):
        return self.rate * self.episodes


@registered
class Viewed(Base):
    """A pickle would cut the view from its array."""

    def __init__(self):
        self.state = np.zeros(2)
        self.first = self.state[:1]

    def pay(self):
        self.state += 1
        return self.first[0]


@registered
def Normalised():
    return NormalizeObservation(gymnasium.make("Pendulum-v1").unwrapped)


@registered
def Closure():
    rng = np.random.default_rng()
    return TransformReward(Base(), lambda reward: reward + rng.random())


@registered
class DrawnOnce(Base):
    def __init__(self, seeded=True):
        self.prize = (np.random if seeded else np.random.default_rng()).random()

    def pay(self):
        return self.prize


@registered
class Entropy(Base):
    def pay(self):
        return random.SystemRandom().random()


@registered
class Unseeded(Base):
    def pay(self):
        return np.random.default_rng().random()


@registered
class Stopwatch(Base):
    def __init__(self):
        start = time.perf_counter()
        self.serial = uuid.uuid4().int
        self.seconds = time.perf_counter() - start

    def pay(self):
        return 1.0


@registered
class Diary(Base):
    """A step pays the number of entries, which only rise."""

    def __init__(self):
        self.notes = {"steps": []}

    def pay(self):
        self.notes["steps"].append({})
        return float(len(self.notes["steps"]))


@registered
class DrawnAtFirstReset(Base):
    prize = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prize = self.prize or self.np_random.random()
        return 0, {}

    def pay(self):
        return self.prize


@registered
class Levels(Base):
    """The level, which a step pays, rises after more steps than the check before training takes."""

    def __init__(self):
        self.level = 1.0

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return super().reset(seed=seed)

    def pay(self):
        self.steps += 1
        self.level += self.steps == 30
        return self.level


@registered
class Records(Base):
    def __init__(self):
        self.total, self.recent, self.history = 0, deque(maxlen=3), []

    def pay(self):
        self.total += 1
        self.recent.append(self.total)
        self.history.append({"step": self.total})
        return 1.0


@registered
class Tally(Base):
    counts: ClassVar = {"steps": 0}

    def pay(self):
        self.counts["steps"] += 1
        return float(self.counts["steps"] > 100_000)


@registered
class Hive(Base):
    steps = 0

    def pay(self):
        Hive.steps += 1
        return float(Hive.steps > 100_000)


class Priced(Base):
    tax = 0.0

    def __init__(self):
        self.price, self.weights, self.label = 1.0, np.ones(2), "single"
        self.cost = 2 * self.price + self.tax + self.weights @ (10, 100) + len(self.label) * 1000

    def pay(self):
        return self.cost


class Exchanged(gymnasium.RewardWrapper):
    def __init__(self, env, exchange):
        super().__init__(env)
        self.exchange, self._factor = exchange, 1 / exchange

    def reward(self, reward):
        return self._factor * reward


@registered
def Shop():
    return Exchanged(Priced(), 1.0)


gymnasium.register("Timed-v0", lambda horizon=1200: TimeLimit(Base(), horizon))


@registered
class Faulty(gymnasium.Env):
    """Gives `result` at its `when`-th step, counted over all episodes. Step 0 is the reset."""

    observation_space, action_space = Box(-1, 1, (2,)), Box(-1, 1, (1,))
    seen = np.zeros(2, np.float32)
    results: ClassVar = {
        "bare": seen,
        "four": (seen, 0.0, False, {}),
        "short": (seen[:1], 0.0, False, False, {}),
        "unknown": (np.array([0, np.nan]), 0.0, False, False, {}),
        "huge": (np.array([1e300, 0]), 0.0, False, False, {}),
        "endless": (seen, -np.inf, False, False, {}),
        "none": (seen, None, False, False, {}),
        "pair": (seen, seen, False, False, {}),
        "swapped": (seen, 0.0, False, {}, False),
        "boxed": (seen, np.array([2.5]), np.array([True]), False, {}),
    }

    def __init__(self, result, when=1):
        self.result, self.when, self.steps = self.results[result], when, 0

    def reset(self, *, seed=None, options=None):
        return (self.seen, {}) if self.when else self.result

    def step(self, action):
        self.steps += 1
        return self.result if self.steps == self.when else (self.seen, 0.0, False, False, {})


@registered
class Chatty(Base):
    def step(self, action):
        info = {"chosen": action, "half": np.float32(0.5), "text": "a", "array": np.ones(2)}
        return 0, 0.0, False, False, info | ({"sometimes": True} if action else {"gap": np.nan})
