"""Finding the studies in `experiments/` and in the user's own, and those that a user names."""

import importlib
import pkgutil
import sys
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from metarl.config.compose import config_loader
from metarl.config.shipped import EXPERIMENTS
from metarl.errors import UserError
from metarl.fingerprint import digest
from metarl.studies.results import RunKey
from metarl.studies.study import Figure, Study, Table

PACKAGE = "metarl.experiments"


class Selection(NamedTuple):
    name: str
    study: Study
    outputs: list[Figure | Table]

    @property
    def keys(self) -> list[RunKey]:
        """Of the study's runs that the outputs can use."""
        if any(output.runs is None for output in self.outputs):
            return list(self.study.runs)
        return list(dict.fromkeys(key for output in self.outputs for key in output.runs or ()))


def study_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules([str(EXPERIMENTS)]) if module.ispkg]


def load(name: str, folder: Path = EXPERIMENTS) -> Study:
    """By path and under a name of ours, so that no other `experiments` can shadow it."""
    package = PACKAGE if folder == EXPERIMENTS else f"experiments_{digest(str(folder))[:8]}"
    if package not in sys.modules:
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(folder)]
    study = getattr(importlib.import_module(f"{package}.{name}"), "STUDY", None)
    if not isinstance(study, Study):
        raise UserError(f"{folder / name / '__init__.py'} must set STUDY to a metarl.studies.Study")
    return study


def catalogue(config_dir: str | None = None) -> dict[str, Study]:
    """Every study, the papers first. Those in `config_dir`'s `experiments/` come last."""
    shipped = {name: load(name) for name in study_names()}
    studies = dict(sorted(shipped.items(), key=lambda item: not item[1].paper))
    for path in _own_studies(config_dir) if config_dir else ():
        study = load(path.name, path.parent)
        names = {path.name, *(output.name for output in study.outputs)}
        for name in sorted(names.intersection(_names(studies))):
            raise UserError(f"{path}: another study has the name {name}; choose a new one")
        studies[path.name] = study
    return studies


def _own_studies(config_dir: str) -> list[Path]:
    """A package there that never mentions STUDY is something else, and is not imported."""
    config_loader(config_dir)  # refuses a folder that does not exist
    root = Path(config_dir).resolve()
    sys.path += [str(root)] * (str(root) not in sys.path)
    files = sorted(root.glob("experiments/*/__init__.py"))
    return [f.parent for f in files if f.parents[1] != EXPERIMENTS and b"STUDY" in f.read_bytes()]


def _names(studies: Mapping[str, Study]) -> list[str]:
    return [*studies, *(output.name for study in studies.values() for output in study.outputs)]


def select(names: Sequence[str], config_dir: str | None = None) -> list[Selection]:
    """What the names stand for: whole studies, or single outputs. No name means the papers."""
    studies = catalogue(config_dir)
    known = _names(studies)
    for name in names:
        if name not in known:
            guess = "".join(f"did you mean {m}? " for m in get_close_matches(name, known, 1))
            raise UserError(f"nothing to reproduce is named {name}; {guess}--list shows the names")
    wanted = set(names or (name for name, study in studies.items() if study.paper))
    selections = [
        Selection(name, study, [out for out in study.outputs if wanted & {name, out.name}])
        for name, study in studies.items()
    ]
    return [selection for selection in selections if selection.outputs]
