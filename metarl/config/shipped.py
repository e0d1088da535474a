"""Where `conf/` and `experiments/` are: inside the package in a wheel, beside it in a checkout."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF, EXPERIMENTS = _ROOT / "conf", _ROOT / "experiments"


@cache
def shipped_envs() -> list[dict[str, Any]]:
    """The `env` section of each file in `conf/env/`."""
    texts = (path.read_text(encoding="utf-8") for path in sorted(CONF.glob("env/*.yaml")))
    return [yaml.load(text, yaml.CSafeLoader)["env"] for text in texts]
