import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metarl
from metarl.api.jobs import plan
from metarl.envs.maze_generator import LARGEST, SMALLEST, random_maze
from metarl.envs.maze_layout import grid, tidy
from metarl.errors import UserError


@given(st.integers(0, 10**12), st.integers(SMALLEST, LARGEST))
def test_a_random_maze_has_the_papers_properties(seed, size):
    drawing = random_maze(seed, size)
    assert tidy(drawing) == drawing
    assert (drawing.count("o"), drawing.count("x")) == (1, 2)
    for changed in (False, True):
        maze = grid(drawing, changed)
        assert maze.walls.shape == (size, size)
        assert maze.distances()[maze.goal] == 2 * (size - 3)
        assert maze.count_aliased() == 0
        assert len(maze._replace(goal=-1).distances()) == (~maze.walls).sum()
    lasting = grid(drawing.replace("x", "#"), False)
    assert lasting.distances().get(lasting.goal, np.inf) > 2 * (size - 3)


def test_each_seed_has_its_own_maze():
    assert len({random_maze(seed, 10) for seed in range(50)}) == 50
    assert random_maze.__wrapped__(3, 10) == random_maze(3, 10)


def test_a_maze_gives_the_same_numbers_alone_and_among_others(folder):
    common = ("env=maze", "env.layout=random", "trainer.episodes=5")
    many = metarl.run(*common, "env.test_tasks.maze_seed=[4,5,6]").episodes()
    alone = metarl.run(*common, "env.test_tasks.maze_seed=5").episodes()
    assert many.loc[many["maze_seed"] == 5, "steps"].tolist() == alone["steps"].tolist()
    assert many.groupby("maze_seed")["steps"].sum().nunique() == 3


def test_reptile_draws_mazes(folder):
    draw = ("env=maze", "env.layout=random", "env.train_tasks.maze_seed=[1000,9999]")
    rows = metarl.run(*draw, "meta=reptile", "meta.tasks=4", "trainer.episodes=1").episodes()
    assert rows.loc[rows["phase"] == "meta_train", "maze_seed"].nunique() == 4


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env.layout=random", "env.size=15"], "env.size=15"),
        (["env.layout=random", "env.test_tasks.maze_seed=-1"], "maze_seed=-1"),
        (["env.test_tasks.maze_seed=1"], "no such task parameter"),
    ],
)
def test_bad_settings_are_refused(overrides, message):
    with pytest.raises(UserError, match=message):
        plan("env=maze", *overrides)
