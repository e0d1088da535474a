"""`metarl -m` under each launcher and sweeper, as users type it."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from sweeping import MAZE, TRAP, leftovers, records, starts, wait_until

import metarl
import metarl.cli
from metarl.api.jobs import carry_out
from metarl.errors import UserError
from metarl.execution import cluster
from metarl.execution.division import over_cores, over_tasks
from metarl.execution.jobs import prepare
from metarl.execution.launcher import launcher_for
from metarl.execution.shard import Shard
from metarl.store.run import find_runs
from metarl.store.unfinished import Unfinished

pytestmark = pytest.mark.filterwarnings("ignore:Deprecated API")  # SQLAlchemy's, about Optuna
TRAPPED = ("-m", "--config-dir", TRAP, *MAZE, "meta=trap", "workers=2")


def summary(folder):
    return pd.read_csv(max(folder.glob("results/sweeps/*/summary.csv"), key=os.path.getmtime))


@pytest.fixture
def command(folder, monkeypatch, capfd):
    """As `cli`, in this process. It gives what was printed, or else the message of the failure."""

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["metarl", *map(str, arguments)])
        if fails:
            with pytest.raises(SystemExit) as stop:
                metarl.cli.main()
            return str(stop.value)
        metarl.cli.main()
        return capfd.readouterr().out

    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")  # the command sets both for good
    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def write_search(folder, text):
    (folder / "search").mkdir()
    (folder / "search/mine.yaml").write_text(f"# @package _global_\n{text}")
    return "-m", "--config-dir", folder, "+search=mine", "workers=1"


def best_of(folder):
    found = max(folder.glob("results/sweeps/*/optimization_results.yaml"), key=os.path.getmtime)
    return yaml.safe_load(found.read_text())


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_every_launcher_gives_the_same_files_and_imports_no_torch(launcher, cli, folder):
    for alpha in (0.1, 0.5):
        metarl.run(*MAZE, f"algo.alpha={alpha}", "seed=0,1,2", "results_dir=alone")
    metarl.run(*MAZE, "algo.alpha=0.1", "seed=1")
    sweep = ("-m", *MAZE, "algo.alpha=0.1,0.5", "seed=0,1,2", "workers=2", "seeds_per_task=2")
    (folder / "hidden").mkdir()
    (folder / "hidden" / "torch.py").write_text("raise SystemExit('torch was imported')")
    path = os.pathsep.join([str(folder / "hidden"), os.environ.get("PYTHONPATH", "")])
    done = cli(*sweep, f"hydra/launcher={launcher}", env={"PYTHONPATH": path})
    assert records("results") == records("alone")
    assert done.stdout.startswith("2 jobs, 6 seeds (5 trained, 1 reused)\n")
    table = summary(folder)
    assert list(table["algo.alpha"]) == [0.1] * 3 + [0.5] * 3
    assert list(table["seed"]) == [0, 1, 2] * 2
    assert list(table["status"]) == ["trained", "reused", *["trained"] * 4]
    for row in table.itertuples():
        episodes = pd.read_csv(f"{row.run}/seed_{row.seed}/episodes.csv")
        assert row.total_steps == episodes["steps"].sum()
    [sweep_folder] = folder.glob("results/sweeps/*-maze-alpha-*")
    tasks = list(sweep_folder.glob(".submitit/*/*_result.pkl"))
    assert len(tasks) == (3 if launcher == "submitit_local" else 0)
    assert not leftovers("results")


def test_a_sweep_outlives_its_failures_and_lists_them(cli, command, folder):
    acts = "meta.act=die,raise,diverge,'=1+1',[]"
    done = cli(*TRAPPED, acts, "seed=0,1", fails=True)
    heading, died, raised, refused = done.stderr.splitlines()[-4:]
    assert heading == "metarl: 3 of 5 jobs failed"
    assert died.startswith("  #0 meta.act=die: WorkerDied: its process was killed")
    assert raised == "  #1 meta.act=raise: ZeroDivisionError: the trap was sprung"
    assert refused.endswith("meta.act=[]: must be a valid string")
    assert "Traceback" not in done.stderr
    assert "1 diverged" in done.stdout.splitlines()[0]
    table = summary(folder).set_index(["meta.act", "seed"])
    assert len(table) == 10
    assert table.loc[("raise", 1), "error"] == "ZeroDivisionError: the trap was sprung"
    assert list(table.loc["[]", "status"]) == ["failed"] * 2
    assert list(table.loc["diverge", "diverged"]) == [0, 1]
    assert table.loc["'=1+1", "total_steps"].notna().all()  # and no formula to a spreadsheet
    shown = command("status")
    assert "2 finished, 2 failed" in shown
    assert "refused   job #4" in shown


@pytest.mark.parametrize(
    ("typo", "cause"),
    [
        ("algo.alpah=0.1,0.2", "did you mean algo.alpha?"),
        ("+algo.alpah=0.1,0.2", "did you mean algo.alpha?"),
        ("objective=retrun", "final_return"),
    ],
)
def test_a_mistyped_key_fails_the_command_in_one_line(typo, cause, command, folder):
    [line] = command("-m", *MAZE, typo, fails=True).splitlines()
    assert cause in line
    assert not list(folder.glob("results/*/*"))


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_ctrl_c_stops_a_sweep_and_its_workers(launcher, folder):
    arguments = (*TRAPPED, "meta.act=wait", "meta.victim=0", "algo.alpha=0.1,0.2")
    command = [sys.executable, "-m", "metarl", *arguments, f"hydra/launcher={launcher}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(starts()) == 2 or process.poll() is not None)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
            assert process.returncode == 130
            assert errors.endswith("the same command carries on from here\n")
            assert "Traceback" not in errors
            wait_until(lambda: not any(is_running(pid) for *_, pid in starts()), seconds=30)
        finally:
            process.kill()
            (folder / "disarmed").touch()
    assert not any(Unfinished(run).running([0]) for run in find_runs("results"))


def test_the_example_search_finds_the_best_trial_and_carries_on_from_its_storage(command, folder):
    search = ("-m", "+search=maze", "trainer.episodes=20", "seed=0,1", "workers=1")
    search += ("hydra.sweeper.study_name=maze", "hydra.sweeper.storage=sqlite:///study.db")
    command(*search, "hydra.sweeper.n_trials=5")
    table = summary(folder)
    assert len(table) == 10
    least = table.groupby("job")["total_steps"].mean().min()
    assert best_of(folder)["best_value"] == least
    command(*search, "hydra.sweeper.n_trials=1", "algo.temperature=100")  # it acts at random
    assert best_of(folder)["best_value"] == least < summary(folder)["total_steps"].mean()
    other = ("objective=final_return", "hydra.sweeper.direction=minimize")
    assert "seeks total_steps, not final_return" in command(*search, *other, fails=True)
    [line] = command(*search, "hydra.sweeper.storage=sqlite:///no/such.db", fails=True).splitlines()
    assert line.startswith("metarl: hydra.sweeper.storage: ") and "unable to open" in line


def test_a_tuner_maximises_a_return_and_shuns_divergence(command, folder):
    search = ("hydra/sweeper=optuna", "hydra.sweeper.n_trials=6", "hydra.sweeper.sampler.seed=0")
    choices = ("meta.act=diverge,nothing", "algo.temperature=0.1,5", "hydra.sweeper.n_jobs=6")
    command(*TRAPPED, *search, *choices, "seed=0,1", "workers=1")
    table = summary(folder)
    calm = table[table["meta.act"] == "nothing"].groupby("job")["final_return"].mean()
    assert table["diverged"].any()
    assert calm.nunique() == 2
    best = best_of(folder)
    assert best["best_params"]["meta.act"] == "nothing"
    assert best["best_value"] == pytest.approx(calm.max())


def test_plans_go_through_a_launcher_as_reproduce_sends_them(folder):
    launcher = launcher_for(["hydra/launcher=submitit_local"], "my results")
    [job] = carry_out([metarl.plan(*MAZE, "results_dir=my results")], launcher=launcher)
    assert job.error is None
    assert job.run.seeds() == [0]
    assert len(list(folder.glob("*/sweeps/*-reproduce-*/.submitit/*/*_result.pkl"))) == 1
    assert [path.name for path in folder.iterdir()] == ["my results"]


@pytest.mark.parametrize(
    ("choice", "extra"), [("hydra/launcher=slurm", "slurm"), ("+search=maze", "tune")]
)
def test_a_missing_extra_names_its_install_command(choice, extra, folder):
    without_plugins = (
        "import hydra_plugins; hydra_plugins.__path__ = []\n"
        "import metarl.cli, hydra.core.config_store as store\n"
        "store.ConfigStore.instance().store('joblib', {}, 'hydra/launcher')\n"
        "metarl.cli.main()"
    )
    command = [sys.executable, "-c", without_plugins, "-m", choice]
    done = subprocess.run(command, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.endswith(f"pip install '.[{extra}]'")


def wholes(jobs, seeds):
    plans = [
        metarl.plan(*MAZE, f"algo.alpha=0.{n + 1}", f"seed=range({seeds})") for n in range(jobs)
    ]
    return [Shard(job.plan, job.run, job.missing, n) for n, job in enumerate(prepare(plans))]


def sizes(batches):
    return [[len(part.seeds) for part in batch] for batch in batches]


def test_jobs_are_split_as_far_as_the_cores_need(folder):
    assert sizes(over_cores(wholes(1, 10), 2)) == [[5]] * 2
    assert sizes(over_cores(wholes(3, 10), 2)) == [[5]] * 6
    assert sizes(over_cores(wholes(8, 10), 2)) == [[10]] * 8
    assert sizes(over_cores(wholes(2, 10), 1, cores=2)) == [[5, 5]] * 2
    assert sizes(over_tasks(wholes(1, 90), cores=2)) == [[15, 15]] * 3


def test_more_seeds_make_more_parts_and_no_larger(folder):
    [job] = wholes(1, 50_000)
    parts = [part for batch in over_cores([job], 3) for part in batch]
    assert max(len(part.seeds) for part in parts) <= job.plan.experiment.most_seeds < 1000
    assert sorted(seed for part in parts for seed in part.seeds) == job.seeds


def cpu_seconds(pid):
    times = subprocess.check_output(["ps", "-o", "time=", "-p", str(pid)], text=True)
    return sum(float(part) * 60**n for n, part in enumerate(reversed(times.split(":"))))


def test_ctrl_c_stops_one_endless_compiled_episode(folder):
    metarl.run(*MAZE, "results_dir=compiled")
    endless = (*MAZE, "env.rewards.wall=100", f"env.max_steps={10**12}")  # it stays at a wall
    command = [sys.executable, "-m", "metarl", *endless, "seed=0,1", "workers=1"]

    def training():
        runs = find_runs(folder / "results") if (folder / "results").exists() else []
        return runs and Unfinished(runs[0]).running([0, 1])

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: training() == [0, 1] or process.poll() is not None)
            well_in = cpu_seconds(process.pid) + 3
            wait_until(lambda: time.sleep(0.2) or cpu_seconds(process.pid) >= well_in)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert errors.endswith("the same command carries on from here\n")
    assert not training()


def test_a_swept_group_lends_its_keys_and_yaml_is_read_as_if_typed(command, folder):
    params = "{env: maze, seed: range(2), objective: total_steps, env.test_tasks.maze_seed: 1}"
    search = write_search(folder, f"hydra: {{sweeper: {{params: {params}}}}}")
    where = "results_dir=${hydra:runtime.cwd}/at-${now:%f}"
    methods = ("meta=td_error,td_error_normalised", "meta.tau=20", "env.layout=random")
    printed = command(*search, *methods, where, "trainer.episodes=2")
    assert printed.startswith("2 jobs, 4 seeds") and "Best first by total_steps" in printed
    [results] = folder.glob("at-*")
    assert [run.config["meta"]["tau"] for run in find_runs(results)] == [20, 20]
    assert len(list(results.glob("sweeps/*/summary.csv"))) == 1


@pytest.mark.parametrize("sweeper", ["basic", "optuna"])
def test_what_is_typed_replaces_a_sweepers_param(sweeper, command, folder):
    params = "{env: maze, seed: '8,9', objective: total_steps, algo.alpha: 0.9}"
    defaults = f"defaults: [override /hydra/sweeper: {sweeper}]"
    search = write_search(folder, f"{defaults}\nhydra: {{sweeper: {{params: {params}}}}}")
    trials = ["hydra.sweeper.n_trials=1"] * (sweeper == "optuna")
    printed = command(*search, *trials, "seed=single", "algo.alpha=0.1,0.2", "trainer.episodes=2")
    assert "total_steps (lower is better" in printed
    assert set(summary(folder)["seed"]) == {0}
    assert {run.config["algo"]["alpha"] for run in find_runs("results")} <= {0.1, 0.2}


def test_the_command_fits_each_job_and_replaces_distributions(command):
    shown = command("--cfg", "job", "env=gym", "env.id=CartPole-v1", "algo.envs=4")
    assert yaml.safe_load(shown)["algo"]["envs"] == 4
    ids = ("env=gym", "env.id=FrozenLake-v1,FrozenLake8x8-v1", "algo.alpha=0.3")
    drawn = ("env.train_tasks.is_slippery={choice:[true,false]}", "env.test_draws=2")
    command("-m", *ids, *drawn, "trainer.episodes=1", "workers=1")
    learners = [run.config["algo"]["_target_"] for run in find_runs("results")]
    assert learners == ["metarl.algos.q_learning.QLearning"] * 2


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_printed_paths_hold_when_hydra_changes_folder(flags, command):
    printed = command(*flags, *MAZE, "workers=1", "hydra.job.chdir=true", "hydra.run.dir=away")
    [path] = [word for word in printed.split() if "results/" in word]
    assert Path(path).exists()


def test_a_cluster_launcher_without_a_sweep_is_refused(command, folder):
    [line] = command(*MAZE, "hydra/launcher=submitit_local", fails=True).splitlines()
    assert "add -m" in line
    with pytest.raises(UserError, match="metarl -m"):
        metarl.run(*MAZE, "hydra/launcher=slurm")
    assert not (folder / "results").exists()


@pytest.fixture
def slurm(folder, monkeypatch):
    """Stand-ins, alone on the path. The job stays in the queue of `far` for three questions."""
    scripts = {
        "srun": "exit 1",
        "sacct": "exit 1",
        "sbatch": "echo Submitted batch job 7 on cluster far",
        "squeue": """read asked < asked; echo "$asked." > asked
            case "$1 $SQUEUE_PARTITION $asked" in "--clusters=far  ..."*) ;;
            "--clusters=far  "*) echo 7;; esac""",
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)
    (folder / "asked").touch()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(cluster, "time", SimpleNamespace(sleep=lambda seconds: None))


@pytest.mark.parametrize(
    ("memory", "limit"),
    [
        ([], "mem-per-cpu=2G"),
        (["hydra.launcher.mem_gb=8"], "mem=8GB"),
        (["+hydra.launcher.additional_parameters.mem=3G"], "mem=3G"),
    ],
)
def test_slurm_gets_one_memory_limit_and_the_cores_and_its_job_is_awaited(
    memory, limit, slurm, command, folder, monkeypatch
):
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    far = "+hydra.launcher.additional_parameters.clusters=far"
    failure = command("-m", *MAZE, "hydra/launcher=slurm", far, *memory, fails=True)
    assert "was ended before its result" in failure
    assert (folder / "asked").read_text() == ".....\n"  # thrice there, and then twice gone
    [script] = folder.glob("results/sweeps/*/.submitit/*/*_submission.sh")
    lines = script.read_text().splitlines()
    assert [line for line in lines if "--mem" in line] == [f"#SBATCH --{limit}"]
    assert "export SRUN_CPUS_PER_TASK=2" in lines
