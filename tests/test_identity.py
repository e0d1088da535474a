"""What makes the store train again, and what does not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec

import metarl
from metarl.config.shipped import CONF

SHORT = "env=maze", "trainer.episodes=5"


def test_only_missing_seeds_are_trained_even_after_a_move(folder):
    assert metarl.run(*SHORT, "seed=range(3)").missing == [0, 1, 2]
    (folder / "results").rename(folder / "moved")
    same = "results_dir=moved", "workers=1", "algo.alpha=0.20", "algo.temperature=3e-1"
    assert metarl.run(*SHORT, "seed=range(5)", *same).missing == [3, 4]


def test_a_new_setting_or_maze_trains_again_and_keeps_the_old_results(folder):
    maze = folder / "maze.txt"
    maze.write_text("S.\n.G\n")
    jobs = [metarl.run(*SHORT, "env.layout=maze.txt")]
    jobs.append(metarl.run(*SHORT, "env.layout=maze.txt", "algo.alpha=0.3"))
    maze.write_text("S.\n#G\n")
    jobs.append(metarl.run(*SHORT, "env.layout=maze.txt"))
    assert [(job.missing, job.run.seeds()) for job in jobs] == [([0], [0])] * 3
    assert len({job.run for job in jobs}) == 3
    assert metarl.run(*SHORT, f"env.layout={maze.rename('renamed.txt')}").missing == []


def test_a_run_depends_on_the_code_that_it_uses_and_no_other():
    tabular, deep = metarl.plan("env=maze", "meta=td_error").code, metarl.plan("algo=td3").code
    used = {"metarl.algos.q_learning", "metarl.tabular.policy", "metarl.meta.td_error"}
    assert used | {"metarl.trainer.training", "metarl.envs.maze_layout"} <= set(tabular["modules"])
    assert {"metarl.algos.ddpg", "metarl.tape.replay"} <= set(deep["modules"])
    unused = ("analysis", "drawing", "cli", "tracking", "studies", "reward", "actor_critic", "sac")
    modules = tabular["modules"] | deep["modules"]
    assert not [name for name in modules if set(name.split(".")) & set(unused)]
    assert "torch" in deep["libraries"] and {"numba", "numpy"} <= set(tabular["libraries"])
    assert "torch" not in tabular["libraries"]


def test_editing_a_learner_takes_effect_says_so_and_keeps_the_old_results(cli, folder):
    # `python -m metarl` finds this copy first.
    shutil.copytree(Path(metarl.__file__).parent, folder / "metarl")
    shutil.copytree(CONF, folder / "metarl" / "conf", dirs_exist_ok=True)
    cli(*SHORT, "trainer.evaluate=false")
    source = folder / "metarl" / "algos" / "q_learning.py"
    source.write_text(source.read_text().replace("+= change", "+= 0.5 * change"))
    again = cli(*SHORT, "trainer.evaluate=false")
    assert "since metarl.algos.q_learning changed" in again.stderr
    old, new = (path.read_bytes() for path in folder.glob("results/runs/*/seed_0/episodes.csv"))
    assert old != new
    assert cli("status").stdout.count("other code (metarl.algos.q_learning differs)") == 1


def test_a_seed_that_a_power_cut_emptied_is_trained_again(folder):
    record = metarl.run(*SHORT, "seed=0,1").run.seed_path(1) / "episodes.csv"
    whole = record.read_bytes()
    record.write_bytes(b"")
    assert metarl.run(*SHORT, "seed=0,1").missing == [1] and record.read_bytes() == whole


def test_an_env_that_only_this_process_knows_still_trains_with_workers(folder, monkeypatch):
    monkeypatch.setattr("threading.active_count", lambda: 2)  # as in a notebook, so no fork
    spec = EnvSpec("Mine-v0", gymnasium.spec("FrozenLake-v1").entry_point)
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", spec)
    mine = "env=gym", "env.id=Mine-v0", "algo=q_learning", "trainer.episodes=2"
    assert metarl.run(*mine, "seed=0,1", "workers=2").run.seeds() == [0, 1]


def test_test_tasks_have_one_order_however_they_are_typed():
    typed = "env.test_tasks.mass=[0.4,0.6]", "env.test_tasks.length=[0.4,0.6]"
    first, second = (metarl.plan("env=balance", *order) for order in (typed, typed[::-1]))
    assert first.experiment.tasks.test_tasks() == second.experiment.tasks.test_tasks()


def test_a_new_registration_under_an_old_id_is_another_run(monkeypatch):
    ids = set()
    for slippery in (True, False, True):
        entry_point = gymnasium.spec("FrozenLake-v1").entry_point
        spec = EnvSpec("Mine-v0", entry_point, kwargs={"is_slippery": slippery})
        monkeypatch.setitem(gymnasium.registry, "Mine-v0", spec)
        ids.add(metarl.plan("env=gym", "env.id=Mine-v0", "algo=q_learning").code_id)
    assert len(ids) == 2


@pytest.mark.parametrize("in_a_file", [True, False], ids=["script", "notebook"])
def test_code_outside_any_module_is_followed_into_its_helpers(folder, in_a_file):
    code = (
        "import helper\nfrom metarl.fingerprint import code_digests\nRATE = 1\n"
        "from metarl.fingerprint.settled import settled_values as values\n"
        "class Mine:\n    def rate(self): return RATE * helper.SCALE\n"
        "first = code_digests([Mine]); held = values([Mine]); RATE = 2\n"
        "print('helper' in first, held != values([Mine]))"
    )
    Path("helper.py").write_text("SCALE = 1")
    Path("script.py").write_text(code)
    command = [sys.executable, *(["script.py"] if in_a_file else ["-c", code])]
    assert subprocess.check_output(command, text=True).split() == ["True", "True"]


def test_a_cache_that_cannot_be_written_never_gives_stale_code(folder):
    Path("a_file").touch()
    Path("loop.py").write_text(
        "from callee import change\nfrom metarl.jit import kernel\n"
        "@kernel\ndef loop(x): return change(x)\n"
    )
    variables = os.environ | {"METARL_CACHE_DIR": str(folder / "a_file" / "cache")}
    for step in (1, 200):
        Path("callee.py").write_text(
            f"from metarl.jit import inline\n@inline\ndef change(x): return x + {step}\n"
        )
        command = [sys.executable, "-c", "from loop import loop; print(loop(0))"]
        assert int(subprocess.check_output(command, env=variables)) == step
