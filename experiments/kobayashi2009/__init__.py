"""Kobayashi, Mizoue, Kuremoto and Obayashi (2009), "A Meta-learning Method Based on Temporal
Difference Error".
"""

from metarl.studies import Figure, Study, Table

from . import claims, figures, readings, runs

BANDS = "Lines are means over seeds, and bands are 95% bootstrap intervals."
BRACKETS = "Brackets hold 95% intervals: Wilson's for a share of seeds, or else bootstrap ones."

STUDY = Study(
    "Kobayashi et al. (2009): meta-parameters from the TD error",
    runs=runs.MAZE | runs.BALANCE,
    quick=runs.quick,
    fixed=["trainer.evaluate", "trainer.steps", "env.test_tasks.maze_seed"],
    paper=True,
    outputs=[
        Figure(
            "kobayashi2009_fig1",
            "Figure 1: the maze, before and after it changes",
            "The agent walks from S to G.",
            figures.mazes,
            runs=[("maze", "td_error")],
            readings=[readings.OUR_MAZE],
            counts_seeds=False,
        ),
        Figure(
            "kobayashi2009_fig2",
            "Figure 2: steps in each episode of the maze",
            "Above, the paper's figure, on a logarithmic scale. Below, and not in the paper, each "
            f"meta-parameter's mean over the episode. {BANDS}",
            figures.steps,
            runs=list(runs.MAZE),
            readings=readings.MAZE,
            claims=claims.AT_THE_CHANGE,
        ),
        Table(
            "kobayashi2009_table1",
            "Table 1: total steps in the maze",
            "A seed walks the shortest path if that is its median episode over the last 50 in the "
            "old or the new maze, and knows it if that is its median greedy path. Our copy of the "
            f"paper lacks this table's values. {BRACKETS}",
            figures.maze_table,
            runs=list(runs.MAZE),
            formats=dict.fromkeys(["Total steps", *figures.PATH_SHARES, "Diverged"], ",.0f"),
            readings=readings.MAZE,
            claims=claims.IN_THE_MAZE,
        ),
        Table(
            "kobayashi2009_table2",
            "Table 2: success in balancing the pendulum",
            "The share of frozen trials, after training, in which the pendulum stays upright. "
            f"The counts show how many seeds nearly always fail or succeed. {BRACKETS}",
            figures.balance_table,
            runs=list(runs.BALANCE),
            formats={"Ours, %": ".1f"},
            readings=readings.BALANCE,
            claims=claims.SUCCESS_RATES,
        ),
        Figure(
            "kobayashi2009_fig3",
            "Figure 3: reward accumulated in balancing the pendulum",
            "We take the paper's accumulated reward to be the sum over training so far, and add "
            f"the fixed learner. {BANDS}",
            figures.accumulated_reward,
            runs=list(runs.BALANCE),
            readings=readings.BALANCE,
            claims=claims.ACCUMULATED_REWARD,
        ),
    ],
)
