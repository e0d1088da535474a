"""The curves and summaries that go to wandb."""

import numpy as np
import pandas as pd
import pytest

from metarl.analysis import episodes
from metarl.store.run import DIVERGED, EPISODES, UPDATES, Run
from metarl.tracking import curves


@pytest.fixture(autouse=True)
def unchecked_tables(monkeypatch):
    def read(run, seeds, name):
        paths = [path for seed in seeds if (path := run.seed_path(seed) / name).exists()]
        return pd.concat([*map(pd.read_csv, paths)] or [pd.DataFrame()], ignore_index=True)

    monkeypatch.setattr(Run, "episodes", lambda run, seeds: read(run, seeds, EPISODES))
    monkeypatch.setattr(Run, "updates", lambda run, seeds: read(run, seeds, UPDATES))


def stored(folder, seeds, steps=None, more=()):
    """A run whose seeds have these rows of phase, episode, tasks seen, return and `more`."""
    run = Run(folder)
    vars(run)["config"] = {"trainer": {"steps": steps}}
    for seed, rows in enumerate(seeds):
        run.seed_path(seed).mkdir()
        table = pd.DataFrame(rows, columns=["phase", "episode", "tasks_seen", "return", *more])
        table.assign(seed=seed).to_csv(run.seed_path(seed) / EPISODES, index=False)
    return run


def curve_rows(run, seeds):
    return curves.history(run, seeds)["rows"]


def test_each_phase_and_checkpoint_has_a_curve_without_the_diverged_seeds(folder):
    rows = [("meta_train", 1, 0, 1), ("meta_train", 1, 1, 2), ("learn", 0, 1, 3)]
    rows += [("learn", 0, 2, 4), ("learn", 0, 2, 6), ("evaluate", 1, 1, 0), ("evaluate", 1, 2, 7)]
    run = stored(folder, [rows, [("learn", 0, 2, 1e9)]])
    (run.seed_path(1) / DIVERGED).touch()
    assert curve_rows(run, [0, 1]) == [
        {"episode": 0, "learn_k1/return": 3, "learn/return": 5},
        {"episode": 1, "meta_train/return": 1, "evaluate/return": 7},
        {"episode": 2, "meta_train/return": 2},
    ]
    assert curve_rows(run, [1]) == []


def test_a_long_curve_is_averaged_in_bins_however_the_seeds_are_read(folder, monkeypatch):
    run = stored(folder, [[("learn", e, 0, e + 10 * s) for e in range(1, 501)] for s in range(3)])
    rows = curve_rows(run, [0, 1, 2])
    assert len(rows) <= curves.MOST_POINTS
    assert (rows[0]["episode"], rows[0]["learn/return"]) == (3, 12)
    assert (rows[-1]["episode"], rows[-1]["learn/return"]) == (500, 509.5)
    monkeypatch.setattr(episodes, "BYTES_AT_ONCE", 1)
    assert curve_rows(run, [0, 1, 2]) == rows


def test_every_point_is_over_all_tasks_and_leaves_out_cut_episodes(folder):
    easy = [(1, 1, 0, 10, 0), (2, 2, 0, 20, None), (3, 3, 0, 30, None), (4, -99, 0, 35, 4)]
    hard = [(1, 3, 1, 10, 10), (2, 4, 1, 20, 20), (3, 5, 1, 30, None), (4, -99, 1, 35, 40)]
    rows = [("learn", episode, 0, *rest) for episode, *rest in easy + hard]
    run = stored(folder, [rows], steps=35, more=["task", "env_steps", "eval_return"])
    assert curve_rows(run, [0]) == [
        {"episode": 1, "learn/return": 2, "learn/eval_return": 5},
        {"episode": 2, "learn/return": 3, "learn/eval_return": 10},
        {"episode": 3, "learn/return": 4},
        {"episode": 4, "learn/eval_return": 22},
    ]


def test_the_open_columns_of_updates_are_logged_against_env_steps(folder):
    run = stored(folder, [[("learn", 1, 0, 1)]])
    (run.seed_path(0) / UPDATES).write_text(
        "seed,phase,task,tasks_seen,episode,env_steps,updates,critic_loss,info_x\n"
        "0,meta_train,0,0,1,50,40,9,\n0,learn,0,1,1,20,10,4,\n0,learn,1,1,1,20,10,2,7\n"
    )
    found = curves.history(run, [0])
    assert found["axes"]["learn_updates"] == found["axes"]["meta_train_updates"] == "env_steps"
    assert found["rows"] == [
        {"env_steps": 20, "learn_updates/critic_loss": 3, "learn_updates/info_x": 7}
        | {"episode": 1, "learn/return": 1},
        {"env_steps": 50, "meta_train_updates/critic_loss": 9},
    ]


def test_live_curves_send_each_stretch_once(folder):
    rows, reached = [("meta_train", 1, 0, 1), ("meta_train", 2, 0, 2), ("learn", 1, 1, 5)], {}
    sent = []
    for name, count in {"early": 1, "unchanged": 1, "late": 3}.items():
        (folder / name).mkdir()
        sent.append(curves.live_history(stored(folder / name, [rows[:count]]), [0], reached))
    assert {row.pop("live_seed_count") for each in sent for row in each["rows"]} == {1}
    assert [each["rows"] for each in sent] == [
        [{"episode": 1, "live_meta_train/return": 1}],
        [],
        [{"episode": 1, "live_learn/return": 5}, {"episode": 2, "live_meta_train/return": 2}],
    ]
    assert sent[-1]["axes"] == {"live_learn": "episode", "live_meta_train": "episode"}


def test_the_summary_counts_diverged_seeds_and_averages_the_others():
    metrics = pd.DataFrame({"final_return": [1, 3, np.nan, np.nan], "diverged": [0, 0, 1, 1]})
    assert curves.summary(metrics) == {
        "seed_count": 4,
        "diverged": 2,
        "final_return": 2,
        "final_return_low": 1,
        "final_return_high": 3,
    }
