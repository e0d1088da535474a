"""The adaptive controller outside the paper's maze, in tasks that are built to make it fail."""

from functools import partial
from pathlib import Path

import pandas as pd

from metarl.analysis.intervals import Interval, interval, share
from metarl.studies import Claim, Results, RunKey, Study, Table, at_least, below

from ..controllers.runs import SCHEMES, reward_overrides, scheme_name
from .endings import near_optimal

TABLE = ["algo=q_learning", "trainer.episodes=600", "seed=range(10)"]
GYM = ["env=gym", *TABLE]
LAKE = [*GYM, "env.id=FrozenLake-v1"]  # its reward_schedule is for (goal, hole, any other step)
EXITS = "Two exits: 0.2 after 3 steps, or 1 after 8"
RETURNS = {
    "Cliff walking": [*GYM, "env.id=CliffWalking-v1"],
    "Slippery frozen lake": LAKE,
    EXITS: [
        *LAKE,
        "env.arguments.desc=[HFFSFFFFFFFG]",
        "env.arguments.reward_schedule=[1,0.2,0]",
        "env.arguments.is_slippery=false",
    ],
    "Staying on a floe: 1 a step, with noise 0.3": [
        *LAKE,
        "env.arguments.desc=[HHHHH,HFFFH,HFSFH,HFFFH,HHHHH]",
        "env.arguments.reward_schedule=[1,1,1]",
        "env.arguments.success_rate=0.95",
        "env.reward_noise=0.3",
    ],
    "A bandit's best arm falls from 0.9 to 0.3; the next pays 0.6": [
        *("env=bandit", "env.arms=3", "env.max_steps=100", *TABLE),
        *("env.test_list=[{probabilities:[0.9,0.6,0.4]}]", "env.change_episode=301"),
        "+env.changed_task.probabilities=[0.3,0.6,0.4]",
    ],
}
MDPS = {
    f"{states} states, {actions} actions, {certain:.0%} of them certain": [
        *("env=mdp", "env._target_=metarl.envs.endings.Endings", "env.optimum=null"),
        *(f"env.states={states}", f"env.actions={actions}", "env.max_steps=100"),
        f"+env.certain={certain}",
        f"env.test_list=[{','.join(f'{{mdp_seed:{seed}}}' for seed in range(100))}]",
        *("algo=q_learning", "trainer.episodes=2000"),
    ]
    for states, actions, certain in ((8, 3, 0), (20, 4, 0), (20, 4, 0.9))
}
SHORTCUTS = {  # Sutton and Barto's shortcut maze
    f"Rewards {scheme_name(scheme)}, {after:,} episodes on": [
        *("env=maze", f"env.layout='{Path(__file__).with_name('shortcut.txt')}'"),
        *("env.observation=position", *reward_overrides(scheme), "seed=range(10)"),
        f"trainer.episodes={300 + after}",
    ]
    for after in (300, 1500)
    for scheme in SCHEMES
}
FACTORS = {f"Rewards × {factor:g}": factor for factor in (1, 0.01, 100)}
UNITS = {
    name: [
        *(*LAKE, "env.arguments.map_name=8x8", "env.arguments.success_rate=0.9"),
        *("env.test_list=[{reward_schedule:[1,-1,-0.01]}]", "env.change_episode=301"),
        f"+env.changed_task.reward_schedule=[{factor},{-factor},{-0.01 * factor}]",
    ]
    for name, factor in FACTORS.items()
}
METHODS = {
    "Fixed, as in the paper": ["algo.alpha=0.2", "algo.gamma=0.95", "algo.temperature=0.3"],
    "Fixed, as tuned for env=gym": ["algo.alpha=0.5", "algo.gamma=0.99", "algo.temperature=0.02"],
    "Adaptive": ["meta=adaptive"],
}


def _overrides(task: str, method: str) -> list[str]:
    own = METHODS[method]
    if task in MDPS:  # all are judged by one discount, so all are given it
        own = [each for each in own if "gamma" not in each] + ["algo.gamma=0.99"]
    return [*(RETURNS | MDPS | SHORTCUTS | UNITS)[task], *own, "trainer.evaluate=false"]


def _quick(key: RunKey) -> list[str]:
    change = ["env.change_episode=16"] * (key[0] in SHORTCUTS | UNITS or "bandit" in key[0])
    return ["seed=range(2)", "trainer.episodes=30", "env.max_steps=100", *change]


def measure(results: Results, task: str, method: str = "Adaptive") -> Interval:
    key = task, method
    if task in RETURNS:
        return interval(results[key].metrics["final_return"])
    if task in MDPS:
        return share(near_optimal(results[key]), 100)
    rows = results.episodes(key)
    if task in SHORTCUTS:
        late = rows[rows["episode"] > 0.9 * rows["episode"].max()]
        return interval(late.groupby("seed")["steps"].mean())
    after = rows[rows["episode"] >= results.config(key)["env"]["change_episode"]]
    return interval(after.groupby("seed")["return"].mean() / FACTORS[task])


def _table(name: str, title: str, caption: str, tasks: dict, style: str, *claims: Claim) -> Table:
    def tabulate(results: Results) -> pd.DataFrame:
        return pd.DataFrame(
            {"Task": task, **{method: measure(results, task, method) for method in METHODS}}
            for task in tasks
        )

    return Table(
        f"controller_limits_{name}",
        title,
        f"{caption}, with 95% intervals.",
        tabulate,
        runs=[(task, method) for task in tasks for method in METHODS],
        formats=dict.fromkeys(METHODS, style),
        claims=claims,
    )


STUDY = Study(
    "Where the adaptive controller wins and loses, outside the paper's maze",
    runs={
        (task, method): _overrides(task, method)
        for task in RETURNS | MDPS | SHORTCUTS | UNITS
        for method in METHODS
    },
    core_minutes=3,
    quick=_quick,
    fixed=["env.id", "env.layout", "algo.alpha", "algo.gamma", "algo.temperature"],
    outputs=[
        _table(
            "returns",
            "Q-learning's final return in five small tasks",
            "The mean return over the last tenth of the episodes, exploration included",
            RETURNS,
            ".2f",
            Claim(
                "Adaptive takes the better of two exits",
                "Final return",
                partial(measure, task=EXITS),
                at_least(0.9),
            ),
        ),
        _table(
            "endings",
            "Random MDPs with endings",
            "Of 100 MDPs, how many have a greedy policy within 2% of the optimal value at γ = 0.99",
            MDPS,
            ".0f",
            *(
                Claim(
                    f"Adaptive keeps the best policy: {x}",
                    "MDPs of 100",
                    partial(measure, task=x),
                    at_least(95),
                )
                for x in MDPS
            ),
        ),
        _table(
            "shortcut",
            "A shortcut opens while the old path still works",
            "Steps an episode in the last tenth, where the old path takes 16 and the new one 10",
            SHORTCUTS,
            ".1f",
            *(
                Claim(
                    f"Adaptive finds the shortcut: {task.lower()}",
                    "Final steps an episode",
                    partial(measure, task=task),
                    below(13),
                )
                for task in SHORTCUTS
            ),
        ),
        _table(
            "unit",
            "The unit of reward changes halfway",
            "The mean return after the change, in the old unit, on a slippery 8×8 frozen lake",
            UNITS,
            ".2f",
        ),
    ],
)
