"""Finding the run that holds what training would give now, or making its folder.

The folder is `<name>-<settings id>-<code id>`. Another try under the same ids, after an input has
changed or with `retrain=true`, adds `-2`, `-3` and so on. Stages are numbered in the same way.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from metarl.config.plan import Plan
from metarl.errors import UserError
from metarl.execution.ledger import FIRST, LATER, Ledger, Note
from metarl.execution.probe import Probe, Request, probe_all
from metarl.execution.provenance import run_files
from metarl.fingerprint import changed_since
from metarl.fingerprint.reads import Entries, watching
from metarl.jit import recheck_kernels
from metarl.protocols.hooks import InitialiserHooks
from metarl.store.atomic import whole_folders
from metarl.store.latest import mark_latest
from metarl.store.run import Run
from metarl.store.unfinished import Unfinished
from metarl.store.writing import write_run


def open_runs(plans: Sequence[Plan]) -> list[Run]:
    """Each plan's run, made if it is new. Only plans with outside code are probed."""
    notes = [_note(plan) for plan in plans]
    outside = [index for index, plan in enumerate(plans) if plan.dependencies.outside]
    requests = [Request(plans[index], not _has_answer(plans[index])) for index in outside]
    probes = dict(zip(outside, probe_all(requests), strict=True))
    for probe in probes.values():
        if probe.fault:
            raise UserError(probe.fault)
    runs = [_open(plan, notes[index], probes.get(index)) for index, plan in enumerate(plans)]
    for run in runs:
        mark_latest(run)
    return runs


class Watched:
    """Records what outside code reads in training, before any result is stored."""

    def __init__(self, plan: Plan, run: Run) -> None:
        self._dependencies = plan.dependencies
        stage = run.provenance["meta_id"]
        self._folders = [run.path, *([run.path.parents[1] / "stages" / stage] if stage else [])]

    def begin_testing(self) -> None:
        """The run inherits its stage's reads. Later ones are recorded for the run alone."""
        for stage in self._folders[1:]:
            Ledger(self._folders[0]).inherit(Ledger(stage))
        del self._folders[1:]

    def add(self, entries: Entries) -> None:
        note = Note(str(self._dependencies.home), self._dependencies.beyond_imports(entries))
        for folder in self._folders:
            Ledger(folder).add(note)


@contextmanager
def watched(plan: Plan, run: Run) -> Iterator[Watched]:
    """All training happens in here."""
    if not run.provenance["code_id"].startswith(plan.code_id):
        raise UserError(
            "a worker has other code or libraries than the command started with; run it again"
        )
    recheck_kernels()
    watch = Watched(plan, run)
    if plan.dependencies.outside:
        watch.add(plan.dependencies.reads())
    with watching(watch.add if plan.dependencies.outside else None):
        yield watch


def _note(plan: Plan) -> Note:
    dependencies, entries = plan.dependencies, {}
    if dependencies.outside:
        entries = dependencies.values() | dependencies.named(plan.settings) | dependencies.reads()
    return Note(str(dependencies.home), entries)


def _has_answer(plan: Plan) -> bool:
    tries = _run_tries(plan).values()
    return not plan.options.retrain and any(Run(path).stored() for path in tries)


def _open(plan: Plan, note: Note, probe: Probe | None) -> Run:
    inputs = InitialiserHooks(plan.experiment.initialiser).inputs(plan.seeds)
    starts = {f"start {seed}": value for seed, value in inputs.items()}
    now = stage_now = Note(note.home, note.entries | starts)
    if probe:
        now = Note(note.home, now.entries | probe.reads | {"probe": probe.whole})
        stage_now = Note(note.home, now.entries | {"probe": probe.meta_training})
    first = {FIRST: now.text} if now.entries else {}

    while True:
        tries, changes = _run_tries(plan), {}
        for number, path in tries.items():
            run = Run(path)
            changes[path] = Ledger(path).changes(now) or _stage_changes(plan, run, stage_now)
            if changes[path]:
                continue
            if plan.options.retrain and not _is_being_retrained(plan, run):
                break
            if run.damage:
                files = run_files(plan, _numbered(plan.code_id, number), _stage(plan, stage_now))
                run = write_run(path, files | first)
            return _with_new_inputs(plan, run, Note(note.home, starts))
        code_id = _numbered(plan.code_id, max(tries, default=0) + 1)
        path = _results(plan) / "runs" / f"{plan.name}-{plan.settings_id}-{code_id}"
        run = write_run(path, run_files(plan, code_id, _stage(plan, stage_now)) | first)
        if not first or (path / FIRST).read_text(encoding="utf-8") == now.text:
            _tell_why(plan, run, changes)  # or else a command with other inputs took the name
            return _with_new_inputs(plan, run, Note(note.home, {}))


def _is_being_retrained(plan: Plan, run: Run) -> bool:
    """Whether an earlier `retrain=true` made this run, and has not finished with these seeds."""
    store = Unfinished(run)
    left = store.among(plan.seeds)
    unfinished = len(left) == len(plan.seeds) or not store.requested().isdisjoint(left)
    return not run.damage and run.provenance["retrain"] and unfinished


def _with_new_inputs(plan: Plan, run: Run, starts: Note) -> Run:
    """If the plan adds seeds, record their starting weights and what their stage read."""
    if Unfinished(run).among(plan.seeds):
        Ledger(run.path).add(starts)
        if stage := run.provenance["meta_id"]:
            Ledger(run.path).inherit(Ledger(_results(plan) / "stages" / stage))
    return run


def _stage_changes(plan: Plan, run: Run, now: Note) -> list[str]:
    """Another run may have added to the stage, and read more, since this one last used it."""
    if not plan.meta_id or run.damage or not Unfinished(run).among(plan.seeds):
        return []
    folder = _results(plan) / "stages" / run.provenance["meta_id"]
    _make_stage(folder, now)
    return Ledger(folder).changes(now)


def _stage(plan: Plan, now: Note) -> str | None:
    while plan.meta_id:
        tries = _tries(_results(plan) / "stages", "", plan.meta_id)
        for folder in tries.values():
            if not Ledger(folder).changes(now):
                begun = any(each.name not in (FIRST, LATER) for each in folder.iterdir())
                if not (plan.options.retrain and begun):
                    return folder.name
                break
        name = _numbered(plan.meta_id, max(tries, default=0) + 1)
        if _make_stage(_results(plan) / "stages" / name, now):
            return name
    return None


def _make_stage(folder: Path, now: Note) -> bool:
    """Whether it is there for these inputs, and not those of a command that came first."""

    def fill(draft: Path) -> None:
        (draft / FIRST).write_bytes(now.text.encode())

    if not now.entries:
        folder.mkdir(parents=True, exist_ok=True)
        return True
    if not folder.exists():
        whole_folders({folder: fill}, folder.parent)
    return (folder / FIRST).exists() and (folder / FIRST).read_bytes() == now.text.encode()


def _tell_why(plan: Plan, run: Run, changes: dict[Path, list[str]]) -> None:
    others = [*changes, *sorted(run.path.parent.glob(f"[!.]*-{plan.settings_id}-????????*"))]
    for old in map(Run, others):
        if old != run and not set(old.stored()).isdisjoint(plan.seeds):
            changed = changes.get(old.path) or [
                name
                for kind, current in ({} if old.damage else plan.code).items()
                for name in current
                if current[name] != old.provenance[kind].get(name)
            ]
            if old.path not in changes and not old.damage:  # format 1 has digests of another kind
                same = set(old.provenance["modules"]) - set(changed_since(old.provenance))
                changed = [n for n in changed if not (n in same and n.startswith("metarl."))]
            what = ", ".join(changed[:3]) + " and more" * (len(changed) > 3) or "the code"
            why = "as asked" if plan.options.retrain else f"since {what} changed"
            kept = f"The old results stay in {old.path}"
            print(f"{plan.name}: training again, {why}. {kept}", file=sys.stderr)
            return


def _results(plan: Plan) -> Path:
    return Path(plan.options.results_dir).expanduser()


def _run_tries(plan: Plan) -> dict[int, Path]:
    return _tries(_results(plan) / "runs", "[!.]*-", f"{plan.settings_id}-{plan.code_id}")


def _tries(parent: Path, start: str, ids: str) -> dict[int, Path]:
    """By their numbers, the newest first."""
    paths = sorted(parent.glob(f"{start}{ids}*/"), reverse=True)
    matches = ((re.search(rf"{ids}(?:-(\d+))?$", path.name), path) for path in paths)
    found = {int(match[1] or 1): path for match, path in matches if match}
    return dict(sorted(found.items(), reverse=True))


def _numbered(ids: str, number: int) -> str:
    return ids if number == 1 else f"{ids}-{number}"
