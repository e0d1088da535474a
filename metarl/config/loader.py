"""Hydra's config loader as metarl needs it. The command, sweeps, studies and Python all use it."""

import pickle
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from metarl.config.overrides import override_key, seed_entries
from metarl.config.shipped import CONF
from metarl.errors import UserError

GROUPS = ("algo", "env", "meta")
MOST_KEPT = 16  # compositions, since a launcher sends the loader with each task
_DISTRIBUTION = re.compile(r"\+*env\.train_tasks\.\w+=")
_UNCHOSEN = ("ddpg", "metarl.algos.ddpg.DDPG", "metarl.envs.gym.GymEnv")
_WRITTEN_SEED = "_seed_"  # holds a file's `seed: 3` until the config is composed
_HYDRAS_LOAD = FileConfigSource.load_config

# As `test_draws: ${unless_listed:1000}`: a default that gives way to the user's own test tasks.
OmegaConf.register_new_resolver(
    "unless_listed",
    lambda draws, *, _parent_: None if _parent_.test_list or _parent_.test_tasks else draws,
)


class Loader(ConfigLoaderImpl):
    def __init__(self, config_search_path: ConfigSearchPath) -> None:
        Plugins.instance()  # it registers the kinds of source
        super().__init__(config_search_path)
        self._composed: dict[tuple[str | None, ...], tuple[str, DictConfig]] = {}
        self._chosen: dict[tuple[str | None, ...], list[str]] = {}
        self._kept: dict[tuple[str | None, ...], bytes] = {}

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        *args: Any,
        **kw: Any,
    ) -> DictConfig:
        if run_mode == RunMode.RUN:
            full = self._completed(config_name, overrides)
        else:  # a sweep's jobs check their own keys, which may depend on what is swept
            keys = tuple(f"{group}." for group in GROUPS)
            full = ["++" * each.startswith(keys) + each for each in _replacing(overrides)]
        config = self._load(config_name, full, run_mode, *args, **kw)
        config.hydra.overrides.task = [o for o in overrides if not _parse(o).is_hydra_override()]
        return config

    def job(self, overrides: Sequence[str]) -> DictConfig:
        """Without Hydra's own keys, and quickly: each choice of groups is composed only once."""
        return self._job("config", self._completed("config", overrides))

    def is_group(self, override: str) -> bool:
        return self.repository.group_exists(override_key(override).partition("@")[0])

    def _completed(self, name: str | None, overrides: Sequence[str]) -> list[str]:
        """With an algo that suits the env and the method, if the user has chosen none."""
        full = _replacing(overrides)
        folders = [each.path for each in self.get_sources() if each.provider == "command-line"]
        keys = set(map(override_key, full))
        may_change = folders or "meta" in keys or any("gym" in each for each in full)
        if not may_change or {"algo", "algo._target_"} & keys:
            return full
        own = [each for each in full if self._composes(each) or override_key(each)[:4] == "env."]
        if (key := (name, *own)) not in self._chosen:
            self._chosen[key] = self._choose_algo(name, own, [*folders, Path.cwd()])
        return [*self._chosen[key], *full]

    def _choose_algo(self, name: str | None, own: list[str], paths: list[Any]) -> list[str]:
        default, groups = self._groups(name, own)
        algo, env = (OmegaConf.select(groups, f"{key}._target_") for key in ("algo", "env"))
        methods = [*groups.meta.initialiser.values(), *groups.meta.controller.values()]
        ours = all(str(each).startswith("metarl.") for each in (algo, *methods))
        unchosen = (default, algo, env) == _UNCHOSEN
        if not (unchosen or (methods and ours)):
            return []
        from metarl.config import fitting  # too slow to import for --help

        def config_with(algo: str) -> Any:
            config = self._job(name, [f"algo={algo}"] * (algo != default) + own)
            return {key: OmegaConf.to_container(config[key], resolve=True) for key in GROUPS}

        chosen = default
        if unchosen and (keys := config_with(default)["env"])["id"] is not None:
            chosen = fitting.fitting_algo(keys, paths)
        if methods and ours:
            chosen = fitting.suiting_algo(config_with, chosen, paths)
        return [f"algo={chosen}"] * (chosen != default)

    def _job(self, name: str | None, overrides: Sequence[str]) -> DictConfig:
        self.validate_sweep_overrides_legal(list(map(_parse, overrides)), RunMode.RUN, True)
        config = deepcopy(self._groups(name, overrides)[1])
        values = [_parse(each) for each in overrides if not self._composes(each)]
        self._apply_overrides_to_config(values, config)
        return config

    def _groups(self, name: str | None, overrides: Sequence[str]) -> tuple[str, DictConfig]:
        """The chosen algo, and the config before any value is overridden."""
        groups = list(filter(self._composes, overrides))
        if (key := (name, *groups)) not in self._composed:
            config = self._load(name, groups, RunMode.RUN)
            self._composed[key] = config.hydra.runtime.choices.get("algo"), without_hydra(config)
        return self._composed[key]

    def _composes(self, override: str) -> bool:
        return _parse(override).is_hydra_override() or self.is_group(override)

    def _load(self, name: str | None, overrides: list[str], *args: Any, **kw: Any) -> DictConfig:
        try:
            with replaced(SourcesRegistry.instance().resolve("file"), "load_config", _load_file):
                config = super().load_configuration(name, overrides, *args, **kw)
        except ValueError as error:  # Hydra's, for a bad entry in a defaults list
            raise UserError(str(error)) from None
        with open_dict(config):
            for kind in ("initialiser", "controller"):  # a null drops what a file has inherited
                methods = OmegaConf.select(config, f"meta.{kind}") or {}
                for method in [each for each in methods if methods[each] is None]:
                    del methods[method]
            written = config.pop(_WRITTEN_SEED, None)
            if written is not None and "seed" not in map(override_key, overrides):
                names, numbers = seed_entries(str(OmegaConf.to_container(written)))
                config.seed = self._load("config", [f"seed=[{','.join(names)}]"], RunMode.RUN).seed
                config.seed.written = numbers
        return config

    def _load_configuration_impl(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        *args: Any,
        **kw: Any,
    ) -> DictConfig:
        """Composing outlasts a short job, so jobs that differ only in values share it."""
        compose, parsed = super()._load_configuration_impl, list(map(_parse, overrides))
        if run_mode != RunMode.RUN or any(each.is_sweep_override() for each in parsed):
            return compose(config_name, overrides, run_mode, *args, **kw)
        task = [each for each in parsed if not each.is_hydra_override()]
        values = list(filter(self._is_surely_a_value, task))
        others = [text for text, each in zip(overrides, parsed, strict=True) if each not in values]
        if (key := (config_name, *others)) not in self._kept:
            if len(self._kept) == MOST_KEPT:
                self._kept.clear()
            try:
                self._kept[key] = pickle.dumps(compose(config_name, others, run_mode, *args, **kw))
            except pickle.PicklingError:  # in a launched task, Hydra defines its plugins anew
                return compose(config_name, overrides, run_mode, *args, **kw)
        config = pickle.loads(self._kept[key])  # several times quicker than a deep copy
        self._apply_overrides_to_config(values, config)
        config.hydra.overrides.task = [each.input_line for each in task]
        job = config.hydra.job
        job.override_dirname = get_overrides_dirname(task, **job.config.override_dirname)
        return config

    def _is_surely_a_value(self, override: Override) -> bool:
        """A key with no dot may name a group that only `hydra.searchpath` finds."""
        key = override.key_or_group
        return isinstance(override.value(), dict) or ("." in key and not self.is_group(key))

    def _load_single_config(self, *args: Any, **kwargs: Any) -> ConfigResult:
        """A file's `seed:` means what `seed=` does, and would not merge with the group's lists."""
        loaded = super()._load_single_config(*args, **kwargs)
        if isinstance(loaded.config, DictConfig) and "seed" in loaded.config.keys():  # noqa: SIM118
            keys: Any = OmegaConf.to_container(loaded.config)
            if not isinstance(keys["seed"], dict | None):
                keys[_WRITTEN_SEED] = [keys.pop("seed")]  # in a list, it can be read unresolved
                return replace(loaded, config=OmegaConf.create(keys))
        return loaded


def without_hydra(config: DictConfig) -> DictConfig:
    job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    OmegaConf.copy_cache(config, job)  # so that ${now:...} is the same for all jobs of a sweep
    OmegaConf.set_struct(job, True)
    return job


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """For the few things that Hydra and its plugins offer no way to change."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _replacing(overrides: Sequence[str]) -> list[str]:
    """A distribution replaces the one before it, where Hydra would merge the two."""
    full = []
    for each in overrides:
        full += [f"++{override_key(each)}=null"] * bool(_DISTRIBUTION.match(each)) + [each]
    return full


@cache
def _parse(override: str) -> Override:
    return OverridesParser.create().parse_overrides([override])[0]


def _load_file(source: FileConfigSource, config_path: str) -> ConfigResult:
    path = Path(source.path, source._normalize_file_name(config_path))
    try:
        loaded, text = _HYDRAS_LOAD(source, config_path), path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"the config file {path} is not UTF-8; save it as UTF-8") from None
    if not (loaded.config or "{}" in text or path.is_relative_to(CONF)):
        raise UserError(f"the config file {path} is empty")
    # In a list, a distribution replaces the one before it, where Hydra would merge the two.
    for key in ("env.train_tasks", "train_tasks") if isinstance(loaded.config, DictConfig) else ():
        ranges = OmegaConf.select(loaded.config, key, throw_on_resolution_failure=False)
        for name, given in ranges.items_ex(resolve=False) if isinstance(ranges, DictConfig) else ():
            if isinstance(given, DictConfig):
                ranges[name] = [given]
    # Hydra silently ignores `# @package` after a BOM, a comment or `---`.
    found = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
    loaded.header["package"] = found[1] if found else None
    return loaded
