"""Finding the run that holds a plan's results, or making its folder."""

import json
import platform
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from metarl.config.keys import flatten
from metarl.config.plan import Plan
from metarl.config.shipped import CONF
from metarl.store.run import CONFIG, FORMAT_VERSION, PROVENANCE, Run
from metarl.store.writing import write_run


def runs_with_settings(plan: Plan) -> list[Run]:
    """The stored runs with the plan's settings, whatever code made them."""
    folder = Path(plan.options.results_dir).expanduser() / "runs"
    return [Run(path) for path in sorted(folder.glob(f"[!.]*-{plan.settings_id}-????????"))]


def open_run(plan: Plan) -> Run:
    """The plan's run, made if it is new. Its folder is `<name>-<settings id>-<code id>`."""
    for run in runs_with_settings(plan):
        if run.path.name.endswith(plan.code_id):
            return _write(plan, run.path) if run.damage else run
    name = f"{plan.name}-{plan.settings_id}-{plan.code_id}"
    return _write(plan, Path(plan.options.results_dir).expanduser() / "runs" / name)


def _write(plan: Plan, path: Path) -> Run:
    config = yaml.dump(plan.config, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    files = {CONFIG: config, PROVENANCE: json.dumps(_provenance(plan), indent=1)}
    for key, value in flatten(plan.settings).items():
        if isinstance(value, str) and "\n" in value:  # the text of an input file
            files[f"{key}.txt"] = value
    return write_run(path, files)


def _provenance(plan: Plan) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "name": plan.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "overrides": plan.overrides,
        "metarl": version("metarl"),
        "git_commit": _git_commit(),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "settings_id": plan.settings_id,
        "code_id": plan.code_id,
        **plan.code,
    }


@cache
def _git_commit() -> str | None:
    """Of metarl's own checkout, if it runs from one."""
    if not (CONF.parent / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.check_output(command, cwd=CONF, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


class _Dumper(yaml.SafeDumper):
    """Shows a drawing as a drawing, and a list on one line."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def represent_sequence(
        self, tag: str, sequence: Any, flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, flow_style=True)
