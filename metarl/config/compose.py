"""Composing the config outside the Hydra app, and putting Hydra's errors in one line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from metarl.config.keys import unknown_key
from metarl.config.loader import GROUPS, Loader, without_hydra
from metarl.config.overrides import override_key, rewrite
from metarl.config.shipped import CONF
from metarl.errors import UserError

Config = dict[str, Any]


def compose(
    overrides: Sequence[str], config_dir: str | Path | None = None, loader: Loader | None = None
) -> Config:
    """The config that `metarl OVERRIDES` would run. It leaves a running Hydra app undisturbed.

    To compose many, give them all one `config_loader(config_dir)`.
    """
    with explained_errors(overrides, config_dir):
        return to_plain((loader or config_loader(config_dir)).job(rewrite(overrides)))


def config_loader(config_dir: str | Path | None) -> Loader:
    setbase("1.3")
    setup_globals()
    search_path = create_config_search_path(str(CONF))
    if config_dir is not None:
        if not Path(config_dir).is_dir():
            raise UserError(f"the config folder {config_dir} does not exist")
        folder = f"file://{Path(config_dir).resolve()}"
        search_path.prepend("command-line", folder, SearchPathQuery(provider="schema"))
    return Loader(search_path)


def to_plain(config: DictConfig) -> Config:
    with explained_errors([], None):
        return OmegaConf.to_container(without_hydra(config), resolve=True, throw_on_missing=True)  # type: ignore[return-value]


@contextmanager
def explained_errors(overrides: Sequence[str], config_dir: str | Path | None) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise UserError(_explain(error, overrides, config_dir)) from None


def _explain(error: Exception, overrides: Sequence[str], config_dir: str | Path | None) -> str:
    text = str(error)
    if isinstance(error, MissingConfigException):
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if group and (options := config_loader(config_dir).get_group_options(group)):
            guess = "".join(f"did you mean {m}? " for m in get_close_matches(name, options, 1))
            own = "" if config_dir else "; your own need --config-dir"
            return f"{group}={name} is unknown; {guess}the options are {', '.join(options)}{own}"
    if match := re.match(r"Could not override '([\w.]+)'\.\nTo append", text):
        choices = [
            choice if choice.endswith("]") else choice.split(",")[0]
            for choice in overrides
            if override_key(choice) in (*GROUPS, "env.id")
        ]
        return str(unknown_key(match[1], compose(choices, config_dir)))
    if match := re.match("Ambiguous value for argument '(.*)'", text):
        return f"{match[1]} lists several values: add -m to sweep them, or write a list as [a,b]"
    if isinstance(error, YAMLError):
        return "invalid YAML: " + " ".join(text.split())
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if error.__cause__ is not None and type(error.__cause__).__module__.startswith("omegaconf"):
        return f"{lines[0]}: {str(error.__cause__).splitlines()[0]}"
    if lines and lines[0].endswith(":"):  # the cause and its key follow
        return " ".join(lines[:3])
    return lines[0] if lines else type(error).__name__
