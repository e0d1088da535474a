"""Building an experiment from a config, which is checked and made canonical on the way."""

import math
from dataclasses import replace
from typing import Any

from metarl.config.keys import SECTIONS, unknown_key
from metarl.config.optimum import locate_optimum
from metarl.config.parts import check_env, check_world, locate
from metarl.config.schema import EnvKeys, MetaKeys, TrainerKeys
from metarl.config.tasks import sample_world, task_family
from metarl.control import uses
from metarl.errors import UserError, WrongLearner
from metarl.meta.fixed import Fixed
from metarl.protocols import Env, Initialiser, RewardTransform, Setup
from metarl.protocols.hooks import EnvHooks, InitialiserHooks
from metarl.ranges.validate import check, construct, plain
from metarl.tabular.classical import ClassicalPopulation
from metarl.tabular.population import is_tabular
from metarl.trainer.experiment import Experiment

Config = dict[str, Any]
FIXED_FOR_A_RUN = {"_target_", "hidden", "activation", "layer_norm", "normalise"}
SEED_BYTES = 4 * 2**30
FEW_EPISODES, FEW_OF_UNKNOWN_LENGTH, TRIAL_STEPS = 10, 50, 500


def build_experiment(config: Config, device: str) -> tuple[Experiment, Config]:
    """The experiment, and its settings: those keys of the config that decide its numbers."""
    builder = _Builder(config)
    learner, env = builder.target("algo"), builder.target("env")
    env_keys, trainer = builder.make(EnvKeys, "env"), builder.make(TrainerKeys, "trainer")
    check_env(env)
    if isinstance(config["meta"].get("checkpoints"), int):
        config["meta"]["checkpoints"] = [config["meta"]["checkpoints"]]
    meta = builder.make(MetaKeys, "meta")
    _fill_trial_episodes(config["meta"], _trial_episodes(trainer, env))
    initialiser = builder.method("initialiser", meta.initialiser)
    controller = builder.method("controller", meta.controller)
    if env_keys.optimum:
        locate_optimum(env_keys.optimum)

    tasks = task_family(env, env_keys, meta_training=initialiser is not None)
    transform = RewardTransform(env_keys.reward_scale, env_keys.reward_noise)
    setup = Setup(learner, env, _steering(controller, learner), transform, device, trainer.eager)
    hooks = InitialiserHooks(initialiser)
    _check_start(setup, initialiser)
    setup = hooks.prepare(setup, tasks.train_ranges)
    builder.refuse_unread_keys()  # only now, since a method sets keys of the algo that it needs
    test_learner = hooks.agent(builder.vary(setup.learner, trainer.test_algo), True)
    setup = setup._replace(learner=hooks.agent(setup.learner, False))
    checkpoints = _checkpoints(initialiser, meta.checkpoints)
    lengths = (
        trainer.episodes,
        trainer.steps,
        trainer.evaluate,
        trainer.trials,
        trainer.evaluate_every,
    )
    outside = bool(initialiser) and not type(initialiser).__module__.startswith("metarl.")
    stages = tasks, initialiser, checkpoints
    experiment = Experiment(setup, test_learner, *stages, *lengths, outside)
    if not experiment.footprint.uses_device:
        experiment = replace(experiment, setup=setup._replace(device="cpu"))
    _check_size(experiment)
    _check_variety(experiment)
    check_world(sample_world(env, tasks), setup)

    settings: Config = builder.settings | {"device": experiment.setup.device}
    settings["meta"]["checkpoints"] = list(checkpoints) if initialiser else None
    settings["env"] |= {
        "nominal_task": tasks.nominal,
        "train_tasks": tasks.train_ranges,
        "test_tasks": tasks.test_values,
        "test_list": tasks.test_list,
        "changed_task": tasks.changes,
    }
    return experiment, plain(settings)


def check_learner(config: Config) -> None:
    """That the methods take the learner, and it the env. No task is drawn and no step taken."""
    builder = _Builder(config | {"trainer": {}})
    learner, env, meta = builder.target("algo"), builder.target("env"), config["meta"]
    _fill_trial_episodes(meta, 1)
    controller = builder.method("controller", meta["controller"])
    setup = Setup(
        learner, env, _steering(controller, learner), RewardTransform(1.0, 0.0), "cpu", False
    )
    learner.population.footprint(setup, 1)
    ranges = task_family(env, builder.make(EnvKeys, "env"), meta_training=True).train_ranges
    _check_start(setup, initialiser := builder.method("initialiser", meta["initialiser"]))
    InitialiserHooks(initialiser).prepare(setup, ranges)


def _steering(controller: Any, learner: Any) -> Any:
    if controller is None:
        return Fixed()
    steering = controller.for_learner(learner)
    if not is_tabular(learner) and any(
        uses(steering, x) for x in ("choose_action", "revise_table")
    ):
        raise WrongLearner(f"{type(steering).__name__} needs a table; use algo=q_learning")
    return steering


def _check_start(setup: Setup, initialiser: Initialiser | None) -> None:
    if initialiser and setup.learner.population is ClassicalPopulation:
        raise WrongLearner(
            f"{type(setup.learner).__name__} starts from its prior, so it takes no initialiser; "
            "leave algo out, or use meta=none"
        )


class _Builder:
    """Gives each class the keys of its section that it takes, and notes which were taken."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.settings: Config = {section: {} for section in SECTIONS}
        for section in SECTIONS:
            check(section, config.get(section), dict)

    def make(self, cls: type, section: str) -> Any:
        instance, taken = construct(cls, self.config[section], section)
        self.settings[section] |= taken
        return instance

    def target(self, section: str) -> Any:
        path = self.settings[section]["_target_"] = self.config[section].get("_target_")
        return self.make(locate(f"{section}._target_", path, section), section)

    def method(self, kind: str, chosen: dict[str, str]) -> Any:
        if len(chosen) > 1:
            raise UserError(f"meta has two {kind}s, {' and '.join(chosen)}; choose one")
        for name, path in chosen.items():
            return self.make(locate(f"meta.{kind}.{name}", path, kind), "meta")
        return None

    def vary(self, learner: Any, changes: dict[str, Any]) -> Any:
        """The learner with some of its settings changed for the test tasks."""
        for name in changes.keys() - (self.settings["algo"].keys() - FIXED_FOR_A_RUN):
            raise UserError(f"trainer.test_algo.{name} is not a key of algo that a run can change")
        if "normalise" in self.settings["algo"]:  # stored weights decide it under meta=saved
            self.config["algo"]["normalise"] = self.settings["algo"]["normalise"] = (
                learner.normalise
            )
        varied, taken = construct(type(learner), self.config["algo"] | changes, "trainer.test_algo")
        self.settings["trainer"]["test_algo"] = {name: taken[name] for name in changes}
        return varied

    def refuse_unread_keys(self) -> None:
        for section in SECTIONS:
            for name in self.config[section].keys() - self.settings[section].keys():
                raise unknown_key(f"{section}.{name}", self.config)


def _fill_trial_episodes(meta: Config, episodes: int) -> None:
    key = "trial_episodes" if "trial_episodes" in meta else "episodes_per_task"
    if meta.get(key, 0) is None:
        meta[key] = episodes


def _trial_episodes(trainer: TrainerKeys, env: Env) -> int:
    """As many as a test task has, unless they are both many and long."""
    tested = math.ceil(trainer.steps / env.max_steps) if trainer.steps else max(trainer.episodes, 1)
    few = FEW_EPISODES if EnvHooks(env).has_time_limit else FEW_OF_UNKNOWN_LENGTH
    return tested if tested <= few else min(tested, max(2, TRIAL_STEPS // env.max_steps))


def _checkpoints(initialiser: Initialiser | None, asked: list[int] | None) -> tuple[int, ...]:
    lessons = initialiser.lessons() if initialiser else ()
    possible = {
        InitialiserHooks(initialiser).tasks_seen,
        *(lesson.tasks_seen for lesson in lessons),
    }
    if asked and initialiser is None:
        raise UserError("meta.checkpoints needs an initialiser, such as meta=reptile")
    for tasks_seen in set(asked or ()) - possible:
        nearest = min(possible, key=lambda each: abs(each - tasks_seen))
        raise UserError(
            f"meta.checkpoints: no initialisation is formed after {tasks_seen} tasks; "
            f"the nearest is after {nearest}"
        )
    return tuple(sorted(set(asked or [max(possible)])))


def _check_variety(experiment: Experiment) -> None:
    draws, parameters = {x.task for x in experiment.lessons}, experiment.setup.env.task_parameters
    if len(draws) > 1 and parameters and not experiment.tasks.train_ranges:
        numbers = [name for name, kind in parameters.items() if kind in (float, int)]
        name = next(iter([*experiment.tasks.test_parameters, *numbers, *parameters]))
        raise UserError(
            f"env.train_tasks is empty, so all training tasks would be the same; "
            f"set a range such as env.train_tasks.{name}=[low,high], or use meta=pretrain"
        )


def _check_size(experiment: Experiment) -> None:
    if experiment.steps is not None and experiment.steps <= experiment.test_warmup_steps:
        raise UserError(
            f"trainer.steps={experiment.steps} leaves nothing to learn from: it includes "
            f"algo.warmup_steps, which is {experiment.test_warmup_steps}"
        )
    if experiment.steps and experiment.trials and experiment.tasks.change_episode:
        raise UserError(
            "under trainer.steps some learners may never reach env.change_episode, so "
            "trainer.trials would have no one task; set trainer.episodes instead"
        )
    if (size := experiment.result_bytes + experiment.footprint.state_bytes) > SEED_BYTES:
        raise UserError(
            f"one seed of this run would need {size / 2**30:,.0f} GiB, and the limit is "
            f"{SEED_BYTES // 2**30}; ask for fewer episodes, tasks or checkpoints, or a lower "
            "env.max_steps"
        )
