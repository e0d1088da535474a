"""The Hydra app, as users type it."""

import pandas as pd
import pytest
import yaml

import metarl

SHORT = "env=maze", "trainer.episodes=5"


@pytest.mark.parametrize(
    ("typed", "seeds"),
    [
        ("seed=3", [3]),
        ("seed=2,0,1", [0, 1, 2]),
        ("seed=[4,5]", [4, 5]),
        ("seed=range(3)", [0, 1, 2]),
        ("seed=range(10,16,2),1", [1, 10, 12, 14]),
        ("seed=paper", list(range(100))),
        ("seed=quick,single", [0, 1, 2, 3]),
        ("seed=single,7", [0, 7]),
    ],
)
def test_ways_to_give_seeds(typed, seeds):
    assert metarl.plan("env=maze", typed).seeds == seeds


@pytest.mark.parametrize(
    ("overrides", "learner", "temperature", "episodes"),
    [
        ("env=maze", "QLearning", 0.3, 600),
        ("env=maze algo=actor_critic", "ActorCritic", 0.3, 600),
        ("env=balance", "ActorCritic", 0.35, 1000),
        ("algo=q_learning env=balance", "QLearning", 0.35, 1000),
        ("env=balance algo=q_learning algo.temperature=2", "QLearning", 2, 1000),
        ("env=pendulum", "DDPG", 1, 40),
    ],
)
def test_each_pairing_brings_its_defaults(overrides, learner, temperature, episodes):
    experiment = metarl.plan(*overrides.split()).experiment
    chosen = experiment.setup.learner
    assert (type(chosen).__name__, chosen.temperature) == (learner, temperature)
    assert experiment.episodes == episodes


def test_a_run_ends_with_its_result_and_leaves_only_results(cli, folder):
    output = cli(*SHORT, "meta=td_error", "seed=0,1", "results_dir=my résultats").stdout
    [run] = (folder / "my résultats" / "runs").iterdir()
    assert run.name.startswith("q_learning-maze-td_error-episodes=5-") and run.name in output
    assert [path.name for path in folder.iterdir()] == ["my résultats"]
    rows = pd.read_csv(run / "seed_1" / "episodes.csv")
    expected = "seed phase episode steps return env_steps tasks_seen task greedy_steps success"
    assert list(rows) == [*expected.split(), "alpha", "gamma", "temperature", "diverged"]
    assert rows["episode"].tolist() == [1, 2, 3, 4, 5] and set(rows["phase"]) == {"learn"}
    assert rows["env_steps"].tolist() == rows["steps"].cumsum().tolist()


def test_a_stored_config_gives_a_seed_again_without_its_maze_file(cli, folder):
    (folder / "maze.txt").write_text("S......\n#####.#\nG......\n")
    first = cli(*SHORT, "env.layout=maze.txt", "seed=4")
    assert "look alike" in first.stderr and "env.observation=position" in first.stderr
    (folder / "maze.txt").unlink()
    [run] = (folder / "results" / "runs").iterdir()
    assert "#S......#" in (run / "env.layout.txt").read_text()
    cli("--config-path", run.relative_to(folder), "seed=4", "results_dir=again")
    [again] = folder.glob("again/runs/*/seed_4/episodes.csv")
    assert again.read_bytes() == (run / "seed_4" / "episodes.csv").read_bytes()


def test_cfg_job_shows_the_config(cli):
    config = yaml.safe_load(cli("--cfg", "job", "env=maze", "meta=td_error", "seed=3").stdout)
    assert config["meta"]["tau"] == 300 and config["seeds"] == ["3"]


def test_tab_completion_works_after_a_numbered_seed(cli):
    done = cli("-sc", "query=bash", env={"COMP_LINE": "metarl seed=3 meta=td"})
    assert done.stdout.split() == ["meta=td_error", "meta=td_error_normalised"]


@pytest.mark.parametrize("arguments", [["--help"], SHORT])
def test_help_and_tabular_runs_import_neither_torch_nor_seaborn(cli, arguments):
    imports = cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    names = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "hydra" in names and not names & {"torch", "seaborn"}
