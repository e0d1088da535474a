"""The families, and for each baseline on each its budget and the three settings that it tried."""

from typing import NamedTuple

_VELOCITIES = ",".join(f"{0.05 + 0.1 * index:.2f}" for index in range(30))
_TWO_EPISODES = ["trainer.episodes=2", "trainer.evaluate=false"]

FAMILIES = {
    "bandit": [
        *("env=bandit", "env.arms=10", "env.max_steps=100"),
        *("trainer.episodes=1", "env.test_draws=4000"),
    ],
    "gridworld": ["env=gridworld", "trainer.episodes=4", "env.test_draws=1000"],
    "half_circle": ["env=half_circle", *_TWO_EPISODES, "env.test_draws=300"],
    "pendulum": ["env=pendulum", *_TWO_EPISODES, "env.test_draws=300"],
    # Listed, so that one agent that was told the task serves as every seed's anchor.
    "cheetah_velocity": [
        "env=cheetah_velocity",
        *_TWO_EPISODES,
        f"env.test_tasks.velocity=[{_VELOCITIES}]",
    ],
}


class Cell(NamedTuple):
    budget: int  # meta.tasks for joint training and Reptile, and meta.steps for the others
    shared: str
    trials: tuple[str, str, str]

    def overrides(self, method: str, trial: str, share: float = 1) -> list[str]:
        key = "meta.tasks" if method in ("joint", "reptile", "informed") else "meta.steps"
        budget = f"{key}={round(share * self.budget)}"
        return [f"meta={method}", budget, *self.shared.split(), *trial.split()]


def _values(key: str, first: object, second: object, third: object) -> tuple[str, str, str]:
    return f"{key}={first}", f"{key}={second}", f"{key}={third}"


# Joint training and Reptile. Q-learning learns from every step, and so does SAC with no warm-up.
_TABLE = "algo=q_learning meta.episodes_per_task"
_ARMS = (
    "algo.alpha=0.2 algo.temperature=0.03",
    "algo.alpha=0.1 algo.temperature=0.04",
    "algo.alpha=0.25 algo.temperature=0.08",
)
_CELLS = (
    "algo.alpha=0.9 algo.gamma=0.9 algo.temperature=0.01",
    "algo.alpha=0.9 algo.gamma=0.7 algo.temperature=0.003",
    "algo.alpha=0.5 algo.gamma=0.5 algo.temperature=0.003",
)
_GREEDY = "trainer.test_algo.temperature=0"
_SAC = "algo=sac trainer.test_algo.warmup_steps=0"
_RATES = _values("trainer.test_algo.learning_rate", 0.00001, 0.0001, 0.001)
_RUNNER = "algo.gamma=0.97 algo.entropy_per_action=-0.3"

# MAML. A step needs two episodes, so where only two are scored it trains one policy for all tasks.
_PAIRS = "algo.envs=2 algo.later_rate=1 meta.task_batch=100"
_ONE_POLICY = "meta.inner_steps=0 algo.envs=2 meta.task_batch=50"
_HORIZONS = _values("algo.gamma", 0.9, 0.97, 0.99)

# RL², VariBAD and PEARL
_ENTROPY = _values("algo.entropy_weight", 0.07, 0.15, 0.3)
_REUSE = "algo.epochs=2 meta.task_batch=32"
_SPARSE = "", "algo.entropy_weight=0.5", f"{_REUSE} algo.entropy_weight=0.5"
_SWING = "", _REUSE, f"{_REUSE} algo.gamma=0.99 algo.gae_lambda=0.9"
_FEW = "meta.task_batch=16 algo.epochs=4 algo.minibatches=2 algo.learning_rate=0.002"
_RUN = _REUSE, _FEW, f"{_FEW} algo.gamma=0.9"
_VISIT = "meta.episodes_per_task=3 meta.context_episodes=3"

CELLS = {
    ("bandit", "joint"): Cell(1000, f"{_TABLE}=1 algo.gamma=0", _ARMS),
    ("bandit", "reptile"): Cell(1000, f"{_TABLE}=1 algo.gamma=0 meta.epsilon=0.05", _ARMS),
    ("bandit", "maml"): Cell(  # the same 100 pulls, as ten episodes
        300_000,
        f"{_PAIRS} env.max_steps=10 trainer.episodes=10 algo.gamma=0",
        _values("algo.learning_rate", 0.5, 1, 2),
    ),
    ("bandit", "rl2"): Cell(50_000_000, "", _values("algo.entropy_weight", 0.06, 0.12, 0.24)),
    ("bandit", "varibad"): Cell(
        15_000_000,
        "meta.reward_inputs=[action] meta.transition_weight=0",
        ("", "meta.latents=10", "meta.latents=10 meta.kl_weight=0.02"),
    ),
    ("gridworld", "joint"): Cell(1000, f"{_TABLE}=2", _CELLS),
    ("gridworld", "reptile"): Cell(2000, f"{_TABLE}=4 meta.epsilon=0.02", _CELLS),
    ("gridworld", "maml"): Cell(2_000_000, _PAIRS, _values("algo.learning_rate", 0.3, 1, 3)),
    ("gridworld", "rl2"): Cell(15_000_000, "", _ENTROPY),
    ("gridworld", "varibad"): Cell(10_000_000, "", _ENTROPY),
    ("half_circle", "joint"): Cell(200, f"{_SAC} algo.gamma=0.9 algo.warmup_steps=300", _RATES),
    ("half_circle", "reptile"): Cell(200, f"{_SAC} algo.gamma=0.9 algo.warmup_steps=600", _RATES),
    ("half_circle", "maml"): Cell(4_000_000, _ONE_POLICY, _HORIZONS),
    ("half_circle", "rl2"): Cell(15_000_000, "", _SPARSE),
    ("half_circle", "varibad"): Cell(10_000_000, "", _SPARSE),
    ("half_circle", "pearl"): Cell(1_000_000, "", ("", _VISIT, f"{_VISIT} algo.gamma=0.97")),
    ("pendulum", "joint"): Cell(75, f"{_SAC} {_GREEDY} algo.warmup_steps=200", _RATES),
    ("pendulum", "reptile"): Cell(75, f"{_SAC} {_GREEDY}", _RATES),
    ("pendulum", "maml"): Cell(6_000_000, _ONE_POLICY, _HORIZONS),
    ("pendulum", "rl2"): Cell(12_000_000, "", _SWING),
    ("pendulum", "varibad"): Cell(8_000_000, "", _SWING),
    ("pendulum", "pearl"): Cell(
        200_000, _GREEDY, ("", "algo.gamma=0.99", "meta.updates_per_step=1")
    ),
    ("cheetah_velocity", "joint"): Cell(
        75, f"{_SAC} {_GREEDY} {_RUNNER} algo.warmup_steps=200", _RATES
    ),
    ("cheetah_velocity", "reptile"): Cell(
        30, f"{_SAC} {_GREEDY} {_RUNNER} meta.episodes_per_task=25", _RATES
    ),
    ("cheetah_velocity", "maml"): Cell(1_500_000, f"{_ONE_POLICY} meta.task_batch=20", _HORIZONS),
    ("cheetah_velocity", "rl2"): Cell(4_000_000, "", _RUN),
    ("cheetah_velocity", "varibad"): Cell(3_000_000, "", _RUN),
    ("cheetah_velocity", "pearl"): Cell(
        750_000, "", ("", "meta.kl_weight=0.1", "meta.task_batch=8")
    ),
}

# The cheetah's anchor: SAC with the target velocity in its observation.
TOLD = f"seed=0 meta.tasks=200 algo.warmup_steps=50 {_SAC} {_GREEDY} {_RUNNER}"
TOLD += " trainer.test_algo.learning_rate=0.000001"
