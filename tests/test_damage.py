"""Damage to any stored file is named by readers, who go on, and mended by training."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sweeping import records

import metarl
from metarl.cli import play, status
from metarl.errors import UserError
from metarl.store import atomic
from metarl.store.run import Run, find_runs
from metarl.store.sweeps import seal_summary
from metarl.store.unfinished import Unfinished

MAZE = ("env=maze", "trainer.episodes=4", "workers=1")
FORMAT_1 = Path(__file__).parent / "stored" / "format_1"
HARMS = {
    "emptied": lambda path: path.write_bytes(b""),
    "removed": Path.unlink,
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "cut at a line": lambda path: path.write_bytes(
        b"".join(path.read_bytes().splitlines(True)[:-1])
    ),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"0", b"1")),
    "made a pipe": lambda path: (path.unlink(), os.mkfifo(path)),
}
SEED_FILES = ("seed_1/episodes.csv", "seed_1/weights.npz", "seed_1/SHA256SUMS")
RUN_FILES = ("config.yaml", "provenance.json", "SHA256SUMS")


@pytest.fixture
def run(folder):
    return Run(metarl.run(*MAZE, "seed=0,1").run.path)


@pytest.mark.parametrize("harm", HARMS)
def test_damage_is_named_and_mended(harm, run, capsys):
    metarl.run(*MAZE, "algo.alpha=0.5", "seed=7")
    whole = records("results")
    for name in (*SEED_FILES, *RUN_FILES):
        path = run.path / name
        HARMS[harm](path)
        remains = path.read_bytes() if path.is_file() else None
        capsys.readouterr()
        read = set(metarl.load("results")["seed"])
        assert read == ({0, 7} if name in SEED_FILES else {7})
        assert f"{run.path.name}/" in capsys.readouterr().err
        status.main([])
        assert "1 finished, 1 damaged" in capsys.readouterr().out

        assert metarl.run(*MAZE, "seed=0,1").missing == [1] * (name in SEED_FILES)
        assert records("results") == whole
        kept = [each.read_bytes() for each in run.path.glob("damaged/**/*") if each.is_file()]
        assert remains is None or remains in kept
        status.main([])
        assert "2 finished." in capsys.readouterr().out


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(name=st.sampled_from(SEED_FILES), place=st.floats(0, 0.999), bit=st.integers(0, 8))
def test_any_cut_or_flipped_bit_is_noticed(run, name, place, bit):
    path = run.path / name
    whole = path.read_bytes()
    at = int(place * len(whole))
    rest = b"" if bit == 8 else bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :]
    path.write_bytes(whole[:at] + rest)
    sound = run.seeds()
    path.write_bytes(whole)
    assert sound == [0] and run.seeds() == [0, 1]


def test_a_folder_in_another_seeds_place_is_not_that_seed(run):
    other = metarl.run(*MAZE, "algo.alpha=0.5", "seed=3").run
    shutil.copytree(run.seed_path(0), run.seed_path(2))
    shutil.copytree(other.seed_path(3), run.seed_path(3))
    (run.seed_path(1) / "DIVERGED").touch()
    assert run.seeds() == [0]


def test_asking_for_a_damaged_seed_names_its_file(run):
    HARMS["cut at a line"](run.path / "seed_1/episodes.csv")
    with pytest.raises(UserError, match=r"seed_1/episodes\.csv is damaged"):
        run.episodes([0, 1])
    play.main([str(run.path), "--out", "seed_0.gif"])
    assert Path("seed_0.gif").exists()


def test_text_saved_again_on_windows_is_the_same(run, capsys):
    before = metarl.load("results")
    for path in run.path.rglob("*"):
        if path.is_file() and path.suffix != ".npz" and path.stat().st_size:
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert metarl.load("results").equals(before)
    assert metarl.run(*MAZE, "seed=0,1").missing == []
    assert "damaged" not in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs coreutils")
def test_sha256sum_checks_the_folders_too(run):
    for folder in (run.path, run.seed_path(0)):
        subprocess.run(["sha256sum", "--check", "--strict", "SHA256SUMS"], cwd=folder, check=True)


@pytest.mark.parametrize("text", ["", "[]", '{"seeds": [0', '{"seeds": ["a"]}', '{"seeds": [-1]}'])
def test_a_damaged_note_is_named_and_cleared(text, run, capsys):
    for kind in ("request", "checkpoint", "failure"):
        (Unfinished(run).path / f"{kind}-2").write_text(text)
    status.main([])
    assert capsys.readouterr().out.count("-2 is damaged") == 3
    assert metarl.run(*MAZE, "seed=2").missing == [2]
    assert not Unfinished(run).damage()


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_summary_is_named(harm, run, capsys):
    sweep = Path("results/sweeps/one")
    sweep.mkdir(parents=True)
    (sweep / "summary.csv").write_text(f"job,seed,run\n0,1,{run.path}\n0,0,{run.path}\n")
    seal_summary(sweep)
    assert set(metarl.load(sweep)["seed"]) == {0, 1}
    HARMS[harm](sweep / "summary.csv")
    status.main([])
    assert "one/summary.csv is damaged" in capsys.readouterr().out
    with pytest.raises(UserError, match=r"summary\.csv is damaged"):
        metarl.load(sweep)


@pytest.mark.parametrize("harm", sorted(HARMS.keys() - {"altered"}))
def test_format_1_shows_what_damage_it_can(harm, folder, capsys):
    for number, name in enumerate((*SEED_FILES[:2], *RUN_FILES[:2])):
        results = shutil.copytree(FORMAT_1, str(number))
        for run in find_runs(results):
            HARMS[harm](run.path / name)
        found = [run.seeds() for run in find_runs(results)]
        assert found == ([[0], [0]] if name in SEED_FILES else [])
        assert capsys.readouterr().err.count(f"{name} is damaged") == 2


@pytest.mark.parametrize("seeds", [2, 20])
def test_seeds_are_synced_together_before_any_appears(seeds, run, monkeypatch):
    sync, seen = atomic.sync, []

    def noted(paths):
        if "seed_" in paths[0].name:
            seen.append((sum((path / "weights.npz").exists() for path in paths), run.stored()))
        sync(paths)

    monkeypatch.setattr(atomic, "sync", noted)
    metarl.run(*MAZE, f"seed=range({2 + seeds})")
    assert seen == [(seeds, [0, 1])]
