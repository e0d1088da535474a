"""The files that say what a run is."""

import json
import platform
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

import yaml

from metarl.config.keys import flatten
from metarl.config.plan import Plan
from metarl.config.shipped import CONF
from metarl.store.run import CONFIG, FORMAT_VERSION, PROVENANCE


def run_files(plan: Plan, code_id: str, meta_id: str | None) -> dict[str, str]:
    config = plan.config | {"retrain": False}
    files = {
        CONFIG: yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True),
        PROVENANCE: json.dumps(_provenance(plan, code_id, meta_id), indent=1),
    }
    for key, value in flatten(plan.settings).items():
        if isinstance(value, str) and "\n" in value:  # the text of an input file
            files[f"{key}.txt"] = value
    return files


def _provenance(plan: Plan, code_id: str, meta_id: str | None) -> dict[str, Any]:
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
        "code_id": code_id,
        "meta_id": meta_id,
        "retrain": plan.options.retrain,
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
