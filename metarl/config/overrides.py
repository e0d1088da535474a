"""Rewrites of what users type, for the few cases where Hydra would misread it."""

import re
from collections.abc import Iterable

_OPEN_KEY = re.compile(
    r"(env\.(nominal_task|train_tasks|test_tasks|changed_task|arguments)|trainer\.test_algo)\.[^=]+="
)
_SEED_ENTRY = re.compile(r"range\([^)]*\)|\$\{[^}]*\}|[^\s,\[\]'\"]+")
_PATH_KEYS = ("results_dir", "env.layout", "meta.run")


def override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def rewrite(arguments: Iterable[str]) -> list[str]:
    rewritten: list[str] = []
    seeds: list[str] = []
    for argument in arguments:
        key, _, value = argument.partition("=")
        if key.lstrip("+") == "seed":
            rewritten = [each for each in rewritten if each not in seeds]  # the later one counts
            rewritten += (seeds := _seed_overrides(value))
        elif _OPEN_KEY.match(argument):
            rewritten.append("++" + argument)  # the env or algo decides which of these exist
        elif key in _PATH_KEYS and not re.match(r"['\"]|choice\(|null$|$", value):
            choices = value.split(",") if key != "results_dir" else [value]
            rewritten.append(f"{key}={','.join(map(_quoted, choices))}")
        else:
            rewritten.append(argument)
    return rewritten


def seed_entries(value: str) -> tuple[list[str], list[str]]:
    """The names of the `seed` group's options in a list of seeds, and the rest of it."""
    entries = _SEED_ENTRY.findall(value)
    names = [entry for entry in entries if entry.isidentifier()]
    return names, [entry for entry in entries if entry not in names]


def _seed_overrides(value: str) -> list[str]:
    """Names choose from the `seed` group and the rest go to `seeds`, so neither makes a sweep."""
    names, numbers = seed_entries(value)
    if len(names) == 1 and not numbers:
        return [f"seed={names[0]}"]
    return [f"seed=[{','.join(names)}]", f"seeds=[{','.join(map(_quoted, numbers))}]"]


def _quoted(text: str) -> str:
    """Hydra's grammar allows few characters outside quotes, and paths hold all sorts."""
    return "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + ("\\'" if m[2] else ""), text) + "'"
