"""A results folder from someone else runs none of their code, and writes nowhere else."""

import pickle
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sweeping import records, rewrite

import metarl
from metarl.cli import play, train
from metarl.errors import UserError
from metarl.store import signed
from metarl.store.unfinished import Unfinished

MAZE = ("env=maze", "trainer.episodes=4", "workers=1")


class Marker:
    """Leaves a file when it is unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_dir", lambda name: folder / "state")
    return metarl.run(*MAZE).run


@pytest.mark.parametrize("origin", ["unsigned", "another user", "another run"])
def test_a_checkpoint_from_elsewhere_is_never_unpickled(origin, run, capsys):
    store = Unfinished(run)
    if origin == "unsigned":
        header = b'{"seeds": [1], "fraction": 0.5}\n'
        (store.path / "checkpoint-1").write_bytes(header + pickle.dumps(Marker()))
    elif origin == "another user":
        store.save([1], 0.5, Marker())
        shutil.rmtree("state")
    else:
        other = Unfinished(metarl.run(*MAZE, "algo.alpha=0.5", "results_dir=other").run)
        other.save([1], 0.5, Marker())
        shutil.copy(other.path / "checkpoint-1", store.path)
    metarl.run(*MAZE, "seed=0,1")
    assert not Path("unpickled").exists()
    assert "starting again without" in capsys.readouterr().err
    metarl.run(*MAZE, "seed=0,1", "results_dir=calm")
    assert records("results") == records("calm")


def test_the_secret_is_private_and_the_same_for_all_who_race_to_make_it(run):
    with ThreadPoolExecutor(8) as pool:
        [secret] = set(pool.map(lambda _: signed.secret(), range(8)))
    [path] = Path("state").iterdir()
    assert len(secret) == 32 and stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_bytes(b"")
    assert len(signed.secret()) == 32


def test_with_no_place_for_the_secret_training_goes_on_and_says_so(run, capsys):
    Path("state").touch()
    assert metarl.run(*MAZE, "seed=1", "checkpoint_seconds=1e-9").run.seeds() == [0, 1]
    assert "training without checkpoints" in capsys.readouterr().err


@pytest.mark.parametrize("name", [".unfinished", ".unfinished/lock", "damaged"])
def test_nothing_is_written_through_a_link(name, run, folder):
    (folder / "mine").mkdir()
    (folder / "mine/request-for-leave").write_text("Dear all")
    (run.seed_path(0) / "episodes.csv").unlink()
    shutil.rmtree(run.path / ".unfinished")
    (run.path / name).parent.mkdir(exist_ok=True)
    (run.path / name).symlink_to(folder / ("mine/new" if "lock" in name else "mine"))
    with pytest.raises(UserError, match="is a link"):
        metarl.run(*MAZE)
    assert [path.name for path in (folder / "mine").iterdir()] == ["request-for-leave"]


@pytest.mark.parametrize("module", ["results.theirs", "venv.__main__"])
def test_a_config_imports_no_code_that_came_with_it(module, run):
    Path("results/theirs.py").write_text("open('imported', 'w')")
    config = run.path / "config.yaml"
    rewrite(config, config.read_text().replace("metarl.envs.maze", module))
    with pytest.raises(UserError, match="is not run"):
        play.main([str(run.path)])
    with pytest.raises(UserError, match="is not run"):
        train.main(["--config-path", str(run.path), "seed=1"])
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    "line",
    [
        "hydra: {callbacks: {mark: {_target_: builtins.open, _args_: [marked, w]}}}",
        "defaults: [other]",
        "# @package hydra",
        "seeds: ['${oc.env:HOME}']",
        "seeds: !!python/object/apply:builtins.open [marked, w]",
    ],
)
def test_a_stored_config_gives_hydra_no_orders(line, run):
    config = run.path / "config.yaml"
    rewrite(config, f"{config.read_text()}{line}\n")
    with pytest.raises(UserError, match=r"config\.yaml (has|is damaged)"):
        train.main(["--config-path", str(run.path), "seed=1"])
    assert not Path("marked").exists()


def test_a_stored_config_does_not_choose_where_results_go(cli, folder):
    metarl.run(*MAZE, "results_dir=theirs")
    [run] = Path("theirs").rename("copy").glob("runs/*")
    cli("--config-path", run, "seed=1")
    assert (run / "seed_1").exists() and not Path("theirs").exists()


@pytest.mark.parametrize("group", ["env", "meta"])
@pytest.mark.parametrize("text", ["", "# @package _global_\n"])
def test_an_empty_config_file_says_so(group, text, folder):
    (folder / group).mkdir()
    (folder / group / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"{group}/mine\.yaml is empty"):
        metarl.plan(f"{group}=mine", config_dir=folder)
