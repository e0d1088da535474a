"""The bandit, MDP, gridworld and half circle: their dynamics, their tasks and their optima."""

import gymnasium
import numpy as np
import pytest

import metarl
from metarl.analysis.references import BAYES_OPTIMAL, TOLD, reference_returns
from metarl.envs import half_circle, mdp
from metarl.envs.bayes import GOALS, SEARCH, bandit_return, gridworld_returns
from metarl.errors import UserError
from metarl.trainer.tasks import TaskFamily

STAY, UP, RIGHT, DOWN, LEFT = range(5)


def make(name, **settings):
    env = gymnasium.make(f"metarl/{name}-v0", **settings).unwrapped
    env.reset(seed=0)
    return env


def plan(overrides):
    return metarl.plan("algo=q_learning", *overrides.split())


def test_each_arm_pays_with_its_probability_until_the_pulls_run_out():
    env = make("Bandit", arms=3, probabilities=[0.0, 0.3, 1.0], max_steps=3000)
    steps = [env.step(pull % 3) for pull in range(3000)]
    paid = np.reshape([step[1] for step in steps], (-1, 3)).mean(axis=0)
    assert paid.tolist() == [0, pytest.approx(0.3, abs=0.04), 1]
    assert [step[3] for step in steps[-2:]] == [False, True]
    with pytest.raises(UserError, match="action -1 is not in"):
        env.step(-1)


def test_a_gymnasium_env_keeps_the_task_that_its_task_seed_draws():
    first, same, other = (make("Bandit", arms=7, task_seed=seed) for seed in (1, 1, 2))
    first.reset(seed=5)
    assert first.world.probabilities.shape == (1, 7)
    assert (first.world.probabilities == same.world.probabilities).all()
    assert (first.world.probabilities != other.world.probabilities).all()


def test_the_bandits_optimum_is_as_worked_by_hand():
    assert bandit_return(2, 1) == 1 / 2
    # Stay after a win, when the arm's mean is 2/3, and take the other after a loss.
    assert bandit_return(2, 2) == pytest.approx(1 / 2 + (2 / 3 + 1 / 2) / 2)
    # After a win, two more pulls are worth 2/3 + (2/3 × 3/4 + 1/3 × 1/2) = 4/3. After a loss, the
    # other arm gives 1/2 + (2/3 + 1/3) / 2 = 1, or 13/12 if there is a third to go on to.
    assert bandit_return(2, 3) == pytest.approx(1 / 2 + (4 / 3 + 1) / 2)
    assert (
        bandit_return(3, 3) == bandit_return(9, 3) == pytest.approx(1 / 2 + (4 / 3 + 13 / 12) / 2)
    )
    assert [round(bandit_return(k, 10), 3) for k in (5, 10, 50)] == [6.660, 6.714, 6.714]


def test_an_mdps_steps_follow_its_model():
    env = make("MDP", states=3, actions=2, max_steps=10**6, mdp_seed=4)
    means, transitions = mdp.model(env.world, 0)
    counts, rewards, state = np.zeros((3, 2, 3)), [], 0
    for action in np.random.default_rng(0).integers(2, size=12_000):
        reached, reward, *_ = env.step(action)
        counts[state, action, reached] += 1
        rewards.append(reward - means[state, action])
        state = reached
    assert counts / counts.sum(axis=2, keepdims=True) == pytest.approx(transitions, abs=0.04)
    assert (np.mean(rewards), np.std(rewards)) == pytest.approx((0, 1), abs=0.03)
    two_steps = (means + transitions @ means.max(axis=1))[0].max()
    config = {"states": 3, "actions": 2, "max_steps": 2}
    assert mdp.optimal_return(config, env.task) == pytest.approx(two_steps)


def test_mdps_have_flat_dirichlet_transitions_and_the_known_optimum():
    means, transitions = mdp.model(make("MDP", actions=100).world, 0)
    assert (means.mean(), means.std()) == pytest.approx((1, 1), abs=0.1)
    assert transitions.var() == pytest.approx(9 / 1100, rel=0.05)  # that of Beta(1, 9)
    assert transitions.mean(axis=(0, 1)) == pytest.approx(0.1, abs=0.01)
    told = reference_returns(plan("env=mdp env.test_draws=5000"))
    assert told == {TOLD: pytest.approx(218.6, abs=1)}


def test_the_grid_has_walls_and_pays_for_each_step_on_the_goal():
    env = make("Gridworld", goal=[2, 1])
    steps = [env.step(action)[:2] for action in (LEFT, DOWN, RIGHT, RIGHT, UP, STAY, UP)]
    assert steps == [(0, -0.1), (0, -0.1), (1, -0.1), (2, -0.1), (7, 1), (7, 1), (12, -0.1)]


def test_the_search_earns_the_gridworlds_upper_bounds():
    env, returns = make("Gridworld"), np.zeros(3)
    for x, y in GOALS:
        env.world.goals[0], found = x + 5 * y, False
        for episode in range(3):
            env.reset()
            route, arrived = "R" * x + "U" * y if found else SEARCH[episode], False
            for move in route.ljust(15, "S"):
                reward = env.step(STAY if arrived else "SURDL".index(move))[1]
                returns[episode], arrived = returns[episode] + reward, reward == 1
            found |= arrived
    assert returns / len(GOALS) == pytest.approx(gridworld_returns(3))
    assert gridworld_returns(3).round(2).tolist() == [4.0, 11.07, 11.07]


@pytest.mark.parametrize(("angle", "paid"), [(0, 53), (45, 55), (90, 53), (150, 54)])
def test_heading_for_the_goal_earns_the_half_circles_optimum(angle, paid):
    env, point, total = make("HalfCircle", angle=angle), np.zeros(2), 0
    for _ in range(60):
        point, reward, *_ = env.step(env.world.goals[0] - point)
        total += reward
    assert total == paid == half_circle.optimal_return(vars(env.family), env.task)


def test_training_batches_are_repeatable_fresh_and_never_test_tasks():
    family = plan("env=mdp").experiment.tasks
    batches = [family.training_batch(seed, number, 64) for seed in (0, 1) for number in (0, 1)]
    assert batches[0] == family.training_batch(0, 0, 64)
    seeds = [task["mdp_seed"] for tasks in (*batches, family.test_tasks(0)) for task in tasks]
    assert len(set(seeds)) == 4 * 64 + 1000


def test_a_plan_draws_few_test_tasks_and_no_job_can_alter_anothers(monkeypatch):
    counts, drawn = [], TaskFamily._drawn
    monkeypatch.setattr(TaskFamily, "_drawn", lambda *a: counts.append(len(a[3])) or drawn(*a))
    planned = plan("env=bandit env.arms=3 env.test_draws=9999")
    planned.notices()
    assert 0 < sum(counts) < 200
    planned.experiment.tasks.test_tasks(most=1)[0]["probabilities"].clear()
    assert len(planned.experiment.tasks.test_tasks(most=1)[0]["probabilities"]) == 3


@pytest.mark.parametrize(
    ("given", "goals"),
    [
        ("env.test_list=[{goal:[1,2]}]", [[1, 2]]),
        ("env.test_tasks.goal=[1,2]", [[1, 2]]),
        ("env.test_tasks.goal=[[1,2],[4,0]]", [[1, 2], [4, 0]]),
    ],
)
def test_listed_test_tasks_replace_the_default_draws(given, goals):
    planned = plan(f"env=gridworld {given}")
    for each in (planned, planned.rebuilt()):
        assert each.experiment.tasks.test_tasks() == [{"goal": goal} for goal in goals]
    assert planned.notices() == []


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("env=bandit env.max_steps=1 trainer.episodes=2 env.arms=2", 13 / 12),
        ("env=gridworld", 4 + 3 * 155 / 14),
        ("env=bandit env.max_steps=16", None),
        ("env=bandit env.reward_noise=1", None),
        ("env=bandit env.train_tasks.probabilities={uniform:[0,0.5],size:5}", None),
        ("env=bandit env.test_tasks.probabilities=[0,0,0,0,1]", None),
        ("env=gridworld env.max_steps=14", None),
        ("env=gridworld env.train_tasks.goal={choice:[[4,4],[0,4]]}", None),
        ("env=gridworld env.train_tasks.goal={uniform:[0,4],size:2}", None),
        ("env=gridworld trainer.steps=60", None),
        ("env=half_circle", None),
    ],
)
def test_the_bayes_optimum_is_given_only_for_the_problem_that_it_solves(given, expected):
    planned = metarl.plan(*given.split(), *["algo=q_learning"] * ("half" not in given))
    assert reference_returns(planned).get(BAYES_OPTIMAL) == pytest.approx(expected)


def test_the_told_return_is_over_the_jobs_own_test_tasks():
    told = reference_returns(plan("env=gridworld env.test_tasks.goal=[[0,0],[4,4]]"))
    assert told == {TOLD: pytest.approx(4 * (15 + 8 - 0.7) / 2)}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("env=bandit env.test_tasks.probabilities=[0.1,0.9]", "has 2 numbers, but env.arms is 5"),
        ("env=bandit env.train_tasks.probabilities=[0,1]", "is a vector: give"),
        ("env=bandit env.arms=2 env.test_list=[{probabilities:[0,2]}]", "or equal to 1"),
        ("env=bandit env.arms=1", "env.arms=1: must be greater"),
        ("env=bandit env.arms=1000 env.test_draws=10000", "10,000,000 numbers"),
        ("env=mdp env.states=101", "env.states=101: must be less"),
        ("env=mdp env.test_draws=null", "a test task has no mdp_seed"),
        ("env=gridworld env.test_tasks.goal=[5,0]", "must be a cell of the grid"),
        ("env=gridworld env.test_list=[{goal:[1,1]},{}]", "a test task has no goal"),
    ],
)
def test_a_bad_task_is_refused_in_one_line(given, message):
    with pytest.raises(UserError, match=message):
        plan(given)


def test_the_held_out_families_by_hand():
    dock = gymnasium.make("metarl.envs.held_out:HiddenDock-v0", dock=2.0)
    [start, _], _ = dock.reset(seed=0)
    steps = [dock.step(2)[:2] for _ in range(14)]
    assert steps[1][0] == pytest.approx([start + 0.08 + 0.144, 0.144])
    assert {reward for _, reward in steps} == {-2, 50} and steps[-1][1] == -2

    boat = gymnasium.make("metarl.envs.held_out:TurnedBoat-v0", turn=90.0, current_x=0.5)
    [x, y, *_], _ = boat.reset(seed=0)
    seen, reward, *_ = boat.step(np.float32([1, 0]))
    assert seen == pytest.approx([x + 0.15, y + 0.3, 0.15, 0.3])
    assert reward == pytest.approx(-np.hypot(*seen[:2]))
