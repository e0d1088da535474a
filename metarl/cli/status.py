"""`metarl status [DIR]`: which runs are finished, partial, failed or damaged, and why."""

from argparse import ArgumentParser
from collections import Counter
from itertools import groupby
from pathlib import Path

from metarl.fingerprint import changed_since
from metarl.store.checksums import DAMAGE_SHOWN
from metarl.store.run import all_runs
from metarl.store.status import Status, status_of, sweep_faults

STATES = ("finished", "running", "partial", "failed", "damaged")  # what needs attention comes last
SPANS_SHOWN = 6


def main(arguments: list[str]) -> None:
    parser = ArgumentParser("metarl status", description="Show how far each run has come.")
    parser.add_argument("dir", nargs="?", default="results", help="a results folder, or one run")
    folder = Path(parser.parse_args(arguments).dir).expanduser()
    statuses = sorted(map(status_of, all_runs(folder)), key=lambda each: STATES.index(each.state))
    for status in statuses:
        print(_describe(status))
    for state, cause in sweep_faults(folder):
        print(f"{state:<9} {cause}")
    counts = Counter(status.state for status in statuses)
    tally = ", ".join(f"{count:,} {state}" for state, count in counts.items()) or "none"
    seeds = f"Seeds: {sum(len(status.finished) for status in statuses):,} finished"
    if diverged := sum(len(status.diverged) for status in statuses):
        seeds += f", of which {diverged:,} diverged"
    print(f"Runs in {folder}: {tally}. {seeds}.")
    if counts["partial"] or counts["failed"] or counts["damaged"]:
        print("To carry a run on or mend it, give the command that started it again.")


def _describe(status: Status) -> str:
    groups = {
        "finished": status.finished,
        "diverged": status.diverged,
        "running": status.running,
        "to do": status.stopped,
    }
    facts = [f"{name}: {_seeds(seeds)}" for name, seeds in groups.items() if seeds]
    if status.saved:
        facts.append(f"{status.saved:.0%} of the rest is in checkpoints")
    if not (status.damage and status.run.damage) and (
        changed := changed_since(status.run.provenance)
    ):
        facts.append(f"made by other code ({changed[0]} differs), so not reused")
    lines = [f"{status.state:<9} {status.run.path.name}  {'; '.join(facts)}".rstrip()]
    by_cause: dict[str, list[int]] = {}
    for failure in status.failures:
        by_cause.setdefault(failure.cause, []).extend(failure.seeds)
    lines += [f"{'':<9} {_seeds(sorted(seeds))}: {cause}" for cause, seeds in by_cause.items()]
    if status.failures:
        lines.append(f"{'':<9} details: {status.failures[0].path}")
    lines += [f"{'':<9} {each}" for each in status.damage[:DAMAGE_SHOWN]]
    if more := len(status.damage[DAMAGE_SHOWN:]):
        lines.append(f"{'':<9} and {more:,} more")
    return "\n".join(lines)


def _seeds(seeds: list[int]) -> str:
    """Such as `seeds 0-7,12`."""
    runs = groupby(enumerate(seeds), key=lambda pair: pair[1] - pair[0])
    spans = [[seed for _, seed in run] for _, run in runs]
    if len(spans) > SPANS_SHOWN:
        return f"{len(seeds):,} seeds"
    texts = (f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
    return f"seed{'s' * (len(seeds) > 1)} {','.join(texts)}"
