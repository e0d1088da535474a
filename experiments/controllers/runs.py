"""Nine methods in 27 cells: three reward scales × three reward schemes × three kinds of noise."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

LEARNER_KEYS, SYMBOLS = ("alpha", "gamma", "temperature"), {"sigma": "σ", "theta": "θ"}


class Setting(NamedTuple):
    alpha: float
    gamma: float
    temperature: float
    own: tuple[tuple[str, float], ...] = ()  # the controller's keys

    def __str__(self) -> str:
        own = "".join(f", {SYMBOLS[key]} {value:g}" for key, value in self.own if key in SYMBOLS)
        return "α {:g}, γ {:g}, T {:g}".format(*self) + own

    @property
    def learner(self) -> dict[str, float]:
        return dict(zip(LEARNER_KEYS, self[:3], strict=True))

    @property
    def overrides(self) -> list[str]:
        own = [f"meta.{key}={value}" for key, value in self.own]
        return [f"algo.{key}={value}" for key, value in self.learner.items()] + own


class Cell(NamedTuple):
    scale: float
    rewards: tuple[float, float, float]  # goal, wall, step
    noise: str


NOISES = {"clean": [], "noise 0.3": ["env.reward_noise=0.3"], "slip 0.2": ["env.slip=0.2"]}
SCALES, SCHEMES = (0.01, 1, 100), ((1, -1, -0.1), (1, 0, 0), (0, -1, -1))
CELLS = [Cell(*each) for each in product(SCALES, SCHEMES, NOISES)]
ALPHAS, GAMMAS = (0.1, 0.3, 0.5, 1), (0.9, 0.95, 0.99)
CANDIDATES = {  # 48 for each method that is tuned
    "best": [Setting(*each) for each in product(ALPHAS, GAMMAS, (0, 0.001, 0.01, 0.1))],
    "vdbe": [  # T = 0 stands for the ε-greedy form
        Setting(alpha, gamma, t, (("sigma", sigma), ("softmax", t > 0)))
        for alpha, gamma, t in product(ALPHAS[2:], GAMMAS[1:], (0, 1e-4, 0.01))
        for sigma in (1e-8, 1e-5, 0.01, 10)
    ],
    "tidbd": [
        Setting(alpha, gamma, t, (("theta", theta),))
        for alpha, gamma, t in product(ALPHAS[1:], GAMMAS[1:], (1e-4, 0.001))
        for theta in (1e-7, 1e-4, 0.1, 100)
    ],
}
BEST = {  # `search.py` checks that no candidate beats these
    "best": Setting(0.5, 0.95, 0.001),
    "vdbe": Setting(0.5, 0.95, 1e-4, (("sigma", 1e-8), ("softmax", True))),
    "tidbd": Setting(0.5, 0.95, 1e-4, (("theta", 1e-7),)),
}

METHODS = {
    "none": ["meta=none"],
    "best": BEST["best"].overrides,
    "vdbe": ["meta=vdbe", *BEST["vdbe"].overrides],
    "tidbd": ["meta=tidbd", *BEST["tidbd"].overrides],
    "unsteered": ["meta=adaptive", "meta.steer=false", *BEST["best"].overrides],
    "td_error": ["meta=td_error"],
    "td_error_normalised": ["meta=td_error_normalised"],
    "reward": ["meta=reward"],
    "adaptive": ["meta=adaptive"],
}
NAMES = {
    "none": "The paper's fixed setting",
    "best": "Best single fixed setting",
    "unsteered": "Best fixed setting, with unit and potential",
    "vdbe": "VDBE, tuned",
    "tidbd": "TIDBD, tuned",
    "td_error": "TD error",
    "td_error_normalised": "TD error, normalised",
    "reward": "Reward",
    "adaptive": "Adaptive",
    "best_by_cell": "Best fixed setting of each cell",
    "vdbe_by_cell": "VDBE, tuned for each cell",
    "tidbd_by_cell": "TIDBD, tuned for each cell",
}
QUICK = [
    "env.test_tasks.maze_seed=[0,1,2]",
    "env.max_steps=1000",
    "env.change_episode=21",
    "trainer.episodes=40",
]


def reward_overrides(rewards: Sequence[float]) -> list[str]:
    kinds = ("goal", "wall", "step")
    return [f"env.rewards.{kind}={value}" for kind, value in zip(kinds, rewards, strict=True)]


def scheme_name(rewards: Sequence[float]) -> str:
    return "({:g}, {:g}, {:g})".format(*rewards).replace("-", "−")


def grid(method: str, overrides: Sequence[str]) -> dict[tuple[str, Cell], list[str]]:
    """A job for each cell, and in it a member for each maze."""
    mazes = ["env.layout=random", f"env.test_tasks.maze_seed={list(range(20))}".replace(" ", "")]
    return {
        (method, cell): [
            "env=maze",
            *overrides,
            f"env.reward_scale={cell.scale}",
            *reward_overrides(cell.rewards),
            *NOISES[cell.noise],
            *mazes,
            "trainer.evaluate=false",
        ]
        for cell in CELLS
    }


RUNS = {key: run for method, own in METHODS.items() for key, run in grid(method, own).items()}
