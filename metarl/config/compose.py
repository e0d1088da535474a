"""Composing the config outside the Hydra app, and putting Hydra's errors in one line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from metarl.config.keys import unknown_key
from metarl.config.overrides import override_key, rewrite
from metarl.config.shipped import CONF
from metarl.errors import UserError

Config = dict[str, Any]
GROUPS = ("algo", "env", "meta")
_HYDRAS_LOAD = FileConfigSource.load_config


def compose(overrides: Sequence[str], config_dir: str | Path | None = None) -> Config:
    """The config that `metarl OVERRIDES` would run. It leaves a running Hydra app undisturbed."""
    with explained_errors(overrides, config_dir):
        loader = config_loader(config_dir)
        composed = loader.load_configuration("config", rewrite(overrides), RunMode.RUN)
        return to_plain(composed)


def config_loader(config_dir: str | Path | None) -> ConfigLoaderImpl:
    setbase("1.3")
    setup_globals()
    search_path = create_config_search_path(str(CONF))
    if config_dir is not None:
        if not Path(config_dir).is_dir():
            raise UserError(f"the config folder {config_dir} does not exist")
        folder = f"file://{Path(config_dir).resolve()}"
        search_path.prepend("command-line", folder, SearchPathQuery(provider="schema"))
    return ConfigLoaderImpl(search_path)


def to_plain(config: DictConfig) -> Config:
    job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    OmegaConf.copy_cache(config, job)  # so that ${now:...} is the same for all jobs of a sweep
    with explained_errors([], None):
        return OmegaConf.to_container(job, resolve=True, throw_on_missing=True)  # type: ignore[return-value]


@contextmanager
def explained_errors(overrides: Sequence[str], config_dir: str | Path | None) -> Iterator[None]:
    Plugins.instance()  # its scan defines the sources' classes anew
    files = SourcesRegistry.instance().resolve("file")
    try:
        with replaced(files, "load_config", _load_file):
            yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise UserError(_explain(error, overrides, config_dir)) from None


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """For the few things that Hydra and its plugins offer no way to change."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _load_file(source: FileConfigSource, config_path: str) -> ConfigResult:
    path = Path(source.path, source._normalize_file_name(config_path))
    try:
        loaded, text = _HYDRAS_LOAD(source, config_path), path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"the config file {path} is not UTF-8; save it as UTF-8") from None
    if not (loaded.config or "{}" in text or path.is_relative_to(CONF)):
        raise UserError(f"the config file {path} is empty")
    # Hydra silently ignores `# @package` after a BOM, a comment or `---`.
    found = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
    loaded.header["package"] = found[1] if found else None
    return loaded


def _explain(error: Exception, overrides: Sequence[str], config_dir: str | Path | None) -> str:
    text = str(error)
    if isinstance(error, MissingConfigException):
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if group and (options := config_loader(config_dir).get_group_options(group)):
            guess = "".join(f"did you mean {m}? " for m in get_close_matches(name, options, 1))
            return f"{group}={name} is unknown; {guess}the options are {', '.join(options)}"
    if match := re.match(r"Could not override '([\w.]+)'\.\nTo append", text):
        choices = [
            choice if choice.endswith("]") else choice.split(",")[0]
            for choice in overrides
            if override_key(choice) in GROUPS
        ]
        return str(unknown_key(match[1], compose(choices, config_dir)))
    if match := re.match("Ambiguous value for argument '(.*)'", text):
        return f"{match[1]} lists several values: add -m to sweep them, or write a list as [a,b]"
    if isinstance(error, YAMLError):
        return "invalid YAML: " + " ".join(text.split())
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if error.__cause__ is not None and type(error.__cause__).__module__.startswith("omegaconf"):
        return f"{lines[0]}: {str(error.__cause__).splitlines()[0]}"
    return lines[0] if lines else type(error).__name__
