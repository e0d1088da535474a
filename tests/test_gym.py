"""`env=gym`: task parameters, time limits, users' own envs, and what is refused."""

import gc
import sys
from importlib.metadata import version

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import metarl
from metarl.api.jobs import plan
from metarl.errors import UserError
from metarl.store.run import find_runs
from metarl.streams import STREAM
from metarl.trainer.training import Training

SMALL = ["algo.hidden=[8]", "algo.batch_size=4", "algo.warmup_steps=4", "trainer.episodes=2"]


class Meter(gymnasium.Env):
    """Pays `rate` × `gain` + `gamma` at each step, and ends after `length` steps if that is set."""

    observation_space, action_space = Discrete(2), Discrete(2)
    made = closed = 0

    def __init__(self, rate=1.0, gamma=0.0, length=None, fault=None):
        self.rate, self.gamma, self.length, self.fault = rate, gamma, length, fault
        self.gain, self.clock = 1.0, 0
        Meter.made += 1

    def reset(self, *, seed=None, options=None):
        self.clock = 0
        return 0, {}

    def step(self, action):
        self.clock += 1
        if self.fault == "raise":
            raise KeyError("the meter broke")
        reward, state = self.rate * self.gain + self.gamma, 2 if self.fault == "stray" else 1
        return state, reward, self.clock == self.length, False, {"rich": reward > 1}

    def close(self):
        Meter.closed += 1


class Grid(gymnasium.Env):
    """Its Boxes have two dimensions, and each action has its own bounds."""

    observation_space = Box(0, 9, (2, 3), np.uint8)
    action_space = Box(np.array([[0.0, -7], [1, 5]]), np.array([[1.0, -3], [1.5, 9]]), dtype=float)

    def reset(self, *, seed=None, options=None):
        return np.arange(6, dtype=np.uint8).reshape(2, 3), {}

    def step(self, action):
        assert action in self.action_space
        return self.reset()[0], action.sum(), True, False, {}


gymnasium.register("Meter-v0", Meter, max_episode_steps=3)
gymnasium.register("EndlessMeter-v0", Meter)
gymnasium.register("MadeMeter-v0", lambda **kwargs: Meter(kwargs["rate"]), max_episode_steps=3)
gymnasium.register("Grid-v0", Grid)
METER = ["env=gym", "env.id=Meter-v0", "algo=q_learning", "trainer.episodes=2"]


def finish(*overrides, seeds=(0,)):
    training = Training(plan(*overrides).experiment, seeds)
    while not training.finished:
        training.advance()
    return next(training.results()).episodes


def test_q_learning_finds_the_shortest_path_along_the_cliff(folder):
    cliff = ["env=gym", "env.id=CliffWalking-v1", "env.max_steps=100", "env.evaluation_starts=1"]
    job = metarl.run(*cliff, "algo=q_learning", "env.success=terminated", "trainer.episodes=300")
    last = job.episodes().iloc[-1]
    assert (last["greedy_steps"], last["eval_return"], last["success"]) == (13, -13, 1)


def test_tasks_set_constructor_arguments_and_attributes(folder):
    tasks = ["env.test_tasks.rate=[2,3]", "env.test_tasks.gain=[1,10]"]
    rows = metarl.run(*METER, *tasks, "env.arguments.length=2").episodes()
    assert len(rows.groupby(["rate", "gain"])) == 4
    assert (rows["return"] == 2 * rows["rate"] * rows["gain"]).all()
    assert (rows["eval_return"] == rows["return"]).all()
    assert not {"success", "greedy_steps"} & set(rows)


def test_a_training_task_draws_floats_and_does_not_linger_in_the_test_task(folder):
    reptile = ["meta=reptile", "meta.tasks=3", "meta.episodes_per_task=1"]
    rows = metarl.run(*METER, *reptile, "env.train_tasks.gain=[1,2]").episodes()
    training, testing = rows[rows["phase"] == "meta_train"], rows[rows["phase"] == "learn"]
    assert training["gain"].between(1, 2, inclusive="neither").all()
    assert training["return"].tolist() == pytest.approx((3 * training["gain"]).tolist())
    assert testing["return"].tolist() == [3, 3]


def test_an_argument_that_a_factory_passes_on_can_be_a_task_parameter():
    factory = ["env.id=MadeMeter-v0", "env.arguments.rate=1", "env.test_tasks.rate=5"]
    assert finish(*METER, *factory)["return"].tolist() == [15, 15]


def test_a_parameter_named_like_a_column_goes_by_an_alias():
    rows = finish(*METER, "env.test_tasks.task_gamma=4")
    assert (rows["task_gamma"][0], rows["return"][0]) == (4, 15)
    assert rows["gamma"][0] < 1


def test_an_env_with_no_time_limit_gets_a_stated_cap(folder, capsys):
    rows = metarl.run(*METER, "env.id=EndlessMeter-v0").episodes()
    assert rows["steps"].tolist() == [1000, 1000]
    assert "cut off after 1,000 steps" in capsys.readouterr().err


def test_max_steps_can_exceed_the_envs_own_limit():
    assert finish(*METER, "env.max_steps=7")["steps"].tolist() == [7, 7]


@pytest.mark.parametrize(
    ("success", "expected"), [("terminated", [1, 0]), ("survived", [0, 1]), ("rich", [1, 1])]
)
def test_success_means_what_the_user_says(success, expected):
    tasks = ["env.test_tasks.length=[2,9]", "env.test_tasks.rate=2", "trainer.episodes=1"]
    assert finish(*METER, *tasks, f"env.success={success}")["success"].tolist() == expected


def test_boxes_of_any_shape_and_type_keep_their_layout():
    rows = finish("env=gym", "env.id=Grid-v0", *SMALL)
    assert ((rows["return"][1:] > -1) & (rows["return"][1:] < 8.5)).all()
    world = plan("env=gym", "env.id=Grid-v0").experiment.setup.env.world([{}], False, False)
    rng = np.zeros(1, STREAM)[0]
    assert world.reset(0, rng).tolist() == [0, 1, 2, 3, 4, 5]
    assert world.step(0, np.array([1, -7, 1.5, 5]), rng)[1] == 0.5


def test_gymnasiums_pendulum_takes_its_length_from_the_task():
    tasks = [{"l": 1.0, "g": 10.0}, {"l": 2.0, "g": 10.0}, {"l": 1.0, "g": 5.0}]
    world = plan("env=gym", "env.id=Pendulum-v1").experiment.setup.env.world(tasks, False, False)
    for slot, task in enumerate(tasks):
        rng = np.zeros(1, STREAM)[0]
        _, sine, speed = world.reset(slot, rng)
        gained = world.step(slot, np.zeros(1), rng)[0][2] - speed
        assert gained == pytest.approx(0.05 * 1.5 * task["g"] / task["l"] * sine, abs=1e-5)


def test_every_instance_is_closed_when_dropped():
    gc.collect(), gc.collect()  # the first frees worlds, and the second the envs that they held
    Meter.made = Meter.closed = 0
    reptile = [*METER, "meta=reptile", "meta.tasks=5", "meta.episodes_per_task=1"]
    finish(*reptile, "env.train_tasks.gain=[1,2]")
    gc.collect(), gc.collect()
    assert Meter.closed == Meter.made > 5


def test_an_error_inside_the_env_shows_the_users_frame():
    frame = r"KeyError: 'the meter broke' \(.*test_gym.py:\d+, in step: raise KeyError"
    with pytest.raises(UserError, match=frame):
        finish(*METER, "env.arguments.fault=raise")


def test_an_observation_outside_its_space_is_an_error():
    with pytest.raises(UserError, match=r"observation is 2, outside its Discrete\(2\)"):
        finish(*METER, "env.arguments.fault=stray")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("", "needs env.id"),
        ("env.id=Pendulm-v1", "did you mean Pendulum-v1"),
        ("env.id=nowhere:Thing-v0", "No module named 'nowhere'"),
        ("env.id=FrozenLake-v1 algo=ddpg", "algo=q_learning"),
        ("env.id=Pendulum-v1 algo=q_learning", "use a deep learner"),
        ("env.id=Pendulum-v1 env.test_tasks.max_torqe=1", "try max_torque"),
        ("env.id=Pendulum-v1 env.test_tasks.l=long", "l=long: must be a valid number"),
        ("env.id=Pendulum-v1 env.test_tasks.max_speed=fast", "max_speed=fast: must be a number"),
        ("env.id=Pendulum-v1 env.arguments.gg=1", "no such argument; try g"),
        ("env.id=FrozenLake-v1 algo=q_learning env.test_tasks.map_name=8x8", "changes the spaces"),
        ("env.id=FrozenLake-v1 algo=q_learning env.arguments.map_name=9x9", "map_name=9x9"),
        ("env.id=Meter-v0 algo=q_learning env.test_tasks.gamma=1", "call this one task_gamma"),
        ("env.id=Meter-v0 algo=q_learning env.test_tasks.clock=1", r"reset\(\) overwrites it"),
    ],
)
def test_bad_input_is_refused_in_one_line(overrides, message):
    with pytest.raises(UserError, match=message) as caught:
        plan("env=gym", *overrides.split())
    assert "\n" not in str(caught.value)


def test_without_mujoco_the_error_names_the_extra(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gymnasium.envs.mujoco")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(UserError, match=r"\[mujoco\]"):
        plan("env=gym", "env.id=InvertedPendulum-v5")


def test_the_version_of_mujoco_is_in_the_fingerprint():
    libraries = plan("env=gym", "env.id=InvertedPendulum-v5").code["libraries"]
    assert libraries["mujoco"] == version("mujoco")
    assert libraries["gymnasium"] == version("gymnasium")


def test_a_users_env_runs_on_workers_and_an_edit_to_it_trains_again(cli, folder):
    (folder / "pay.py").write_text("PAY = 2.0\n")
    (folder / "mine.py").write_text(
        "import gymnasium\n"
        "from pay import PAY\n"
        "class Mine(gymnasium.Env):\n"
        "    observation_space = action_space = gymnasium.spaces.Discrete(1)\n"
        "    def reset(self, seed=None, options=None): return 0, {}\n"
        "    def step(self, action): return 0, PAY, True, False, {}\n"
        "gymnasium.register('Mine-v0', Mine)\n"
    )
    command = ["env=gym", "env.id=mine:Mine-v0", "algo=q_learning", "seed=0,1"]
    cli(*command, "workers=2")
    (folder / "pay.py").write_text("PAY = 33.0\n")
    assert "pay changed" in cli(*command, "workers=1").stderr
    runs = find_runs(folder / "results")
    assert sorted(run.episodes()["return"].mean() for run in runs) == [2, 33]
