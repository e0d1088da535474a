"""Looking at a job that has not finished."""

import signal

import pandas as pd
import pytest

import metarl
from metarl.cli import compare
from metarl.errors import UserError
from metarl.execution import shard
from metarl.store.run import find_runs
from metarl.trainer.training import Training

META = "meta=reptile", "meta.tasks=2", "meta.episodes_per_task=3", "env.layout=random"
JOB = "env=maze", *META, "env.train_tasks.maze_seed=[5,9]", "trainer.episodes=6", "workers=1"


@pytest.fixture
def stop_after(folder, monkeypatch):
    """Runs the job for so many rounds: six of meta-training, then six of testing."""

    def run(rounds, *overrides):
        advance, left = Training.advance, iter(range(rounds))

        def counted(training):
            if next(left, None) is None:
                raise KeyboardInterrupt
            return advance(training)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Training, "advance", counted)
            patch.setattr(shard, "ROWS_SHARE", 1e9)
            metarl.run(*JOB, "checkpoint_seconds=1e-9", *overrides)

    return run


@pytest.mark.parametrize("rounds", [2, 6, 9])
def test_the_rows_so_far_are_the_first_of_the_finished_run(rounds, stop_after):
    stop_after(rounds, "seed=0,1")
    so_far = metarl.load("results")
    assert so_far["partial"].all()
    with pytest.raises(UserError, match="no finished seed"):
        metarl.load("results", metrics=True)
    metarl.run(*JOB, "seed=0,1")
    whole = metarl.load("results", partial=True)
    assert not whole["partial"].any()
    first = whole.groupby("seed").head(rounds).reset_index(drop=True)
    columns = so_far.columns.drop("partial")
    pd.testing.assert_frame_equal(so_far[columns], first[columns], check_dtype=False)


def test_a_stop_stores_the_latest_rows_however_costly_the_last_were(folder, monkeypatch):
    advance, rounds = Training.advance, iter(range(1, 12))

    def stopped_in_the_ninth(training):
        if next(rounds) == 9:
            signal.raise_signal(signal.SIGINT)
        return advance(training)

    monkeypatch.setattr(Training, "advance", stopped_in_the_ninth)
    monkeypatch.setattr(shard, "ROWS_SHARE", 1e-9)
    with pytest.raises(KeyboardInterrupt):
        metarl.run(*JOB, "checkpoint_seconds=1e-9")
    assert len(metarl.load("results")) == 9


def test_unfinished_seeds_are_drawn_apart_and_count_in_no_metric(stop_after, capsys):
    stop_after(2, "seed=1,2")
    compare.main(["results", "--out=out"])
    assert pd.read_csv("out/curves.csv")["partial"].all()
    done = metarl.run(*JOB, "seed=0")
    stop_after(7, "seed=1,2")
    compare.main(["results", "--metric=total_steps", "--out=out"])
    assert "unfinished seeds (2) are not ranked" in capsys.readouterr().out
    [row] = pd.read_csv("out/ranking.csv").to_dict("records")
    assert (row["seeds"], row["total_steps"]) == (1, done.metrics.loc[0, "total_steps"])
    drawn = pd.read_csv("out/curves.csv").groupby("partial")
    assert drawn["episode"].max().to_dict() == {False: 6, True: 3}
    assert drawn["seeds"].max().to_dict() == {False: 1, True: 2}
    assert pd.read_csv("out/meta_training.csv")["curve"].str.endswith("(partial)").any()

    assert set(metarl.load("results")["seed"]) == {0}
    assert "partial=True" in capsys.readouterr().err
    marks = metarl.load("results", partial=True).groupby("seed")["partial"].all()
    assert marks.tolist() == [False, True, True]


def test_damaged_rows_are_named_and_cost_no_training(stop_after, capsys):
    stop_after(9)
    [path] = find_runs("results")[0].path.glob(".unfinished/rows-*")
    path.write_bytes(path.read_bytes().replace(b"learn", b"leapt"))
    assert set(metarl.load("results")["phase"]) == {"meta_train"}
    assert "rows-0 is damaged" in capsys.readouterr().err
    metarl.run(*JOB)
    assert "carrying on from checkpoints" in capsys.readouterr().err and not path.exists()
