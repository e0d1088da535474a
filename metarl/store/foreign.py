"""A run's folder may be a stranger's. These checks come before its config is acted on."""

import re
from collections.abc import Collection, Iterator, Mapping
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

from metarl.errors import UserError
from metarl.store.checksums import read
from metarl.store.run import CONFIG, Run


def refuse_stored_code(run: Run, config_dir: Path | None) -> None:
    """The config may name installed code and the user's own, but none that came with the run."""
    home = run.path.resolve()
    results = home.parents[1] if home.parent.name == "runs" else home
    chosen = config_dir and config_dir.resolve()
    for name in filter(None, map(_module_name, strings_in(run.config))):
        if "__main__" in name:
            raise UserError(f"{run.path / CONFIG} names the program {name}, which is not run")
        for folder in filter(None, dict.fromkeys((chosen, Path.cwd()))):
            if chosen and folder == chosen and chosen.is_relative_to(results):
                continue  # the user vouches for it
            for file in _module_files(name, folder):
                if file.resolve().is_relative_to(results):
                    raise UserError(
                        f"{run.path / CONFIG} names {file}, which is in the results folder, so it "
                        "is not run; if you trust it, give its folder as --config-dir"
                    )


def refuse_hydra_directives(run: Run, keys: Collection[str]) -> None:
    """Hydra would obey whatever the folder says: callbacks to run, logs to write, files to read."""
    found = [f"the key {key}" for key in run.config if key not in keys]
    found += [f"the interpolation {text}" for text in strings_in(run.config) if "${" in text]
    found += ["a @package line"] * (b"@package" in read(run.path, CONFIG))
    found += ["a hydra folder beside it"] * (run.path / "hydra").exists()
    if found:
        raise UserError(f"{run.path / CONFIG} has {found[0]}, which metarl never stores")


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(each)


def _module_name(text: str) -> str | None:
    """Of a text such as `package.module.Class` or `module:Env-v0`."""
    match = re.match(r"([^\s:/]+)[.:]", text)
    return match[1] if match and len(text) < 255 else None


def _module_files(name: str, folder: Path) -> Iterator[Path]:
    for part in filter(None, name.split(".")):
        folder /= part
        for suffix in all_suffixes():
            yield from filter(
                Path.is_file, (Path(f"{folder}{suffix}"), folder / f"__init__{suffix}")
            )
