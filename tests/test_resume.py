"""Killed, starved and competing runs. Forks of this process stand in for commands, for speed."""

import errno
import multiprocessing
import os
import random
import resource
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from sweeping import MAZE, TRAP, leftovers, records, starts, wait_until

import metarl
from metarl.api.jobs import carry_out
from metarl.cli import status
from metarl.errors import one_line
from metarl.store.run import find_runs
from metarl.store.stage import checkpoints_of
from metarl.store.unfinished import Unfinished
from metarl.trainer.training import Training

FORK = multiprocessing.get_context("fork")
OFTEN = "checkpoint_seconds=1e-9"
RUNS = {
    "tabular": ("env=maze", "meta=td_error", "trainer.episodes=60", "env.change_episode=30"),
    "reptile": (
        *("meta=reptile", "meta.tasks=6", "meta.episodes_per_task=5", "meta.checkpoints=[0,6]"),
        *("algo.hidden=[8,8]", "algo.batch_size=5", "algo.warmup_steps=20", "env.max_steps=10"),
        *("trainer.episodes=30", "env.test_tasks.length=1.5", "env.optimum=null"),
    ),
}


@pytest.fixture
def episodes(folder, monkeypatch):
    """Slows training, and lists the fraction done before each episode that any process plays."""
    advance, log = Training.advance, folder / "episodes.log"
    log.touch()

    def noted(training):
        with log.open("a") as file:
            file.write(f"{training.fraction}\n")
        time.sleep(0.01)
        return advance(training)

    monkeypatch.setattr(Training, "advance", noted)
    return lambda: [float(line) for line in log.read_text().splitlines()]


@contextmanager
def command(*overrides):
    process = FORK.Process(target=metarl.run, args=overrides, kwargs={"config_dir": TRAP})
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def checkpoints():
    return [each for run in find_runs("results") for each in checkpoints_of(run)]


def shown_by_status(capsys):
    capsys.readouterr()
    status.main([])
    return capsys.readouterr().out


@pytest.mark.parametrize("name", RUNS)
def test_a_run_killed_again_and_again_gives_the_same_files(name, episodes):
    run = (*RUNS[name], "seed=0,1,2", "workers=1")
    metarl.run(*run, "results_dir=calm")
    total, rng, phases = len(episodes()), random.Random(0), set()
    for _ in range(5):
        before, saved = len(episodes()), checkpoints() if Path("results").exists() else []
        enough = before + rng.randint(6, 10)
        with command(*run, OFTEN):
            wait_until(lambda enough=enough: len(episodes()) >= enough)
            time.sleep(rng.uniform(0, 0.015))
        assert episodes()[before] == (saved[0].fraction if saved else 0)
        phases.add(checkpoints()[0].load().phase)
    metarl.run(*run)
    assert phases == ({"meta_train", "learn"} if name == "reptile" else {"learn"})
    assert records("results") == records("calm")
    assert len(episodes()) - total <= total + 5  # each kill cost at most the episode under way
    assert not leftovers("results")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopped_workers_checkpoint_and_any_later_command_carries_on(stop, episodes, capsys):
    run = ("env=maze", "trainer.episodes=100")
    with command(*run, "seed=range(4)", "workers=2") as process:
        wait_until(lambda: episodes().count(0) == 2 and len(episodes()) > 20)
        os.kill(process.pid, stop)
        process.join()
    [stopped] = find_runs("results")
    wait_until(lambda: not Unfinished(stopped).running(range(4)))
    assert [each.seeds for each in checkpoints()] == [[0, 1], [2, 3]]
    assert shown_by_status(capsys).startswith(f"partial   {stopped.path.name}  to do: seeds 0-3; ")

    metarl.run(*run, "seed=1,2,7", "workers=1")
    assert len(episodes()) == 3 * 100  # three populations, and no episode twice
    metarl.run(*run, "seed=0,1,2,3,7", "results_dir=calm")
    assert records("results") == records("calm")
    assert not leftovers("results")


def test_a_damaged_checkpoint_is_replaced(episodes, capsys):
    with command(*MAZE, OFTEN):
        wait_until(lambda: len(episodes()) > 3)
    [checkpoint] = checkpoints()
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-50])
    metarl.run(*MAZE)
    assert "starting again" in capsys.readouterr().err
    metarl.run(*MAZE, "results_dir=calm")
    assert records("results") == records("calm")


def test_twice_the_seeds_computes_only_the_new_ones(folder):
    metarl.run(*MAZE, "meta=trap", "seed=range(8)", config_dir=TRAP)
    job = metarl.run(*MAZE, "meta=trap", "seed=range(16)", config_dir=TRAP)
    assert job.missing == list(range(8, 16))
    assert [seed for _, seed, _ in starts()] == list(range(16))


def test_two_commands_at_once_compute_each_seed_once(folder, capsys):
    run = (*MAZE, "meta=trap", "meta.act=wait", "workers=1")
    with command(*run, "seed=0,1,2") as first:
        wait_until(lambda: len(starts()) == 2)
        with command(*run, "seed=2,3") as second:
            wait_until(lambda: len(list(folder.glob("results/runs/*/.unfinished/request-*"))) == 2)
            assert "running: seeds 0-2; to do: seed 3" in shown_by_status(capsys)
            (folder / "disarmed").touch()
            first.join()
            second.join()
    assert first.exitcode == second.exitcode == 0
    assert sorted(seed for _, seed, _ in starts()) == [0, 1, 2, 3]
    assert len(records("results")) == 4


def test_a_dead_worker_is_replaced(folder):
    run = (*MAZE, "meta=trap", "meta.act=die_once", "seed=0,1", "workers=2")
    assert metarl.run(*run, config_dir=TRAP).run.seeds() == [0, 1]
    assert sorted(seed for _, seed, _ in starts()) == [0, 1, 1]


def test_failures_stay_local_and_are_shown_until_mended(folder, capsys):
    acts = ("die", "raise", "raise", "nothing")
    plans = [
        metarl.plan(*MAZE, "meta=trap", f"meta.act={act}", "seed=1", config_dir=TRAP)
        for act in acts
    ]
    died, raised, twin, fine = carry_out(plans)
    assert "was killed" in str(died.error)
    assert isinstance(raised.error, ZeroDivisionError)
    assert twin.error is raised.error
    assert fine.error is None
    shown = shown_by_status(capsys)
    assert "seed 1: ZeroDivisionError: the trap was sprung" in shown
    assert "1 finished, 2 failed" in shown
    assert "trap.py" in Unfinished(raised.run).failures()[0].path.read_text()

    (folder / "disarmed").touch()
    assert not any(job.error for job in carry_out(plans))
    assert "Runs in results: 3 finished." in shown_by_status(capsys)


def test_a_diverging_seed_is_counted_and_leaves_its_neighbours_alone(folder, capsys):
    job = metarl.run(*MAZE, "meta=trap", "meta.act=diverge", "seed=0,1,2", config_dir=TRAP)
    assert list(job.metrics["diverged"]) == [0, 1, 0]
    assert "diverged: seed 1" in shown_by_status(capsys)
    assert job.run.episodes([0, 2]).equals(metarl.run(*MAZE, "seed=0,2").episodes())


@pytest.mark.parametrize("writing", ["seed_1", "checkpoint-1"])
def test_a_write_that_does_not_fit_names_its_file_and_leaves_no_half(writing, folder):
    metarl.run(*MAZE)
    often = [OFTEN] if writing == "checkpoint-1" else []
    plan = metarl.plan(*MAZE, "seed=0,1", *often)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))  # as a disk that fills mid-file
    try:
        [job] = carry_out([plan])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert one_line(job.error).endswith(f"/{writing}: {os.strerror(errno.EFBIG)}")
    assert job.run.seeds() == [0]
    assert [name.partition("-")[0] for name in leftovers("results")] == ["request"]
    assert metarl.run(*MAZE, "seed=0,1").missing == [1]
