"""Values of any usual space, on their way between Gymnasium, worlds and tables."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from hypothesis import given
from hypothesis import strategies as st

import metarl
from metarl.control import controller
from metarl.envs.gym import GymEnv
from metarl.errors import UserError
from metarl.jit import compiled
from metarl.streams import STREAM
from metarl.tabular.numbering import action_of, row_of

RNG = np.zeros(1, STREAM)[0]


class Mirror(gymnasium.Env):
    """Shows what it is told to, and keeps the action."""

    actions: ClassVar = []

    def __init__(self, seen, shown, acting):
        self.observation_space, self.shown, self.action_space = seen, shown, acting

    def reset(self, *, seed=None, options=None):
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        self.actions[:] = [action]
        return self.shown, 0.0, False, False, {}


class Lock(gymnasium.Env):
    """Pays for repeating the two digits that it shows."""

    observation_space = Dict(a=Discrete(2, start=5), b=Box(-1, 1, (1,), int))
    action_space = MultiDiscrete([2, 3], start=[5, -1])

    def reset(self, *, seed=None, options=None):
        self.code = self.observation_space.sample()
        return self.code, {}

    def step(self, action):
        return self.code, float([*action] == [self.code["a"], self.code["b"][0]]), True, False, {}


gymnasium.register("Mirror-v0", Mirror, max_episode_steps=2)
gymnasium.register("Lock-v0", Lock, max_episode_steps=1)


def mirror(seen=None, shown=0, acting=None):
    spaces = {"seen": Discrete(1) if seen is None else seen, "acting": acting or Discrete(1)}
    return GymEnv("Mirror-v0", spaces | {"shown": shown}, None, 9, 1, None).world(
        [{}], False, False
    )


NESTED = Dict(arm=Box(0, 9, (2, 2)), rest=Tuple([Discrete(3, start=-1), MultiBinary(2)]))


@pytest.mark.parametrize(
    ("space", "value", "flat"),
    [
        (Discrete(3, start=-1), np.int8(1), 2),
        (Discrete(3), np.array([2.0]), 2),
        (Box(0, 1, ()), 0.5, [0.5]),
        (MultiDiscrete([[2, 3]], start=[[1, 10]]), np.array([[2, 10]]), [1, 0]),
        (NESTED, {"rest": (0, [1, 0]), "arm": [[1, 2], [3, 4]]}, [1, 2, 3, 4, 1, 1, 0]),
    ],
)
def test_an_observation_is_flat_with_categories_from_0(space, value, flat):
    world = mirror(space, value)
    assert world.reset(0, RNG).tolist() == world.step(0, 0, RNG)[0].tolist() == flat


@pytest.mark.parametrize(
    ("space", "value", "cause"),
    [
        (Discrete(3, start=1), 0, r"observation is 0, outside its Discrete\(3, start=1\)"),
        (Discrete(3), 1.5, "observation is 1.5, outside"),
        (NESTED, {"arm": np.ones((2, 2)), "rest": (0, [1, 2])}, r"\['rest'\]\[1\]\[1\] is 2"),
        (NESTED, {"arm": np.ones(4), "rest": (0, [1, 0])}, r"\['arm'\] has the shape \(4,\)"),
        (NESTED, {"arm": np.ones((2, 2)), "rets": (0, [1, 0])}, "has no part 'rest'"),
        (Text(3), "abc", "Text spaces are not supported"),
    ],
)
def test_an_observation_that_does_not_fit_its_space_is_named(space, value, cause):
    with pytest.raises(UserError, match=cause):
        mirror(space, value)


@pytest.mark.parametrize(
    ("space", "flat", "value"),
    [
        (Discrete(3, start=-4), 2, -2),
        (MultiDiscrete([2, 3], start=[1, 10]), [1, 2], [2, 12]),
        (MultiBinary([2, 1]), [1, 0], [[1], [0]]),
        (Box(0, 5, (2,), np.int32), [1.6, 4.4], [2, 4]),
        (Box(0, 1, ()), [0.5], 0.5),
    ],
)
def test_an_action_reaches_the_env_as_a_value_of_its_space(space, flat, value):
    world = mirror(acting=space)
    world.reset(0, RNG)
    world.step(0, flat, RNG)
    assert np.asarray(Mirror.actions[0]).tolist() == value


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(0, 10**6))
def test_rows_and_columns_are_numbered_as_numpy_would(counts, number):
    space, number = MultiDiscrete(counts), number % np.prod(counts)
    digits = np.unravel_index(number, counts)
    assert row_of(space, digits) == number
    assert tuple(action_of(space, number)) == digits


def test_a_table_learns_over_spaces_of_several_parts(folder):
    lock = ["env=gym", "env.id=Lock-v0", "algo=q_learning", "env.evaluation_starts=12"]
    rows = metarl.run(*lock, "trainer.episodes=200", "workers=1").episodes()
    assert rows["eval_return"].iloc[0] < 1 == rows["eval_return"].iloc[-1]


def test_a_table_takes_blackjack():
    plan = metarl.plan("env=gym", "env.id=Blackjack-v1", "algo=q_learning")
    assert plan.experiment.footprint.parameter_bytes == 8 * (32 * 11 * 2) * 2


def test_a_table_that_would_be_too_large_is_refused():
    huge = {"seen": MultiBinary(100), "shown": np.zeros(100), "acting": Discrete(2)}
    gymnasium.register("HugeMirror-v0", Mirror, max_episode_steps=2, kwargs=huge)
    with pytest.raises(UserError, match=r"about 10\^30 cells, and the limit is 16,777,216"):
        metarl.plan("env=gym", "env.id=HugeMirror-v0", "algo=q_learning")


@compiled
class StrayWorld(NamedTuple):
    seen: int
    pay: float

    def reset(self, slot, rng):
        return 0

    def step(self, slot, action, rng):
        return self.seen, 1 / self.pay, False, False

    def success(self, slot):
        return 0.0


@dataclass(frozen=True)
class Stray:
    seen: int
    pay: float = 1.0

    observation_space, action_space = Discrete(3), Discrete(2)
    task_parameters: ClassVar = {}
    max_steps, evaluation_starts, columns = 4, 1, ()

    def world(self, tasks, changed, evaluating):
        return StrayWorld(self.seen, self.pay)


@controller
class CountInField(NamedTuple):
    nested: tuple = (np.zeros(3),)

    def after_step(self, control, step):
        self.nested[0][step.state] += 1
        control.alpha = 1 / self.nested[0][step.state]


@controller
class CountInMemory(NamedTuple):
    memory = {"visits": ("states", "actions"), "steps": ()}  # noqa: RUF012

    def after_step(self, control, step):
        control.visits[step.state, step.action] += 1
        control.steps += 1
        control.alpha = 1 / control.visits[step.state].sum()


def run_stray(folder, *overrides):
    (folder / "env").mkdir(exist_ok=True)
    (folder / "env/stray.yaml").write_text("_target_: test_spaces.Stray\nseen: 2\npay: 1.0\n")
    stray = ["env=stray", "algo=q_learning", "trainer.episodes=2"]
    return metarl.run(*stray, "workers=1", *overrides, config_dir=folder).episodes()


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("env.seen=3", "observation 3, outside its space, which has the whole numbers from 0 to 2"),
        ("env.seen=-1", "observation -1, outside"),
        ("env.pay=0", "NaN or infinity as a reward"),
    ],
)
def test_a_compiled_worlds_stray_value_ends_in_one_line(folder, override, cause):
    with pytest.raises(UserError, match=cause):
        run_stray(folder, override)


@pytest.mark.parametrize("name", ["CountInField", "CountInMemory"])
def test_each_seed_has_its_own_counts(folder, name):
    rows = run_stray(folder, f"+meta.controller.counts=test_spaces.{name}", "seed=0,1,2")
    means = [(1 + 1 + 1 / 2 + 1 / 3) / 4, (1 / 2 + 1 / 4 + 1 / 5 + 1 / 6) / 4]
    assert rows["alpha"].tolist() == pytest.approx(3 * means)
