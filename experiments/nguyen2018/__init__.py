"""Nguyen, Ngo and Chung (2018), "Reptile: First-Order Meta-Learning Implementation for Pendulum
Reinforcement Learning Problem".
"""

from functools import partial

from metarl.studies import Figure, Study

from . import claims, figures, runs

# In brief. docs/findings/readings.md has them all, with reasons.
READINGS = [
    "k counts the tasks seen along one schedule of N = 40, as the paper's results use it. Its "
    "section 2 uses k for inner updates instead.",
    "The paper gives no settings for DDPG, nor M and ε₀. We use two layers of 64, Adam at 0.001, "
    "M = 10 and ε₀ = 0.5.",
    "Each task's own actor acts. Algorithm 2 prints the meta-learner's, which would never use "
    "what the task has taught.",
    "A departure: Gymnasium's Pendulum-v1 stands in for Pendulum-v0, which is gone.",
    "A departure: the test lengths are fixed rather than drawn, so that methods can be compared.",
]

STUDY = Study(
    "Nguyen et al. (2018): Reptile with DDPG",
    runs=runs.RUNS,
    quick=runs.QUICK,
    fixed=["meta.checkpoints", "trainer.evaluate", "env.optimum"],
    paper=True,
    outputs=[
        Figure(
            f"nguyen2018_fig{number}",
            f"Figure {number}: total reward per episode, for k = {span}",
            figures.caption,
            partial(figures.learning_curves, most_tasks=most_tasks),
            readings=READINGS,
            claims=tested,
        )
        for number, span, most_tasks, tested in [
            (1, "1", 1, claims.ONE_TASK),
            (2, "1 to 25", 25, claims.UP_TO_25),
            (3, "1 to 40", 40, claims.UP_TO_40),
        ]
    ],
)
