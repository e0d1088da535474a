"""Overrides mean the same in the command, in a sweep's jobs and in Python."""

import pytest
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.types import RunMode

import metarl
from metarl.config.compose import compose, config_loader
from metarl.errors import UserError
from metarl.studies.planner import Planner


def algo_of(config):
    return config["algo"]["_target_"].split(".")[-2]


@pytest.mark.parametrize(
    ("typed", "algo"),
    [
        ("env.id=Pendulum-v1", "ddpg"),
        ("env.id=FrozenLake-v1 algo.alpha=0.3", "q_learning"),
        ("env.id=Blackjack-v1", "q_learning"),
        ("env.id=CartPole-v1 algo.envs=4", "ppo"),
        ("env.id=FrozenLake-v1 algo=dqn", "dqn"),
    ],
)
def test_a_gymnasium_env_gets_a_learner_that_fits(typed, algo):
    config = compose(["env=gym", *typed.split()])
    assert algo_of(config) == algo
    assert config == compose(["env=gym", f"algo={algo}", *typed.split()])


@pytest.mark.parametrize(("line", "algo"), [("", "ppo"), (", override /algo: dqn", "dqn")])
def test_a_users_env_file_may_leave_the_learner_open(line, algo, folder):
    (folder / "env").mkdir()
    text = f"# @package _global_\ndefaults: [gym, _self_{line}]\nenv: {{id: CartPole-v1}}"
    (folder / "env/mine.yaml").write_text(text)
    assert algo_of(compose(["env=mine"], folder)) == algo


def test_a_users_method_takes_the_defaults_of_the_one_that_it_builds_on(folder):
    (folder / "meta").mkdir()
    keys = "meta: {initialiser: {rl2: null, mine: mine.Mine}}"
    (folder / "meta/mine.yaml").write_text(f"# @package _global_\ndefaults: [rl2, _self_]\n{keys}")
    expected = compose(["env=bandit", "meta=rl2"])
    expected["meta"]["initialiser"] = {"mine": "mine.Mine"}
    assert compose(["env=bandit", "meta=mine"], folder) == expected


def test_a_typo_is_matched_to_the_fitting_learners_keys():
    with pytest.raises(UserError, match=r"did you mean algo\.envs\?"):
        compose(["env=gym", "env.id=CartPole-v1", "algo.env=4"])


@pytest.mark.parametrize(
    ("values", "left"),
    [
        (["{choice:[0.5,2]}"], {"choice": [0.5, 2]}),
        (["{choice:[1]}", "{log_uniform:[1,2]}"], {"log_uniform": [1, 2]}),
        (["{choice:[1]}", "[1,2]"], [1, 2]),
        (["null"], None),
    ],
)
def test_a_distribution_replaces_the_one_before(values, left):
    overrides = ["env.test_draws=1", "env.train_tasks.mass=[1,2]"]
    overrides += [f"env.train_tasks.length={value}" for value in values]
    for plan in (metarl.plan(*overrides), Planner(None).plan(overrides)):
        assert plan.settings["env"]["train_tasks"].get("length") == left


def test_a_list_of_test_tasks_parses():
    plan = metarl.plan("env.test_list=[{length:1.0},{length:2.0}]")
    assert plan.settings["env"]["test_list"] == [{"length": 1.0}, {"length": 2.0}]


@pytest.mark.parametrize(
    ("typed", "algo"),
    [
        ("env=bandit meta=td_error", "q_learning"),
        ("env=mdp meta=reptile", "q_learning"),
        ("env=gridworld meta=informed", "ppo"),
        ("env=cartpole meta=fomaml", "dqn"),
        ("env=half_circle meta=context", "sac"),
        ("env=gym env.id=CartPole-v1 meta=fomaml", "dqn"),
        ("env=cartpole meta=context", "dqn"),
        ("env=gridworld meta=context", "ppo"),
        ("env=cartpole meta=pearl", "sac"),  # none suits both
        ("env=bandit meta=rl2", "ppo"),
    ],
)
def test_a_method_gets_a_learner_that_it_can_use(typed, algo):
    assert compose(typed.split())["algo"]["_target_"].split(".")[-2] == algo


@pytest.mark.parametrize(
    ("written", "typed", "seeds"),
    [
        ("3", "", [3]),
        ("0,2", "", [0, 2]),
        ("[quick, 7, 'range(8,10)']", "", [0, 1, 2, 3, 7, 8, 9]),
        ("paper", "paper_seeds=2", [0, 1]),
        ("${oc.env:NO_SUCH_VARIABLE,5}", "", [5]),
        ("3", "seed=4", [4]),
        ("3", "seed=4 seed=single", [0]),
    ],
)
def test_a_files_seed_means_what_a_typed_one_does(written, typed, seeds, folder):
    """An env's file is merged before the seed group, and an added one after it."""
    text = f"# @package _global_\nseed: {written}\n"
    for group, defaults in {"env": "defaults: [maze, _self_]", "mine": ""}.items():
        (folder / group).mkdir()
        (folder / group / "own.yaml").write_text(text + defaults)
    for choice in (["env=own"], ["env=maze", "+mine=own"]):
        assert metarl.plan(*choice, *typed.split(), config_dir=folder).seeds == seeds


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("seed: papr", "did you mean paper"),
        ("seed: -1", "a seed is a whole number"),
        ("defaults: [override /seed: 3]", "Unsupported item value in defaults"),
        ("hydra: {sweeper: {params: {seed: null}}}", "mine/own.*params.seed"),
    ],
)
def test_a_files_bad_seed_is_named(line, cause, folder):
    (folder / "mine").mkdir()
    (folder / "mine/own.yaml").write_text(f"# @package _global_\n{line}")
    with pytest.raises(UserError, match=cause):
        metarl.plan("env=maze", "+mine=own", config_dir=folder)


def test_jobs_that_differ_in_values_share_a_composition_and_get_what_hydra_gives(monkeypatch):
    jobs = [
        "algo.alpha=0.3 env=maze ~env.slip hydra.verbose=true +algo.new=1 workers=1",
        "env=maze algo.alpha=0.4 hydra.verbose=true workers=1 algo={alpha:0.5}",
        "env=maze hydra.verbose=true workers=1",
    ]
    loader, hydras = config_loader(None), ConfigLoaderImpl._load_configuration_impl
    expected = [hydras(loader, "config", job.split(), RunMode.RUN) for job in jobs]
    for job, config in zip(jobs, expected, strict=True):
        assert repr(loader._load_configuration_impl("config", job.split(), RunMode.RUN)) == repr(
            config
        )
        monkeypatch.setattr(ConfigLoaderImpl, "_load_configuration_impl", None)
