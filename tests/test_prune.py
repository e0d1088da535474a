import json
import multiprocessing
import os
import shutil
import time
from pathlib import Path

import pytest
from sweeping import MAZE, rewrite

import metarl
from metarl.cli import prune
from metarl.errors import UserError
from metarl.store import pruning
from metarl.store.run import Run
from metarl.store.unfinished import Unfinished


@pytest.fixture
def new(folder, monkeypatch):
    monkeypatch.setattr(pruning, "cache_folder", lambda: folder / "cache")
    return metarl.run(*MAZE, "seed=0,1").run


def copy(run, name, other_code=True, seeds=True, **changes):
    """The run as code of an earlier day would have stored it."""
    path = shutil.copytree(run.path, run.path.with_name(name))
    about = run.provenance | {"created": "2001-01-01T00:00:00+00:00", "code_id": name} | changes
    if other_code:
        about["modules"] = about["modules"] | {"metarl.trainer.training": "other"}
    rewrite(path / "provenance.json", json.dumps(about))
    for seed in () if seeds else path.glob("seed_*"):
        shutil.rmtree(seed)
    return Run(path)


def age(path, days):
    for each in (path, *path.rglob("*")):
        os.utime(each, (time.time() - days * 86400,) * 2)


def left(*arguments):
    prune.main(list(arguments))
    return {path.name for path in Path("results/runs").iterdir()}


def test_a_superseded_run_is_listed_and_goes_only_when_its_kind_is_named(new, capsys):
    old = copy(new, "old")
    size = sum(path.lstat().st_size for path in (old.path, *old.path.rglob("*")))
    assert "old" in left()
    assert f"{size / 1000:.1f} kB  results/runs/old" in capsys.readouterr().out
    assert "old" in left("--remove", "leftovers", "--remove", "kernels")
    assert left("--remove", "superseded") == {new.path.name}
    with pytest.raises(UserError, match="not a results folder"):
        prune.main([str(new.path)])


def test_a_run_stays_if_no_newer_one_gives_all_that_it_does(new):
    copy(new, "other inputs", False, code_id=new.provenance["code_id"] + "-2")
    data = {"entries": {"file costs.txt": "1"}}
    (copy(new, "other data").path / "inputs.json").write_text(json.dumps(data))
    copy(new, "later code", created="2999-01-01T00:00:00+00:00")  # and then `new`'s came back
    for name in ("tried", "tried-2"):  # only one of them can have had the inputs that `new` had
        copy(new, name)
    assert len(left("--remove", "all")) == 6
    for name in ("later code", "other inputs"):
        shutil.rmtree(new.path.with_name(name))
    copy(new, "more seeds")
    shutil.rmtree(new.seed_path(1))
    assert "more seeds" in left("--remove", "all")


def test_what_a_stored_run_or_a_figure_needs_stays(new):
    for name in ("source", "shown", "unneeded"):
        copy(new, name)
    config = new.config | {"meta": new.config["meta"] | {"run": "/moved/runs/source"}}
    rewrite(new.path / "config.yaml", json.dumps(config))
    Path("results/figures").mkdir()
    Path("results/figures/one.json").write_text(json.dumps({"runs": [{"folder": "shown"}]}))
    assert left("--remove", "all") == {new.path.name, "source", "shown"}


def test_leftovers_go_but_not_what_a_job_may_carry_on_from(new):
    for name in ("failed", "resumable", "queued", "abandoned"):
        store = Unfinished(copy(new, name, name != "resumable", seeds=False, meta_id=name))
        Path("results/stages", name).mkdir(parents=True)
        store.request([0])
        store.save([0], 0.5, None)
        if name in ("failed", "resumable"):
            store.fail([0], MemoryError())
    age(Path("results/runs/abandoned"), 8)
    assert left("--remove", "leftovers") == {new.path.name, "resumable", "queued"}
    assert {path.name for path in Path("results/stages").iterdir()} == {"resumable", "queued"}


def test_a_run_that_is_being_trained_stays(new):
    old, context = copy(new, "old"), multiprocessing.get_context("fork")
    claimed, done = context.Event(), context.Event()

    def train():
        with Unfinished(old).claim([7]):
            claimed.set()
            done.wait(300)

    (process := context.Process(target=train, daemon=True)).start()
    try:
        assert claimed.wait(300) and "old" in left("--remove", "all")
    finally:
        done.set()
        process.join()
    assert "old" not in left("--remove", "all")


def test_only_kernels_that_have_lain_unused_go(new, folder):
    (kernels := folder / "cache/kernels").mkdir(parents=True)
    for name in ("unused", "read"):
        (kernels / name).touch()
    age(kernels, 31)
    os.utime(kernels / "read", (time.time(), 0))
    left("--remove", "kernels")
    assert [path.name for path in kernels.iterdir()] == ["read"]
