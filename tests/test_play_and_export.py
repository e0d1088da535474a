import json
import re
import runpy
import subprocess
import sys
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
import torch
from PIL import Image

import metarl
from metarl.algos.ddpg import DDPG
from metarl.cli import export, play
from metarl.errors import UserError
from metarl.inspection.agents import StoredSeed
from metarl.inspection.animation import film
from metarl.inspection.rollouts import Rollout

SMALL = ("algo.hidden=[16,8]", "algo.warmup_steps=50", "env.max_steps=40", "trainer.episodes=3")
PENDULUM = (*SMALL, "env.test_tasks.length=[0.5,2.0]")
WITHOUT_METARL = """
import json, runpy, sys
sys.modules["metarl"] = None
import gymnasium, numpy as np

def episode(env, policy, observation, steps):
    total = 0.0
    for _ in range(steps):
        observation, reward, terminated, *_ = env.step(policy(observation))
        total += reward
        if terminated:
            break
    return float(total)

def swing_up(policy):
    env, returns = gymnasium.make("Pendulum-v1").unwrapped, []
    env.l = 2.0
    for angle in np.radians(np.arange(-165, 180, 30)):
        for speed in (-2 / 3, 0, 2 / 3):
            env.state = np.array([angle, speed])
            returns.append(episode(env, policy, env._get_obs(), 40))
    return np.mean(returns)

def cliff(policy):
    env = gymnasium.make("CliffWalking-v1")
    return episode(env, policy, env.reset()[0], 100)

test = globals()[sys.argv[1]]
print(json.dumps([test(runpy.run_path(f"{name}/policy.py")["Policy"]()) for name in sys.argv[2:]]))
"""


def returns_without_metarl(test, names, blocked=()):
    script = f"import sys; sys.modules.update(dict.fromkeys({blocked}))" + WITHOUT_METARL
    return json.loads(subprocess.check_output([sys.executable, "-c", script, test, *names]))


def test_exported_networks_get_the_same_return_in_gymnasium(folder):
    recorded = {}
    for algo in ("ddpg", "td3", "sac"):
        job = metarl.run(f"algo={algo}", *PENDULUM, "seed=0,1")
        export.main([str(job.run.path), "--seed=1", "--task=length=2", "--out", algo])
        recorded[algo] = job.episodes().query("seed == 1 and length == 2")["eval_return"].iloc[-1]
    found = returns_without_metarl("swing_up", recorded)
    assert found == pytest.approx(list(recorded.values()), rel=1e-5)


def test_exported_tables_get_the_same_return_with_numpy_alone(folder):
    cliff = "env=gym", "env.id=CliffWalking-v1", "env.max_steps=100", "trainer.episodes=300"
    recorded = {}
    for algo in ("q_learning", "actor_critic"):
        job = metarl.run(f"algo={algo}", *cliff, "env.evaluation_starts=1", "algo.temperature=3")
        export.main([str(job.run.path), "--out", algo])
        recorded[algo] = job.episodes()["eval_return"].iloc[-1]
    assert min(recorded.values()) > -30  # both arrive, so the return depends on every action
    assert returns_without_metarl("cliff", recorded, ["torch"]) == list(recorded.values())


@dataclass(frozen=True)
class Peeking(DDPG):
    def greedy(self, nets, observation):
        return torch.tanh(nets["actor"].target(observation))


def test_a_policy_that_the_loader_could_not_repeat_is_refused(folder):
    job = metarl.run(*PENDULUM, f"algo._target_={__name__}.Peeking")
    with pytest.raises(UserError, match=r"Peeking\.greedy cannot be exported"):
        export.main([str(job.run.path), "--out", "out"])
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    "overrides", [PENDULUM, ("env=navigation", *SMALL), ("env=balance", "trainer.episodes=30")]
)
def test_what_is_played_is_the_policy_that_was_evaluated(folder, overrides):
    one_start = ("env.start_angles=1", "env.start_speeds=1") if overrides is PENDULUM else ()
    job = metarl.run(*overrides, *one_start)
    stored = StoredSeed(job.run.path)
    agents = stored.agents("final", stored.choose_tasks([]))
    played = [list(Rollout(stored, agents, index))[-1] for index in range(len(agents))]
    last = job.episodes().query("phase == 'learn'").query("episode == episode.max()")
    assert played == pytest.approx(last["eval_return"].tolist())


def test_context_is_played_with_evidence_only_after_adapting(folder, monkeypatch):
    job = metarl.run(*PENDULUM, "meta=context", "meta.tasks=2", "meta.episodes_per_task=1")
    stored, seen = StoredSeed(job.run.path), []
    make = stored.experiment.population.evaluator

    def watched(population):
        seen.append(population.collector.envs.evidence.seen.max().item())
        return make(population)

    monkeypatch.setattr(stored.experiment.population, "evaluator", watched)
    film(stored, [0])
    assert seen == [0, 3 * 40]


def test_play_says_when_the_goal_was_missed(folder, capsys):
    play.main([str(metarl.run("env=maze", "trainer.episodes=1").run.path)])
    assert "steps, without success" in capsys.readouterr().out


def test_pendulums_are_drawn_to_their_lengths(folder):
    job = metarl.run(*SMALL, "env.test_tasks.length=[1.0,2.0,4.0]")
    reach = []
    for panel in film(StoredSeed(job.run.path), [0, 1, 2])[0]:
        pixels = np.asarray(panel.shots[0].picture.convert("L"))
        reach.append(np.hypot(*(np.argwhere(pixels < 200) - len(pixels) / 2).T).max())
    assert (reach[2] - reach[1]) / (reach[1] - reach[0]) == pytest.approx(2, abs=0.1)


def test_the_maze_is_played_before_and_after_its_change(cli, folder):
    job = metarl.run("env=maze", "meta=td_error")
    shown = cli("play", job.run.path).stdout
    steps = job.episodes().set_index("episode").loc[[300, 600], "greedy_steps"]
    assert list(map(int, re.findall(r"the change: .* in (\d+) steps", shown))) == steps.tolist()
    [path] = folder.glob("results/animations/*.gif")
    assert Image.open(path).n_frames == steps.max() + 1
    before, after = film(StoredSeed(job.run.path), [0])[0]
    closing = (100, 140)  # the middle of the cell in row 3 and column 2
    wall = before.last.picture.getpixel((0, 0))
    assert before.last.picture.getpixel(closing) != wall == after.last.picture.getpixel(closing)


def test_a_run_that_ends_before_the_change_is_played_in_the_first_maze(folder):
    stored = StoredSeed(metarl.run("env=maze", "trainer.episodes=300").run.path)
    assert stored.stages == ["initial", "final"]
    assert not stored.agents("final", [0])[0].changed


def test_a_context_run_plays_and_starts_new_runs(folder):
    common = *PENDULUM, "algo=sac", "algo.gamma=0.9", "algo.entropy_per_action=-1"
    job = metarl.run(
        *common, "meta=context", "meta.tasks=2", "meta.steps=200", "meta.frozen_steps=40"
    )
    play.main([str(job.run.path), "--task=length=0.5", "--out=context.gif"])
    assert Image.open("context.gif").n_frames == 41
    again = metarl.run(*common, "meta=saved", f"meta.run={job.run.path}").episodes()
    assert again["return"].equals(
        job.episodes().query("phase == 'learn'")["return"].reset_index(drop=True)
    )


@pytest.mark.parametrize(
    ("family", "name", "task"),
    [
        (
            "env=navigation meta.tasks=8 env.max_steps=15",
            "Navigation",
            {"goal_x": 0.3, "goal_y": -0.4},
        ),
        ("env=gridworld meta.steps=20000", "Gridworld", {"goal": [2, 2]}),
    ],
)
def test_context_exports_with_its_belief(folder, family, name, task):
    listed = f"env.test_list=[{task}]".replace("'", "")
    job = metarl.run(
        "meta=context", "meta.steps=1500", "trainer.episodes=2", listed, *family.split()
    )
    export.main([str(job.run.path), "--out=policy"])
    assert "metarl." not in (folder / "policy/policy.py").read_text().replace("by metarl.", "")
    policy = runpy.run_path("policy/policy.py")["Policy"]()
    env, returns = gymnasium.make(f"metarl/{name}-v0", **task), []
    for episode in range(4):
        if episode == 2:
            policy.forget()
        (observation, _), rewards = env.reset(), [None]
        for _ in range(15):
            observation, reward, terminated, *_ = env.step(policy(observation, rewards[-1]))
            rewards.append(reward)
        policy.end(observation, reward, terminated)
        returns.append(sum(rewards[1:]))
    recorded = job.episodes().query("phase == 'learn' and episode > 0")["return"].tolist()
    assert returns == pytest.approx(2 * recorded, rel=1e-3) and returns[0] != returns[1]
    with pytest.raises(ValueError, match="infers its task from rewards"):
        [policy(observation) for _ in range(2)]


def test_a_policy_that_is_told_its_task_does_not_export(folder):
    job = metarl.run(*PENDULUM, "meta=informed", "meta.tasks=2", "meta.episodes_per_task=1")
    with pytest.raises(UserError, match="cannot be exported"):
        export.main([str(job.run.path)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seed=5"], "no finished seed 5; it has 0"),
        (["--tasks-seen=2"], "no checkpoint 2"),
        (["--task=length=1"], "matches no test task"),
        (["--stage=before_change"], "no stage before_change"),
        (["--out=."], "exists and is no export"),
    ],
)
def test_what_a_run_lacks_is_named(folder, arguments, message):
    job = metarl.run("env=maze", "trainer.episodes=2")
    (folder / "policy.py").write_text("mine")
    with pytest.raises(UserError, match=message):
        export.main([str(job.run.path), *arguments])
    assert (folder / "policy.py").read_text() == "mine"
