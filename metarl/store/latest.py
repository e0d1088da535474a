"""Of runs with the same settings, the one that a command last trained or reused.

It need not be the newest, since undoing an edit brings an older run back.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from metarl.store.atomic import whole_file
from metarl.store.run import Run


def mark_latest(run: Run) -> None:
    """Nothing is written for the only run with its settings."""
    alike = run.path.parent.glob(f"[!.]*-{run.provenance['settings_id']}-*")
    if any(path != run.path for path in alike) and not is_marked(run):
        with whole_file(_mark(run)) as draft:
            draft.write_text(run.path.name, encoding="utf-8")


def is_marked(run: Run) -> bool:
    with suppress(OSError):
        return _mark(run).read_bytes() == run.path.name.encode()
    return False


def replaced_among(runs: Iterable[Run]) -> list[Run]:
    """All but the latest for each set of settings. With none marked, that is the newest."""
    alike = defaultdict(list)
    for run in sorted(runs, key=lambda run: (is_marked(run), run.provenance["created"], run.path)):
        alike[run.provenance["settings_id"]].append(run)
    return [run for group in alike.values() for run in group[:-1]]


def _mark(run: Run) -> Path:
    return run.path.parent.parent / "latest" / Path(run.provenance["settings_id"]).name
