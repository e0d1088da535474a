"""Bad input gets one line that names the cause, before any training."""

import pytest

import metarl
from metarl.errors import UserError


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("algo=ddgp", "algo=ddgp is unknown; did you mean ddpg"),
        ("meta=[reptile,nope]", "meta=nope is unknown"),
        ("env=slider", "your own need --config-dir"),
        ("env.length=1.5", "did you mean env.test_tasks.length"),
        ("length=1.5", "did you mean env.test_tasks.length"),
        ("algo.gama=0.9", "did you mean algo.gamma"),
        ("algo.lr=0.01", "did you mean algo.learning_rate"),
        ("+algo.lrr=1", "algo.lrr is not a key"),
        ("+episodes=1", "did you mean trainer.episodes"),
        ("+wandb.projet=x", "wandb.projet is not a key"),
        ("env=maze +env.rewards.gaol=1", "env.rewards.gaol is not a key"),
        ("env=maze meta.tau=10", "meta.tau is not a key"),
        ("env.test_tasks.lenght=1", "no such task parameter; try length"),
        ("env.test_tasks.length=-1", "env.test_tasks.length=-1: must be greater than 0"),
        ("env.test_tasks.length=[1,1]", "each value once"),
        ("env.train_tasks.length=[2,1]", "low ≤ high"),
        ("env.changed_task.length=2", "needs env.change_episode"),
        ("env=maze algo.alpha=1.5", "algo.alpha=1.5: must be less than or equal to 1"),
        ("env=maze algo.temperature=nan", "finite"),
        ("env=maze algo.alpha=0.1,0.2", "add -m"),
        ("algo.hidden=[64,0]", "algo.hidden=0"),
        ("trainer.episodes=many", "trainer.episodes=many: must be a valid integer"),
        ("trainer.steps=500", "includes algo.warmup_steps"),
        ("trainer.episodes=1000000000", "the limit is 4"),
        ("algo=ddpg env=maze", "DDPG needs Box actions"),
        ("algo=q_learning env=pendulum", "a tabular learner needs finitely many observations"),
        ("env=maze meta=[td_error,reward]", "two controllers, td_error and reward"),
        ("env=maze meta=reward meta.epsilon_min=20", "is above meta.epsilon_max"),
        ("meta=reptile meta.checkpoints=[41]", "the nearest is after 40"),
        ("meta.checkpoints=[1]", "needs an initialiser"),
        ("env=maze env.layout=missing.txt", "cannot read missing.txt"),
        ("env=maze seed=-1", "a seed is a whole number"),
        ("env=maze seed=range(0)", "empty"),
        ("env=maze seed=range(1000000)", "the limit is 100,000 seeds"),
        ("env.optimum=typo.x", "cannot be imported"),
        ("meta=reptile meta.task_batch=40", "nothing is learned"),
        ("env=maze trainer.steps=99 trainer.trials=1", "never reach env.change_episode"),
        ("env=maze workers=0", "workers=0"),
        ("env=maze device=tpu", "'cpu' or 'cuda'"),
    ],
)
def test_bad_overrides(overrides, cause):
    with pytest.raises(UserError) as error:
        metarl.plan(*overrides.split())
    assert cause in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("env=mase", "did you mean maze"),
        ("env.length=1.5", "env.test_tasks.length"),
        ("env=maze algo.alpha=2", "algo.alpha"),
        ("env=maze results_dir=a_file/results", "a_file"),
        ("reproduse", "neither a command"),
        ("env=maze --seed 3", "like seed=3"),
    ],
)
def test_the_command_prints_one_line_and_writes_nothing(cli, folder, overrides, cause):
    (folder / "a_file").touch()
    [line] = cli(*overrides.split(), fails=True).stderr.splitlines()
    assert cause in line and not (folder / "results").exists()


@pytest.mark.parametrize("given", ["env=maze meta=td_error", ["env=maze"]])
def test_python_is_told_to_pass_overrides_one_by_one(given):
    with pytest.raises(UserError, match="argument of its own"):
        metarl.plan(given)


OWN_YAML = "# @package _global_\n# é\ntrainer:\n  episodes: 7\n"


@pytest.mark.parametrize("start", ["", "\ufeff", "# Mine\n", "---\n"])
def test_a_yaml_header_holds_after_a_bom_or_a_comment(folder, start):
    (folder / "meta").mkdir()
    (folder / "meta/own.yaml").write_text(start + OWN_YAML, encoding="utf-8", newline="\r\n")
    assert metarl.plan("env=maze", "meta=own", config_dir=folder).experiment.episodes == 7


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_a_yaml_file_in_another_encoding_is_named(cli, folder, encoding):
    (folder / "meta").mkdir()
    (folder / "meta/own.yaml").write_text(OWN_YAML, encoding=encoding)
    [line] = cli("--config-dir", folder, "meta=own", fails=True).stderr.splitlines()
    assert "meta/own.yaml is not UTF-8" in line


def test_cuda_without_a_gpu_is_refused_but_tables_stay_on_the_cpu(monkeypatch, folder):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(UserError, match="no GPU"):
        metarl.run("device=cuda")
    on_cpu = metarl.plan("env=maze").settings_id
    assert metarl.plan("env=maze", "device=cuda").settings_id == on_cpu


@pytest.mark.parametrize(
    ("base", "idle"),
    [
        ("env=maze", "env.size=12"),
        ("env=maze meta=td_error", "algo.alpha=0.9"),
        ("env=maze meta=td_error_normalised", "algo.alpha=0.9"),
        ("env=maze meta=adaptive", "algo.alpha=0.9"),
        ("meta=context", "meta.horizon=3"),
        ("meta=context meta.episodes_per_task=2", "meta.steps=9999"),
        ("env=bandit meta=context", "meta.latents=3"),
        ("env=bandit meta=context", "algo.temperature=0.5"),
        ("env=pendulum", "env.nominal_task.length=1.5"),
        ("env=pendulum", "env.train_tasks.length=[1,2]"),
    ],
)
def test_a_key_with_no_effect_is_pointed_out(base, idle):
    usual = metarl.plan(*base.split()).notices()
    [notice] = set(metarl.plan(*base.split(), idle).notices()) - set(usual)
    assert not [each for each in usual if "no effect" in each]
    assert notice.startswith(f"{idle.partition('=')[0]} has no effect")
