"""Format 1 has no checksums. These are the signs of damage that its files give all the same."""

import csv
import math
import zipfile
from pathlib import Path
from typing import Any

from metarl.store.checksums import Damage, Damaged

PROVENANCE_KEYS = {"name", "overrides", "settings_id", "code_id", "modules", "libraries"}


def config_is_whole(config: Any) -> bool:
    sections = ("algo", "env", "meta", "trainer")
    whole = isinstance(config, dict) and all(isinstance(config.get(key), dict) for key in sections)
    return whole and isinstance(config["trainer"].get("eager"), bool)  # its last line


def check_weights(path: Path) -> None:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        raise Damaged(Damage(path, "it is cut or missing"))


def check_episodes(path: Path, data: bytes, config: dict[str, Any], diverged: bool) -> None:
    header, _, rows = data.replace(b'"', b"").partition(b"\n")
    if not rows.endswith(b"\n") or b"\0" in rows:
        raise Damaged(Damage(path, "it is cut or altered" if data else "it is empty"))
    cells = rows.count(b",") >= header.count(b",") * rows.count(b"\n")
    if not (cells and b",env_steps," in header and (diverged or _has_all_rows(data, config))):
        raise Damaged(Damage(path, "it has fewer rows or cells than its config implies"))


def _has_all_rows(data: bytes, config: dict[str, Any]) -> bool:
    trainer, grid = config["trainer"], config["env"]["test_tasks"].values()
    tasks = math.prod(len(values) if isinstance(values, list) else 1 for values in grid)
    learners = len(config["meta"]["checkpoints"] or [0]) * tasks
    rows = data.replace(b'"learn"', b"learn").replace(b'"evaluate"', b"evaluate")
    if rows.count(b",evaluate,") < learners * trainer["trials"]:
        return False
    if trainer["steps"] is None:
        played = rows.count(b",learn,") - rows.count(b",learn,0,")
        return played >= learners * trainer["episodes"]
    table = csv.DictReader(data.decode(errors="replace").splitlines())
    ends = [row for row in table if row["env_steps"] == str(trainer["steps"])]
    return sum(row.get("phase") == "learn" for row in ends) >= learners
