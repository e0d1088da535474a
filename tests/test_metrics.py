import io

import pandas as pd
import pytest

from metarl.analysis.metrics import applicable, seed_metrics
from metarl.errors import UserError

CONFIG = {
    "trainer": {"steps": None, "trials": 0},
    "env": {
        "optimum": f"{__name__}:optimum",
        "nominal_task": {"length": 1},
        **{name: {} for name in ("train_tasks", "test_tasks", "changed_task")},
    },
}
EPISODES = """\
seed,phase,episode,steps,return,env_steps,tasks_seen,length,eval_return,updates,diverged
0,meta_train,1,10,-9,15,0,1.3,,10,0
0,meta_train,1,10,-9,30,1,0.7,,20,0
0,learn,0,0,,0,0,1,-99,0,0
0,learn,1,10,-99,15,0,1,-99,10,0
0,learn,0,0,,0,2,1,-11,0,0
0,learn,1,10,-8,15,2,1,-7,10,0
0,learn,2,6,-4,21,2,1,-3,16,0
0,learn,0,0,,0,2,2,-22,0,0
0,learn,1,10,-12,15,2,2,-10,10,0
0,learn,2,10,-6,25,2,2,-6,20,0
1,learn,0,0,,0,2,1,-11,0,0
1,learn,1,3,,8,2,1,,3,1
"""


def optimum(env_config, task):
    return -task["length"]


def test_metrics_by_hand():
    metrics = applicable(seed_metrics(pd.read_csv(io.StringIO(EPISODES)), CONFIG))
    assert metrics.loc[0].to_dict() == pytest.approx(
        {
            "total_steps": (16 + 20) / 2,
            "total_return": (-12 - 18) / 2,
            "final_return": (-4 - 6) / 2,
            "final_eval_return": (-3 - 6) / 2,
            "starting_regret": (10 + 20) / 2,
            "final_regret": (2 + 4) / 2,
            "steps_spent": 30 + 15 + 21 + 25,
            "updates_spent": 20 + 10 + 16 + 20,
            "diverged": 0,
        }
    )
    assert metrics.loc[1].dropna().to_dict() == {
        "steps_spent": 8,
        "updates_spent": 3,
        "diverged": 1,
    }


def test_an_episode_that_a_step_budget_may_have_cut_is_not_the_final_return():
    config = CONFIG | {"trainer": {"steps": 21, "trials": 0}}
    assert seed_metrics(pd.read_csv(io.StringIO(EPISODES)), config).loc[0, "final_return"] == -10


def learning(*seeds, **columns):
    """Each seed's episodes on one test task, of 10 steps each unless `columns` says otherwise."""
    rows = [
        {"seed": seed, "episode": episode, "env_steps": 10 * episode, "eval_return": -1 - episode}
        for seed, episodes in enumerate(seeds)
        for episode in episodes
    ]
    fixed = {"phase": "learn", "steps": 10, "return": -1, "tasks_seen": 0, "length": 1}
    return pd.DataFrame(rows).assign(**fixed | {"diverged": 0} | columns)


def measured(rows, steps=None, **env):
    config = {"trainer": {"steps": steps, "trials": 0}, "env": CONFIG["env"] | env}
    return applicable(seed_metrics(rows, config))


def test_every_episode_that_ends_with_the_budget_is_left_out_of_the_final_return():
    rows = learning([1, 2, 3, 4], env_steps=[20, 30, 40, 40], **{"return": [5, 7, 1, 2]})
    assert measured(rows, steps=40).loc[0, ["final_return", "total_return"]].tolist() == [7, 15]
    assert "final_return" not in measured(learning([1]), steps=10, max_steps=11)
    assert measured(learning([1]), steps=10, max_steps=10).loc[0, "final_return"] == -1


def test_adaptation_regret_needs_all_its_twenty_episodes_in_every_seed():
    whole = learning(range(26), range(21))
    assert measured(whole)["adaptation_regret"].tolist() == [10.5, 10.5]
    assert "adaptation_regret" not in measured(learning(range(26), range(20)))
    sparse = whole.assign(eval_return=whole["eval_return"].where(whole["episode"] % 5 == 0))
    assert "adaptation_regret" not in measured(sparse)
    assert measured(sparse)["final_regret"].tolist() == [25, 20]


def test_a_test_with_no_episodes_has_the_metrics_of_its_start():
    rows = learning([0, 0], steps=0, length=[1, 2], eval_return=[-4, -8], **{"return": None})
    assert measured(rows.astype({"return": float})).loc[0].to_dict() == {
        "final_eval_return": -6,
        "starting_regret": 4.5,
        "final_regret": 4.5,
        "steps_spent": 0,
        "updates_spent": 0,
        "diverged": 0,
    }


def vector_optimum(env_config, task):
    return sum(task["length"])


def test_each_seeds_own_tasks_reach_the_optimum_with_their_vectors():
    rows = learning([0], [0], length=["[1.0, 2.0]", "[3.0, 4.0]"])
    found = measured(rows, optimum=f"{__name__}:vector_optimum")
    assert found["starting_regret"].tolist() == [4, 8]


def test_a_stored_config_cannot_name_just_any_function():
    config = CONFIG | {"env": CONFIG["env"] | {"optimum": "builtins.print"}}
    with pytest.raises(UserError, match="must be a function of"):
        seed_metrics(pd.read_csv(io.StringIO(EPISODES)), config)
