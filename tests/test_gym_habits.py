"""Envs as people write them give the right rows, or one line that names the cause."""

import pickle
import random
from pathlib import Path

import gym_envs  # noqa: F401
import numpy as np
import pytest
from gymnasium.spaces import Box

import metarl
from metarl.cli.export import main as export_command
from metarl.cli.play import main as play_command
from metarl.envs.gym import GymEnv
from metarl.envs.gym.world import gymnasium_env
from metarl.errors import UserError
from metarl.protocols.spaces import action_bounds
from metarl.streams import STREAM
from metarl.trainer.training import Training

TABLE = ["env=gym", "algo=q_learning", "trainer.episodes=3"]
SOURCES = ["numpy", "bound", "python", "torch", "module", "own", "nested", "space", "class_space"]


def family(name, max_steps=None, reproducible=True, **arguments):
    name = name if "-v" in name else f"{name}-v0"
    return GymEnv(name, arguments, max_steps, 1000, 1, None, reproducible)


def stream(key):
    return np.array([(key,)], STREAM)[0]


def play(env, world, key, steps=4, slot=0, action=0):
    """The observations and rewards of an episode or, with no key, of its next steps."""
    if key is not None:
        world.reset(slot, stream(key))
    results = (world.step(slot, action, stream(0)) for _ in range(steps))
    rows = [[*np.ravel(observation), reward] for observation, reward, *_ in results]
    env.pause()
    return rows


def rewards(env, task, key=0):
    return [row[-1] for row in play(env, env.world([task], False, False), key)]


def finish(*overrides, seeds=(0,)):
    """Each seed's rows, with a checkpoint saved and loaded after every episode."""
    training = Training(metarl.plan(*overrides).experiment, seeds)
    while not training.finished:
        training.advance()
        training = pickle.loads(pickle.dumps(training))
    return {result.seed: result.episodes for result in training.results()}


@pytest.mark.parametrize("source", [*SOURCES, None])
def test_an_episode_follows_from_its_seed_whichever_generator_it_uses(source):
    env = family("Noisy", source=source) if source else family("Closure")
    first = rewards(env, {}, 1)
    assert len(set(first)) == 4
    assert first == rewards(env, {}, 1) != rewards(env, {}, 2)


@pytest.mark.parametrize("source", [*SOURCES, "rare"])
def test_a_world_goes_on_the_same_beside_another_and_from_a_checkpoint(source):
    env = family("Noisy", max_steps=100, source=source)
    whole = play(env, env.world([{}], False, False), 1, 40)
    world = env.world([{}], False, False)
    begun = play(env, world, 1, 34)
    play(env, env.world([{}], False, False), 2, 40)
    np.random.random(), random.random()
    assert begun + play(env, pickle.loads(pickle.dumps(world)), None, 6) == whole
    assert len({row[-1] for row in whole[-6:]}) == 6


def test_the_callers_generators_are_left_as_they_were():
    np.random.seed(5), random.seed(5)
    expected = np.random.random(), random.random()
    np.random.seed(5), random.seed(5)
    finish(*TABLE, "env.id=Noisy-v0", "env.arguments.source=numpy")
    assert (np.random.random(), random.random()) == expected


@pytest.mark.parametrize("name", ["Pendulum-v1", "Normalised", "InvertedPendulum-v5"])
def test_interleaved_slots_resume_in_mid_episode(name):
    env, push = family(name, max_steps=50), np.array([0.1])
    world = env.world([{}, {}], False, False)
    for slot in (0, 1, 0):
        play(env, world, slot, 2 + slot, slot, push)
    copy = pickle.loads(pickle.dumps(world))
    for key, slot in ((None, 1), (None, 0), (7, 1)):
        assert play(env, copy, key, 2, slot, push) == play(env, world, key, 2, slot, push)


@pytest.mark.parametrize(("name", "arguments"), [("Viewed", {}), ("Curriculum", {"locked": True})])
def test_an_env_that_a_pickle_would_damage_is_not_saved(name, arguments):
    with pytest.raises(pickle.PicklingError, match="cannot be saved"):
        pickle.dumps(family(name, **arguments).world([{}], False, False))


def test_state_outlasts_reset_for_one_learner_and_evaluation_sees_but_leaves_it():
    change = ["env.change_episode=3", "env.changed_task.rate=10"]
    for rows in finish(*TABLE, "env.id=Curriculum-v0", *change, seeds=(0, 1)).values():
        assert rows["return"].tolist() == [4, 8, 120]
        assert rows["eval_return"].tolist() == [8, 12, 160]


def test_state_reaches_the_evaluation_of_an_env_that_cannot_be_copied():
    env = family("Curriculum", locked=True)
    learning, evaluation = (env.world([{}], False, each) for each in (False, True))
    play(env, learning, 0), play(env, learning, 1)
    env.carry_over(learning, evaluation)
    assert play(env, evaluation, 0, 1) == [[0, 3]]


@pytest.mark.parametrize(
    "env", ["Unseeded-v0", "Diary-v0", "Noisy-v0 env.arguments.source=numpy", "Curriculum-v0"]
)
def test_tabular_learners_share_a_population_and_keep_their_own_rows(env):
    settings = [*TABLE, *f"env.id={env}".split(), "env.evaluation_starts=2"]
    assert metarl.plan(*settings).experiment.most_members > 1
    np.testing.assert_equal(finish(*settings, seeds=(0, 1))[1], finish(*settings, seeds=(1,))[1])


def test_a_long_log_reaches_evaluation_without_its_old_entries_being_copied():
    env = family("Diary", max_steps=100)
    learning, evaluation = (env.world([{}], False, each) for each in (False, True))
    play(env, learning, 0, 50)
    env.carry_over(learning, evaluation)
    assert play(env, evaluation, 0, 1) == play(env, learning, 0, 1) == [[0, 51]]
    ours, theirs = (gymnasium_env(each, 0).notes["steps"] for each in (learning, evaluation))
    assert ours[0] is theirs[0]


def test_what_the_first_reset_drew_reaches_evaluation():
    rows = finish(*TABLE, "env.id=DrawnAtFirstReset-v0")[0]
    assert len({*rows["return"], *rows["eval_return"]}) == 1


def test_a_level_that_first_rises_in_training_reaches_evaluation():
    env = family("Levels", max_steps=30)
    learning, evaluation = (env.world([{}], False, each) for each in (False, True))
    for _ in range(2):  # evaluation's own success does not last
        env.carry_over(learning, evaluation)
        assert play(env, evaluation, 0, 30)[0] == [0, 1]
    play(env, learning, 0, 30), play(env, learning, 0, 30)
    env.carry_over(learning, evaluation)
    assert play(env, evaluation, 0, 1) == [[0, 3]]


def test_records_reach_evaluation_which_leaves_the_learners_as_they_were():
    env = family("Records", max_steps=100)
    worlds = [env.world([{}], False, each) for each in (False, True)]
    play(env, worlds[0], 0, 50)
    env.carry_over(*worlds)
    play(env, worlds[1], 0, 2)
    held = [gymnasium_env(world, 0) for world in worlds]
    found = [(each.total, list(each.recent), len(each.history)) for each in held]
    assert found == [(50, [48, 49, 50], 50), (52, [50, 51, 52], 52)]
    assert not env.lasting_state({}, rewards=True)


def test_a_duration_or_a_uuid_in_an_env_is_no_random_draw():
    assert rewards(family("Stopwatch"), {}) == [1] * 4


@pytest.mark.parametrize(
    ("name", "shown", "paid"),
    [("Normalised", True, True), ("Curriculum", False, True), ("Stopwatch", False, False)],
)
def test_state_that_a_stored_policy_would_lack_is_found(name, shown, paid):
    found = [bool(family(name).lasting_state({}, rewards)) for rewards in (False, True)]
    assert found == [shown, paid]


def test_play_refuses_a_policy_whose_env_has_lost_its_state(folder):
    run = str(metarl.run(*TABLE, "env.id=Curriculum-v0").run.path)
    with pytest.raises(UserError, match=r"outlasts the env's reset \(Curriculum.episodes"):
        play_command([run])
    export_command([run])
    Path(run, "provenance.json").unlink()
    with pytest.raises(UserError, match=r"provenance\.json is damaged"):
        export_command([run])
    with pytest.raises(UserError, match=r"provenance\.json is damaged"):
        metarl.plan(*TABLE, "env.id=Curriculum-v0", "meta=saved", f"meta.run='{run}'")


def test_a_constructor_that_uses_np_random_makes_one_env_and_says_so():
    env = family("DrawnOnce")
    assert rewards(env, {}, 1) == rewards(family("DrawnOnce"), {}, 2)
    assert "every seed meets the same draw" in env.notices([{}])[0]
    assert not family("Noisy", source="numpy").notices([{}])


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("FrozenLake-v1", {"map_name": None}, "its desc differs from one instance to the next"),
        ("DrawnOnce", {"seeded": False}, "its prize differs"),
        ("Entropy", {}, "answer the same seed and actions differently"),
        ("Hive", {}, "Hive.steps, which instances share"),
        ("Tally", {}, "Tally.counts.steps, which instances share"),
    ],
)
def test_an_env_that_cannot_repeat_itself_needs_a_key(name, arguments, cause):
    with pytest.raises(UserError, match=f"{cause}.*env.reproducible=false"):
        family(name, **arguments).world([{}], False, False)
    assert len(rewards(family(name, reproducible=False, **arguments), {})) == 4


def test_an_irreproducible_env_is_evaluated_on_the_instance_that_was_learned():
    unseeded = ["env.id=DrawnOnce-v0", "env.arguments.seeded=false", "env.reproducible=false"]
    rows = finish(*TABLE, *unseeded)[0]
    assert len({*rows["return"], *rows["eval_return"]}) == 1


@pytest.mark.parametrize(
    ("task", "reward"),
    [
        ({}, 6112),
        ({"price": 5.0}, 6120),
        ({"tax": 0.5}, 6112.5),  # of the class
        ({"weights": [2, 3]}, 6322),
        ({"label": "ab"}, 2112),
        ({"exchange": 4.0}, 1528),  # of a wrapper
    ],
)
def test_an_attribute_takes_effect_as_if_the_constructor_had_set_it(task, reward):
    env = family("Shop")
    assert task.keys() <= env.task_parameters.keys()
    assert rewards(env, task)[0] == reward
    assert rewards(env, {})[0] == 6112


def test_cartpoles_moment_follows_its_length():
    world = family("CartPole-v1").world([{"length": 2.0, "masspole": 0.5}], False, False)
    cart = gymnasium_env(world, 0)
    assert (cart.polemass_length, cart.total_mass) == (1.0, 1.5)


def test_a_time_limit_inside_the_entry_point_is_seen():
    env = family("Timed")
    assert (env.max_steps, env.notices([{}])) == (1200, [])
    assert finish(*TABLE, "env.id=Timed-v0", "env.test_tasks.horizon=2")[0]["steps"][0] == 2
    longer = ["env.id=Timed-v0", "env.arguments.horizon=2", "env.max_steps=5"]
    assert finish(*TABLE, *longer)[0]["steps"][0] == 5
    with pytest.raises(UserError, match="changes the time limit"):
        env.world([{"horizon": 1300}], False, False)


@pytest.mark.parametrize(
    ("result", "when", "cause"),
    [
        ("bare", 0, "at the reset .* reset must return two values"),
        ("four", 1, "4 values, which is the old Gym interface"),
        ("short", 1, r"observation has the shape \(1,\), but its space has \(2,\)"),
        ("unknown", 1, r"observation\[1\] is NaN"),
        ("huge", 1, r"observation\[0\] is 1e\+300, too large"),
        ("endless", 1, "reward is infinite"),
        ("none", 1, "reward is None, which is not one number"),
        ("pair", 1, r"reward is \[0. 0.\]"),
        ("swapped", 1, "truncated is {}"),
    ],
)
def test_a_fault_is_named_before_training(result, when, cause):
    with pytest.raises(UserError, match=cause) as caught:
        family("Faulty", result=result, when=when).world([{}], False, False)
    assert "\n" not in str(caught.value)


def test_nan_in_mid_run_is_the_envs_error_and_says_when(folder):
    deep = ["algo=ddpg", "algo.hidden=[8]", "algo.warmup_steps=4", "trainer.evaluate=false"]
    fault = ["env.id=Faulty-v0", "env.arguments.result=unknown", "env.arguments.when=43"]
    with pytest.raises(
        UserError, match=r"step 3 of episode 11 in learning: observation\[1\] is NaN"
    ):
        metarl.run("env=gym", *deep, *fault, "workers=1")


def test_a_reward_in_an_array_of_one_is_a_number():
    world = family("Faulty", result="boxed").world([{}], False, False)
    world.reset(0, stream(0))
    assert world.step(0, np.zeros(1), stream(0))[1:] == (2.5, True, False)


@pytest.mark.parametrize("high", [np.inf, np.finfo(np.float32).max])
def test_the_largest_float_is_no_bound(high):
    with pytest.raises(UserError, match="unbounded"):
        action_bounds(Box(0, high, (1,)))


def test_the_numbers_in_info_are_summed_for_each_slot():
    env = family("Chatty")
    world = env.world([{}, {}], False, False)
    play(env, world, 0, 3, slot=0, action=0), play(env, world, 0, 2, slot=1, action=1)
    assert {name: pairs.tolist() for name, pairs in env.take_info(world).items()} == {
        "chosen": [[0, 3], [2, 2]],
        "half": [[1.5, 3], [1, 2]],
        "sometimes": [[0, 0], [2, 2]],
    }
    assert env.take_info(world) == {}


def test_parallel_envs_with_running_statistics_give_a_seed_its_own_rows():
    ppo = [
        "algo=ppo",
        "algo.hidden=[4]",
        "algo.envs=2",
        "algo.rollout_steps=3",
        "algo.minibatches=1",
    ]
    settings = [
        "env=gym",
        "env.id=Normalised-v0",
        *ppo,
        "trainer.steps=30",
        "trainer.evaluate_every=1",
    ]
    training = Training(metarl.plan(*settings).experiment, [1])
    while not training.finished:
        training.advance()
    alone, interrupted = next(training.results()).episodes, finish(*settings, seeds=(0, 1))[1]
    np.testing.assert_equal(interrupted, alone)
    assert np.isfinite(alone["eval_return"]).sum() > 2
