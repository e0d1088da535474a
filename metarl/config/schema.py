"""The types of the keys that belong to no learner, env or method. Their values are in `conf/`.

A default here is what a config stored before the key existed meant.
"""

from typing import Annotated, Any, Literal, NamedTuple

from annotated_types import Interval, MinLen

from metarl.ranges import Count, CountOrZero, NonNegative, Positive


class EnvKeys(NamedTuple):
    nominal_task: dict[str, Any]
    train_tasks: dict[str, Any]
    test_tasks: dict[str, Any]
    change_episode: Count | None
    changed_task: dict[str, Any]
    reward_scale: Positive
    reward_noise: NonNegative
    optimum: str | None
    test_list: Annotated[list[dict[str, Any]], MinLen(1)] | None = None
    test_draws: Count | None = None
    longer_is_better: bool | None = None


class MetaKeys(NamedTuple):
    initialiser: dict[str, str]
    controller: dict[str, str]
    checkpoints: Annotated[list[CountOrZero], MinLen(1)] | None


class TrainerKeys(NamedTuple):
    episodes: CountOrZero
    steps: Count | None
    evaluate: bool
    trials: CountOrZero
    test_algo: dict[str, Any]
    eager: bool
    evaluate_every: Count | None = None


class WandbKeys(NamedTuple):
    mode: Literal["online", "offline", "disabled", "dryrun", "run"]
    project: str
    entity: str | None


class Options(NamedTuple):
    seed: dict[str, list[Any]] | list[Any] | None
    seeds: list[Any]
    paper_seeds: Count
    results_dir: Annotated[str, MinLen(1)]
    workers: Annotated[int, Interval(ge=1, le=4096)] | None
    device: Literal["cpu", "cuda"]
    checkpoint_seconds: Positive
    seeds_per_task: Count
    objective: str
    wandb: WandbKeys
    retrain: bool = False
