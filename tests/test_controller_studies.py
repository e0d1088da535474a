from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

import metarl
from metarl.api.jobs import plan
from metarl.studies import Results
from metarl.studies.catalogue import PACKAGE, load

load("controllers")
excess, runs, search = (
    import_module(f"{PACKAGE}.controllers.{name}") for name in ("excess", "runs", "search")
)
MAZES = ("env=maze", "env.layout=random", "trainer.evaluate=false", *runs.QUICK)


def test_least_steps_by_hand():
    assert excess.least_steps("#####\n#S.G#\n#####\n", False, 0.0) == 2
    # A move succeeds with chance 0.8 + 0.2 / 4.
    assert excess.least_steps("####\n#SG#\n####\n", False, 0.2) == pytest.approx(1 / 0.85)


def test_least_steps_follow_the_change(folder):
    (folder / "maze.txt").write_text("SxG\n...\n")
    overrides = ("env.layout=maze.txt", "env.change_episode=3", "trainer.episodes=5")
    least = excess.least_by_episode(plan("env=maze", *overrides).experiment)
    assert least.ravel().tolist() == [2, 2, 4, 4, 4]


def test_the_search_measures_what_the_command_line_gives(folder):
    job = metarl.run(*MAZES, "algo.alpha=0.3", "algo.gamma=0.9", "algo.temperature=0.01", "seed=7")
    totals = job.episodes().groupby("maze_seed")["steps"].sum()
    found, _ = search.try_setting(plan(*MAZES).experiment, runs.Setting(0.3, 0.9, 0.01), 7)
    assert found.tolist() == (totals - 40 * 14).tolist()
    stored = excess.excess_steps(Results({("any", cell): job for cell in runs.CELLS}), "any")
    assert stored[:, 0].tolist() == found.tolist()


@pytest.mark.parametrize("favourite", [(0.5, 0.95, 0.001), (0.1, 0.9, 0.1)])
def test_the_race_finds_the_winners_of_an_exhaustive_search(favourite):
    base = plan(*MAZES).experiment
    cells = [
        replace(base, setup=base.setup._replace(transform=base.setup.transform._replace(**change)))
        for change in ({"scale": 0.01}, {"scale": 1.0}, {"noise": 0.3})
    ]
    settings = [runs.Setting(*favourite), *runs.CANDIDATES[::5]]
    seed = search.FIRST_TUNING_SEED
    whole = np.array([[search.try_setting(c, s, seed)[0] for c in cells] for s in settings])
    raced, finished = search.race(cells, settings, settings[0])

    def winner(table):
        return np.argmin([excess.geometric_mean(each.mean(axis=1)) for each in table])

    assert winner(raced) == winner(whole)
    assert (search.best_in_each_cell(raced, finished) == whole.mean(axis=2).argmin(axis=0)).all()
    assert (raced <= whole).all()
    assert finished[winner(raced)].all()


def test_the_race_abandons_a_hopeless_setting():
    cell = plan(*MAZES).experiment
    _, finished = search.race([cell], [runs.BEST, runs.Setting(0.1, 0.9, 100)], runs.BEST)
    assert finished.ravel().tolist() == [True, False]
