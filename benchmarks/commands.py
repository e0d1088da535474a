"""Time every command and every method from launch to exit, on a small and a large input.

`python -m benchmarks.commands [CASE ...]` runs the named cases, or all of them.
"""

import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from shutil import rmtree

import pandas as pd

from benchmarks import report
from benchmarks.environments import ROOT, process_variables
from benchmarks.timing import pinned

MAZE = "env=maze trainer.episodes=20"
FAMILY = "env=gym env.id=benchmarks.family:Reach-v0 +env.train_tasks.goal=[-1,1]"
SHORT, CONTROLLERS = "trainer.episodes=2", ("adaptive", "vdbe", "tidbd")
# What a case's two commands share, and what each adds
TYPED = {
    "start-up": ("", "--help", "--cfg job"),
    "seeds": (MAZE, "seed=0", "seed=range(5000)"),
    "sweep": (f"-m {MAZE}", "algo.alpha=0.1,0.2", "algo.alpha=range(0.01,0.5,0.01)"),
    "networks": (SHORT, "algo.hidden=[8] env.max_steps=20", "algo.hidden=[256,256]"),
    "reproduce": ("reproduce kobayashi2009_table1", "--quick", ""),
    "dashboard": ("dashboard", "--help", ""),
    "maml": ("meta=maml env=navigation", "meta.steps=80000", "meta.steps=1000000"),
    "rl2": ("meta=rl2 env=bandit", "meta.steps=1000", "meta.steps=1000000"),
    "varibad": ("meta=varibad env=bandit", "meta.steps=1000", "meta.steps=500000"),
    "pearl": ("meta=pearl env=half_circle meta.tasks=16", "meta.steps=3000", "meta.steps=200000"),
    "context": (f"meta=context {SHORT} meta.tasks=10", "meta.steps=2000", "meta.steps=20000"),
    **{x: (f"meta={x} {SHORT}", "meta.tasks=2", "meta.tasks=20") for x in ("reptile", "joint")},
    **{x: (f"meta={x} env=maze", "seed=0", "seed=range(300)") for x in CONTROLLERS},
    "gymnasium": (f"meta=rl2 {FAMILY} {SHORT}", "meta.steps=2000", "meta.steps=50000"),
}
# These read what the case in their second word stored
READING = ["again seeds", "status seeds", "prune seeds", "compare seeds", "compare sweep"]
READING += ["play networks", "export networks"]


def arguments(case: str, size: int, home: Path) -> list[str]:
    if case in TYPED:
        return f"{TYPED[case][0]} {TYPED[case][size]}".split()
    command, source = case.split()
    results = home / source / "results"
    if not results.exists():
        seconds(source, size, home)
    if command == "again":
        return [*arguments(source, size, home), f"results_dir={results}"]
    return [command, str(next(results.glob("runs/*")) if source == "networks" else results)]


def seconds(case: str, size: int, home: Path) -> tuple[float, float]:
    """On the clock, and of the processor. A command that had to compile is given again."""
    command = [sys.executable, "-m", "metarl", *arguments(case, size, home)]
    variables = process_variables() | {"PYTHONPATH": str(ROOT)}
    for _ in range(2):
        rmtree(folder := home / case, ignore_errors=True)
        folder.mkdir(parents=True)
        start = os.times()
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        _, _, user, system, clock = (
            now - then for now, then in zip(os.times(), start, strict=True)
        )
        if done.returncode:
            raise SystemExit(f"{case} failed:\n{done.stderr}")
        if "Compiling" not in done.stderr:
            break
    return clock, user + system


def keep_wandb_local(home: str) -> None:
    """Only `dashboard` uses it, and that meets the tests' stand-in for its server."""
    server = runpy.run_path(str(ROOT / "tests" / "wandb_server.py"))["WandbServer"]()
    os.environ.update(WANDB_MODE="disabled", WANDB_BASE_URL=server.url, WANDB_API_KEY="a" * 40)
    os.environ.update(WANDB_ERROR_REPORTING="false", WANDB_CONFIG_DIR=home, NETRC=f"{home}/netrc")


def main() -> None:
    cases = sys.argv[1:] or [*TYPED, *READING]
    if unknown := set(cases) - {*TYPED, *READING}:
        raise SystemExit(f"{min(unknown)} is not one of: {', '.join([*TYPED, *READING])}")
    header = ["Case", "Arguments", "Small", "Large", "Small, s", "Large, s"]
    print(report.markdown_table(header, []), end="")
    rows, numbers = [], []
    with tempfile.TemporaryDirectory() as home, pinned(1):
        keep_wandb_local(home)
        for case in cases:
            times = [seconds(case, size, Path(home, str(size))) for size in (1, 2)]
            given = [f"`{each}`" if each else "" for each in TYPED.get(case, ("",) * 3)]
            rows.append([case, *given, *(f"{clock:.1f} ({cpu:.1f})" for clock, cpu in times)])
            numbers.append([case, *times[0], *times[1]])
            print(f"| {' | '.join(rows[-1])} |", flush=True)
    columns = ["case", "small_seconds", "small_cpu_seconds", "large_seconds", "large_cpu_seconds"]
    report.write_table("commands", header, rows, pd.DataFrame(numbers, columns=columns).round(2))


if __name__ == "__main__":
    main()
