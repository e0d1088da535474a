"""The curves and summaries that go to wandb."""

import numpy as np
import pandas as pd

from metarl.store.run import DIVERGED, EPISODES, Run
from metarl.tracking import curves


def stored(folder, seeds):
    """A run whose seeds have these rows of phase, episode, tasks seen and return."""
    run = Run(folder)
    for seed, rows in enumerate(seeds):
        run.seed_path(seed).mkdir()
        table = pd.DataFrame(rows, columns=["phase", "episode", "tasks_seen", "return"])
        table.assign(seed=seed).to_csv(run.seed_path(seed) / EPISODES, index=False)
    return run


def test_each_phase_and_checkpoint_has_a_curve_without_the_diverged_seeds(folder):
    rows = [("meta_train", 1, 0, 1), ("meta_train", 1, 1, 2), ("learn", 0, 1, 3)]
    rows += [("learn", 0, 2, 4), ("learn", 0, 2, 6), ("evaluate", 1, 1, 0), ("evaluate", 1, 2, 7)]
    run = stored(folder, [rows, [("learn", 0, 2, 1e9)]])
    (run.seed_path(1) / DIVERGED).touch()
    assert curves.curve_rows(run, [0, 1]) == [
        {"episode": 0, "learn_k1/return": 3, "learn/return": 5},
        {"episode": 1, "meta_train/return": 1, "evaluate/return": 7},
        {"episode": 2, "meta_train/return": 2},
    ]
    assert curves.curve_rows(run, [1]) == []


def test_a_long_curve_is_averaged_in_bins_however_the_seeds_are_read(folder, monkeypatch):
    run = stored(folder, [[("learn", e, 0, e + 10 * s) for e in range(1, 501)] for s in range(3)])
    rows = curves.curve_rows(run, [0, 1, 2])
    assert len(rows) <= curves.MOST_POINTS
    assert (rows[0]["episode"], rows[0]["learn/return"]) == (3, 12)
    assert (rows[-1]["episode"], rows[-1]["learn/return"]) == (500, 509.5)
    monkeypatch.setattr(curves, "_BYTES_AT_ONCE", 1)
    assert curves.curve_rows(run, [0, 1, 2]) == rows


def test_the_summary_counts_diverged_seeds_and_averages_the_others():
    metrics = pd.DataFrame({"final_return": [1, 3, np.nan, np.nan], "diverged": [0, 0, 1, 1]})
    assert curves.summary(metrics) == {
        "seed_count": 4,
        "diverged": 2,
        "final_return": 2,
        "final_return_low": 1,
        "final_return_high": 3,
    }
