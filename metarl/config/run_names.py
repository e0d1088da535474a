"""Short names for keys and runs."""

import re
from collections.abc import Sequence

LONGEST = 100
_SAYING_WHEN = ("train_tasks", "test_tasks", "nominal_task", "changed_task", "test_algo")


def short_key(key: str) -> str:
    """Its last part, with the one before where that says which tasks it is for."""
    parts = key.split(".")
    return ".".join(parts[-2:]) if set(parts[-2:-1]) & set(_SAYING_WHEN) else parts[-1]


def folder_name(words: Sequence[str]) -> str:
    """As many whole words as fit, and `etc` for any others."""
    safe = [re.sub(r"[^A-Za-z0-9_.=+-]+", "_", word) for word in words]
    if len(name := "-".join(safe)) <= LONGEST:
        return name
    kept: list[str] = []
    for word in safe:
        if len("-".join([*kept, word, "etc"])) <= LONGEST:
            kept.append(word)
    return "-".join([*kept, "etc"])
