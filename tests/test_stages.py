"""Meta-training is stored apart, and no change to testing repeats it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import metarl
from metarl.api.jobs import carry_out
from metarl.store.rows import SeedResult
from metarl.store.stage import Stage, stage_files
from metarl.store.unfinished import Unfinished
from metarl.store.writing import write_seeds
from metarl.trainer.training import Training

REPTILE = (
    *("meta=reptile", "meta.tasks=3", "meta.episodes_per_task=1", "meta.checkpoints=[0,3]"),
    *("algo.hidden=[8,8]", "algo.batch_size=5", "algo.warmup_steps=20", "env.max_steps=10"),
    *("trainer.episodes=2", "env.test_tasks.length=1.5", "env.optimum=null", "workers=1"),
)
OTHER_TEST = ("env.test_tasks.length=[0.7,1]", "trainer.episodes=3", "trainer.trials=1")


@pytest.fixture
def meta_trained(folder, monkeypatch):
    """Lists each seed whose meta-training any process brings to its end."""
    results, log = Training.meta_results, folder / "meta_trained.log"
    log.touch()

    def noted(training):
        with log.open("a") as file:
            file.writelines(f"{seed}\n" for seed in training.seeds)
        return results(training)

    monkeypatch.setattr(Training, "meta_results", noted)
    return lambda: sorted(map(int, log.read_text().split()))


def files(run):
    return {path.relative_to(run.path): path.read_bytes() for path in run.path.glob("seed_*/*")}


def test_another_test_reuses_the_stage_and_gives_the_same_files(meta_trained, capsys):
    metarl.run(*REPTILE, "seed=0,1")
    assert "reused" not in capsys.readouterr().err
    later = metarl.run(*REPTILE, *OTHER_TEST, "seed=0,1,2")
    assert "Meta-training is reused for 2 of 3 seeds" in capsys.readouterr().err
    assert meta_trained() == [0, 1, 2]
    at_once = metarl.run(*REPTILE, *OTHER_TEST, "seed=0,1,2", "results_dir=fresh")
    assert len(files(later.run)) == 3 * 4 and files(later.run) == files(at_once.run)

    shutil.rmtree("results/stages")
    assert metarl.run(*REPTILE, *OTHER_TEST, "seed=0,1,2").missing == []
    assert set(metarl.load("results")["phase"]) == {"meta_train", "learn", "evaluate"}


def test_other_meta_training_or_retraining_does_not_reuse_it(meta_trained):
    for change in ("meta.tasks=3", "meta.episodes_per_task=2", "retrain=true"):
        metarl.run(*REPTILE, change)
    assert meta_trained() == [0, 0, 0]


def test_jobs_that_share_a_stage_train_it_once(meta_trained, monkeypatch):
    monkeypatch.setattr("threading.active_count", lambda: 1)  # only forks keep the fixture's log
    tests = [("seed=0,1,2", "workers=2", f"trainer.episodes={n}") for n in (1, 2, 3)]
    jobs = carry_out([metarl.plan(*REPTILE, *each) for each in tests])
    assert [job.run.seeds() for job in jobs] == [[0, 1, 2]] * 3
    assert meta_trained() == [0, 1, 2]


def test_a_damaged_stage_is_trained_again(meta_trained, capsys):
    metarl.run(*REPTILE, "seed=0,1")
    [path] = Path("results/stages").glob("*/seed_1/stage.npz")
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    metarl.run(*REPTILE, *OTHER_TEST, "seed=0,1")
    assert "stage.npz is damaged" in capsys.readouterr().err
    assert meta_trained() == [0, 1, 1] and path.read_bytes() == whole


def test_a_stage_keeps_each_kind_of_cell(tmp_path):
    cells = np.fromiter([None, 1, 0.1, True, "é", [1, 2.0], np.inf], object)
    weights = {"initial": np.array([[np.nan, 1]], np.float32)}
    stage = Stage(tmp_path)
    write_seeds(Unfinished(stage), [SeedResult(5, {"a/b": cells}, weights, {})], stage_files)
    found = stage.result(5)
    assert repr(found.episodes["a/b"].tolist()) == "[None, 1, 0.1, True, 'é', '[1, 2.0]', inf]"
    assert found.weights["initial"].tobytes() == weights["initial"].tobytes()
    assert found.updates == {}
