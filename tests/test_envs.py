import math
import os

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import metarl
from metarl.envs.maze_layout import PAPER, grid, tidy
from metarl.errors import UserError

UP, RIGHT, DOWN, LEFT = range(4)
OUR_IDS = [name for name in gymnasium.registry if name.startswith("metarl/")]


def make(name, **settings):
    env = gymnasium.make(f"metarl/{name}-v0", **settings).unwrapped
    env.reset(seed=0)
    return env


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # as Pendulum-v1's own space
@pytest.mark.filterwarnings("ignore:.*value is -?infinity")  # as CartPole-v1's
@pytest.mark.parametrize("name", OUR_IDS)
def test_registered_envs_pass_the_checker_and_render(name):
    env = gymnasium.make(name, render_mode="rgb_array").unwrapped
    check_env(env)
    assert len(np.unique(env.render().reshape(-1, 3), axis=0)) > 1


@pytest.mark.parametrize(("length", "mass", "gravity"), [(0.5, 1, 10), (1, 1, 10), (1.7, 0.6, 4)])
def test_pendulum_matches_gymnasium_step_for_step(length, mass, gravity):
    ours = make("Pendulum", length=length, mass=mass, gravity=gravity)
    theirs = gymnasium.make("Pendulum-v1", g=gravity).unwrapped
    theirs.reset(seed=0)
    theirs.l, theirs.m, theirs.state = length, mass, ours.world.states[0].copy()
    for number, action in enumerate(np.random.default_rng(0).uniform(-3, 3, (200, 1)), 1):
        observation, reward, terminated, truncated, _ = ours.step(action)
        expected = theirs.step(action)
        assert observation == pytest.approx(expected[0], abs=1e-5)
        assert reward == pytest.approx(expected[1], abs=1e-6)
        assert (terminated, truncated) == (False, number == 200)


@pytest.mark.parametrize("body", [(0.5, 0.1, 1.0, 9.8), (0.9, 0.4, 2.0, 3.0)])
@pytest.mark.parametrize("lean", [0.0, 0.05, None])  # it stays up, leaves the track, or falls
def test_cartpole_matches_gymnasium_step_for_step(body, lean):
    names = "length", "pole_mass", "cart_mass", "gravity"
    ours = make("Cartpole", **dict(zip(names, body, strict=True)))
    theirs = gymnasium.make("CartPole-v1")
    theirs.reset(seed=0)
    cart = theirs.unwrapped
    assert (ours.observation_space, ours.action_space) == (
        cart.observation_space,
        cart.action_space,
    )
    cart.length, cart.masspole, cart.masscart, cart.gravity = body
    cart.total_mass, cart.polemass_length = body[1] + body[2], body[0] * body[1]
    cart.state, ended = ours.world.states[0].copy(), [False]
    while not any(ended):
        action = 1 if lean is None else int(cart.state @ (0, 0, 1, 0.3) > lean)
        observation, reward, *ended, info = ours.step(action)
        expected = theirs.step(action)
        assert observation == pytest.approx(expected[0], abs=1e-5)
        assert (reward, *ended) == expected[1:4]
    assert info["is_success"] == (not ended[0])


def test_pendulum_is_evaluated_from_36_fixed_starts():
    starts = metarl.plan().experiment.setup.env.fixed_starts()
    angles = [-math.pi + (i + 0.5) * math.pi / 6 for i in range(12)]
    assert starts == pytest.approx(np.array([(a, s) for a in angles for s in (-2 / 3, 0, 2 / 3)]))


def test_balance_eq_18_and_19():
    env = make("Balance")
    assert env.reset()[0] == 45
    rod = env.world.rods[0]
    rod.angle, rod.speed = math.pi / 6, 2.0
    observation, reward, terminated, *_ = env.step(0)
    speed = 2 + 0.01 * (0.5 * 9.8 * 0.5 * 0.5 - 0.1 * 2 - 1) / (0.5 * 0.5**2)
    assert (rod.speed, rod.angle) == pytest.approx((speed, math.pi / 6 + 0.01 * speed))
    assert reward == pytest.approx(math.cos(rod.angle) - 0.005)
    assert (observation, terminated) == (45 + 31, False)  # 31.2°


def test_balance_by_explicit_euler_moves_the_angle_by_the_old_speed():
    env = make("Balance", integrator="euler")
    rod = env.world.rods[0]
    rod.speed = 2.0
    env.step(1)
    assert (rod.angle, rod.speed) == pytest.approx((0.02, 2 + 0.01 * (1 - 0.1 * 2) / 0.125))


def test_balance_by_runge_kutta_follows_an_exact_solution():
    env = make("Balance", integrator="runge_kutta", gravity=0.0)
    for _ in range(20):
        env.step(1)
    rod, speed = env.world.rods[0], 10 * (1 - math.exp(-0.8 * 0.2))  # θ̈ = 8 − 0.8 θ̇
    assert (rod.speed, rod.angle) == pytest.approx((speed, (8 * 0.2 - speed) / 0.8), rel=1e-8)


def test_balance_by_runge_kutta_keeps_the_energy():
    env = make("Balance", integrator="runge_kutta", friction=0.0)
    for _ in range(30):
        env.step(1)
    rod = env.world.rods[0]
    work = rod.angle + 2.45 * (1 - math.cos(rod.angle))  # of the torque, and of gravity
    assert 0.125 * rod.speed**2 / 2 == pytest.approx(work, rel=1e-6)


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_fall_costs_and_it_ends_the_episode_either_way(terminal):
    env = make("Balance", fall_cost=20.0, terminal_fall=terminal)
    assert env.step(1)[1:4] == (pytest.approx(0.995), False, False)
    env.world.rods[0].angle = math.pi / 3
    reward = pytest.approx(0.5 - 0.005 - 20, abs=0.01)
    assert env.step(1)[1:4] == (reward, terminal, not terminal)


def play_balance(policy, **settings):
    env, steps, done = make("Balance", **settings), 0, False
    observation, _ = env.reset()
    while not done:
        observation, _, terminated, truncated, info = env.step(policy(observation))
        steps, done = steps + 1, terminated or truncated
    return steps, terminated, info["is_success"]


def test_balance_is_held_by_pushing_against_the_angle_and_lost_by_a_steady_push():
    assert play_balance(lambda observation: int(observation < 45)) == (1500, False, True)
    steps, fell, success = play_balance(lambda observation: 1)
    assert steps < 100 and fell and not success


def test_balance_as_printed_hangs_and_so_survives_a_steady_push():
    assert play_balance(lambda observation: 1, gravity_sign=-1, torque=0.5) == (1500, False, False)


def test_balance_as_printed_still_needs_control():
    def held(policy):
        return play_balance(policy, gravity_sign=-1)[2]

    assert held(lambda observation: int(observation < 45))
    assert not held(lambda observation: 1) and not held(lambda observation: int(observation >= 45))


def test_the_built_in_maze_has_every_property_that_the_paper_states():
    before, after = grid(PAPER, False), grid(PAPER, True)
    assert [maze.distances()[maze.goal] for maze in (before, after)] == [14, 14]
    assert (before.walls & ~after.walls).sum() == 1 and (~before.walls & after.walls).sum() == 2
    for maze in (before, after):
        windows = [
            maze.walls[row - 1 : row + 2, column - 1 : column + 2].tobytes()
            for row, column in np.argwhere(~maze.walls)
        ]
        assert len(set(windows)) == len(windows) and maze.count_aliased() == 0
    neither = before._replace(walls=before.walls | after.walls)  # no path of 14 serves both
    assert neither.distances().get(neither.goal, math.inf) > 14


def test_maze_moves_and_rewards():
    env = make("Maze", layout="S.\n#G\n", observation="position")
    assert env.reset()[0] == 5
    assert env.step(DOWN)[:3] == (5, -1.0, False)
    assert env.step(RIGHT)[:3] == (6, -0.1, False)
    assert env.step(DOWN)[:3] == (10, 1.0, True)


def test_maze_opens_and_closes_at_its_change():
    for changed, blocked in ((False, DOWN), (True, RIGHT)):
        env = make("Maze", layout="Sx\noG\n", changed=changed)
        assert env.step(blocked)[1] == -1.0
        assert env.step(RIGHT + DOWN - blocked)[1] == -0.1


def test_slip_replaces_the_move_with_a_uniform_one():
    env = make("Maze", layout="...\n.S.\n..G\n", observation="position", slip=0.4)
    landed = []
    for _ in range(3000):
        env.reset()
        landed.append(env.step(UP)[0])
    shares = np.unique(landed, return_counts=True)[1] / 3000
    assert shares == pytest.approx([0.7, 0.1, 0.1, 0.1], abs=0.03)


@given(
    ending=st.sampled_from(["\n", "\r\n", "\r", " \t\n", "\n\n"]),
    case=st.sampled_from([str, str.lower, str.upper]),
    bordered=st.booleans(),
)
def test_a_maze_as_people_type_it_is_the_clean_one(ending, case, bordered):
    rows = PAPER.split() if bordered else [row[1:-1] for row in PAPER.split()[1:-1]]
    assert tidy(ending + case(ending.join(rows))) == PAPER


def test_a_maze_file_may_have_a_bom_and_any_name(folder):
    (folder / "my mäze (1).txt").write_bytes(PAPER.replace("\n", "\r\n").encode("utf-8-sig"))
    assert metarl.plan("env=maze", "env.layout=my mäze (1).txt").settings["env"]["layout"] == PAPER


@pytest.mark.parametrize(
    ("drawing", "cause"),
    [
        ("S#G", "no path from S to G$"),
        ("SxG", "no path from S to G after its change"),
        ("S..\n\n.G", "ragged: line 3 has 2 cells"),
        ("S.G\nS..", "exactly one start"),
        ("S..", "exactly one goal"),
        ("S.G\n.?.", "line 2 of the maze has '\\?'"),
        (" \n", "empty"),
        ("SG" + "." * 1000, "the limit is 1000"),
    ],
)
def test_a_bad_maze_says_why(drawing, cause):
    with pytest.raises(UserError, match=cause):
        tidy(drawing)


def test_a_layout_that_is_no_regular_file_is_refused_at_once(folder):
    os.mkfifo(folder / "pipe")
    for path in ("/dev/zero", folder / "pipe", folder):
        with pytest.raises(UserError, match="is not a regular file"):
            metarl.plan("env=maze", f"env.layout={path}")
