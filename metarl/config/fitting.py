"""The learner that a Gymnasium env gets when the user names none."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gymnasium.spaces import Box

from metarl.envs.gym import GymEnv
from metarl.errors import UserError
from metarl.fingerprint.reads import watching
from metarl.ranges.validate import construct
from metarl.tabular.numbering import table_size


def fitting_algo(keys: Any, import_paths: Sequence[str | Path]) -> str:
    paths = [str(Path(path).resolve()) for path in import_paths]
    sys.path += [path for path in paths if path not in sys.path]
    with watching():  # the env's module may read its inputs only when it is first imported
        env, _ = construct(GymEnv, keys, "env")
    if isinstance(env.action_space, Box) and env.action_space.dtype.kind == "f":
        return "ddpg"
    try:
        table_size(env)
    except UserError:
        return "ppo"
    return "q_learning"
