"""How far each run in a results folder has come, and what is damaged. It loads no checkpoint."""

from pathlib import Path
from typing import NamedTuple

from metarl.store.checksums import Damage, Damaged
from metarl.store.run import Run
from metarl.store.stage import checkpoints_of
from metarl.store.sweeps import is_sweep, read_summary
from metarl.store.unfinished import Failure, Unfinished


class Status(NamedTuple):
    run: Run
    finished: list[int]
    diverged: list[int]  # among the finished
    running: list[int]
    failures: list[Failure]
    stopped: list[int]  # asked for, but neither finished, running nor failed
    saved: float  # how much of the unfinished seeds' work is in checkpoints
    damage: list[Damage]

    @property
    def state(self) -> str:
        if self.running:
            return "running"
        if self.damage:
            return "damaged"
        if self.failures:
            return "failed"
        return "partial" if self.stopped or not self.finished else "finished"


def status_of(run: Run) -> Status:
    if damage := run.damage:
        return Status(run, [], [], [], [], [], 0.0, damage)
    store = Unfinished(run)
    requested, checkpoints, failures = store.requested(), checkpoints_of(run), store.failures()
    stored = run.stored()  # read last, since the notes go once their seeds are there
    damaged = {seed: found for seed in stored if (found := run.seed_damage(seed))}
    finished = [seed for seed in stored if seed not in damaged]
    noted = [each.seeds for each in store.checkpoints()] + [each.seeds for each in failures]
    left = requested.union(damaged, *noted) - set(finished)
    running = store.running(sorted(left))
    idle = left - set(running)
    failures = [each._replace(seeds=sorted(idle.intersection(each.seeds))) for each in failures]
    stopped = sorted(idle.difference(*(each.seeds for each in failures)))
    saved = sum(each.fraction * len(left.intersection(each.seeds)) for each in checkpoints)
    failures = [each for each in failures if each.seeds]
    diverged, damage = run.diverged(finished), [*damaged.values(), *store.damage()]
    saved /= len(left) or 1
    return Status(run, finished, diverged, running, failures, stopped, saved, damage)


def sweep_faults(results_dir: Path) -> list[tuple[str, str]]:
    """The state and cause of each damaged summary, and of each job that has no run."""
    faults = []
    for folder in filter(is_sweep, sorted(results_dir.glob("sweeps/*/"))):
        try:
            rows = [row for row in read_summary(folder) if row.get("error") and not row["run"]]
        except Damaged as error:
            faults.append(("damaged", f"{error}; the sweep's command makes a new one"))
        else:
            causes = (f"job #{row.get('job')} of {folder.name}: {row['error']}" for row in rows)
            faults += [("refused", cause) for cause in dict.fromkeys(causes)]
    return faults
