from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

import metarl
from metarl.api.jobs import plan
from metarl.envs.endings import Endings
from metarl.streams import STREAM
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
    settings = [runs.Setting(*favourite), *runs.CANDIDATES["best"][::5]]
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
    best = runs.BEST["best"]
    _, finished = search.race([cell], [best, runs.Setting(0.1, 0.9, 100)], best)
    assert finished.ravel().tolist() == [True, False]


def test_the_value_of_an_mdp_with_endings_by_hand():
    load("controller_limits")
    start_value = import_module(f"{PACKAGE}.controller_limits.endings").start_value
    # One state. Action 0 ends with 3. Action 1 pays 2, and ends half of the time.
    tables = np.array([[[1, 2], [0, 1]]]), np.full((1, 2, 2), 0.5), np.array([[[3, 3], [2, 2]]])
    assert start_value(tables, 0.9, np.array([0])) == pytest.approx(3)
    assert start_value(tables, 0.9) == pytest.approx(2 / 0.55)
    assert start_value(tables, 0.5) == pytest.approx(3)


def test_an_mdp_with_endings_steps_by_its_tables():
    env, task, rng = Endings(4, 2, 10), {"mdp_seed": 0}, np.ones(1, STREAM).view(np.recarray)[0]
    world, seen = env.world([task], False, False), []
    places, chances, rewards = (each[0, 1] for each in env.tables(task))
    with np.errstate(over="ignore"):
        for _ in range(1000):
            world.reset(0, rng)
            seen.append(world.step(0, 1, rng)[:3])
    expected = [
        (0 if x >= 4 else x, reward, x >= 4) for x, reward in zip(places, rewards, strict=True)
    ]
    assert [seen.count(each) / 1000 for each in expected] == pytest.approx(chances, abs=0.05)
