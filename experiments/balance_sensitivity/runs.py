"""The readings: every combination of six choices that the paper leaves open."""

from itertools import chain, product
from typing import NamedTuple

from metarl.studies import RunKey

from ..kobayashi2009.runs import BALANCE, METHODS

# Each choice's options, with their overrides. The first option is the reproduction's.
CHOICES: dict[str, dict[str, list[str]]] = {
    "gravity": {"upright": [], "hanging": ["env.gravity_sign=-1"]},
    "integrator": {
        "semi-implicit Euler": [],
        "explicit Euler": ["env.integrator=euler"],
        "Runge-Kutta": ["env.integrator=runge_kutta"],
    },
    # With bins of 2°, θ = 0 is in the middle of a bin. With the others it is on an edge.
    "bins": {"1°": [], "¼°": ["env.bins=360"], "2°": ["env.bins=45"], "5°": ["env.bins=18"]},
    "fall": {
        "terminal": [],
        "bootstrapped": ["env.terminal_fall=false"],
        "costs 20": ["env.fall_cost=20"],  # what standing for ever is worth at γ = 0.95
    },
    "noise": {"1 step": [], "300 steps": ["meta.noise_period=300"]},  # as long as τ
    "trials": {"frozen": [], "greedy": [], "learning": []},  # all three are measured on one run
}
SEEDS = {"all": "seed=range(32)", "fresh": "seed=range(3000,3200)"}


class Reading(NamedTuple):
    gravity: str
    integrator: str
    bins: str
    fall: str
    noise: str
    trials: str

    def run(self, meta: str, stage: str = "all") -> RunKey:
        """Only the reward method has noise, so the others' runs serve more readings."""
        return stage, meta, *self[: 5 if meta == "reward" else 4]


READINGS = [Reading(*options) for options in product(*CHOICES.values())]
OURS = READINGS[0]
# Those whose rates 32 seeds do not rule out, then those whose means are in the paper's order.
# One stands for three where the choice of fall made no difference.
CLOSEST = [
    Reading("hanging", "semi-implicit Euler", "¼°", "terminal", "300 steps", "greedy"),
    Reading("upright", "semi-implicit Euler", "2°", "costs 20", "300 steps", "learning"),
    Reading("hanging", "Runge-Kutta", "5°", "terminal", "1 step", "greedy"),
    Reading("hanging", "Runge-Kutta", "5°", "terminal", "300 steps", "frozen"),
    Reading("hanging", "Runge-Kutta", "5°", "terminal", "300 steps", "learning"),
    Reading("hanging", "Runge-Kutta", "1°", "terminal", "1 step", "learning"),
]
STAGES = {"all": READINGS, "fresh": CLOSEST}


def overrides(key: RunKey) -> list[str]:
    stage, meta, *options = key
    chosen = (each[option] for each, option in zip(CHOICES.values(), options, strict=False))
    return [*BALANCE["balance", meta], *chain(*chosen), SEEDS[stage]]


KEYS = {
    stage: list(dict.fromkeys(each.run(meta, stage) for each in readings for meta in METHODS))
    for stage, readings in STAGES.items()
}
RUNS = {key: overrides(key) for key in chain(*KEYS.values())}
