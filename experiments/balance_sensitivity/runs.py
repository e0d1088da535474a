"""The readings: every combination of six choices that the paper leaves open."""

from itertools import product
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
SEEDS = "seed=range(32)"


class Reading(NamedTuple):
    gravity: str
    integrator: str
    bins: str
    fall: str
    noise: str
    trials: str

    def run(self, meta: str) -> RunKey:
        """Only the reward method has noise, so the others' runs serve more readings."""
        return meta, *self[: 5 if meta == "reward" else 4]


READINGS = [Reading(*options) for options in product(*CHOICES.values())]
OURS = READINGS[0]


def overrides(key: RunKey) -> list[str]:
    meta, *options = key
    chosen = (each[option] for each, option in zip(CHOICES.values(), options, strict=False))
    return [*BALANCE["balance", meta], *(override for each in chosen for override in each)]


KEYS = dict.fromkeys(reading.run(meta) for reading in READINGS for meta in METHODS)
RUNS = {key: [*overrides(key), SEEDS] for key in KEYS}
