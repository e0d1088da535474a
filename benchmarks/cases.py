"""What the speed benchmark compares, and the ratios that metarl is held to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from benchmarks.environments import (
    EAGER_MAML,
    METARL,
    MUSHROOM,
    RECURRENT_PPO,
    REJAX,
    SBX,
    STABLE_BASELINES,
    WHOLE_JAX,
)
from benchmarks.settings import (
    EPISODE_STEPS,
    MAML_BATCH,
    MAZE_EPISODES,
    PPO_BATCH,
    REJAX_REPLAY_SIZE,
    RL2_BATCH,
    WARMUP_STEPS,
    Job,
)
from benchmarks.timing import (
    CORES,
    Timing,
    multiplication_limit,
    time_loops,
    time_our_command,
    time_peer_command,
)

PENDULUM = ("env=pendulum", "env.test_tasks.length=1")
COMPILED = WARMUP_STEPS + EPISODE_STEPS  # by now a contestant has run all of its code


@dataclass(frozen=True)
class Comparison:
    title: str
    ours: Timing
    peer: Timing
    required: float | None = None
    aim: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours.rate / self.peer.rate


def rounds(job: Job, episodes: int) -> list[int]:
    """Where rounds of so many episodes on the pendulum end."""
    return [*range(COMPILED, job.length, episodes * EPISODE_STEPS), job.length]


def shortened(steps: int, quick: bool) -> int:
    return COMPILED + EPISODE_STEPS if quick else steps


def ddpg(quick: bool) -> list[Comparison]:
    job = Job("ddpg", shortened(6_000, quick))
    entries = [(METARL, job), (SBX, job), (METARL, replace(job, seeds=16)), (STABLE_BASELINES, job)]
    one, sbx, sixteen, sb3 = time_loops(entries, rounds(job, 4))
    title = f"DDPG, 64×64, batch 64, {job.length:,} steps"
    return [
        Comparison(f"{title}, one seed", one, sbx, 2, 3),
        Comparison(f"{title}, one seed", one, sb3, 7),
        Comparison(f"{title}, 16 seeds", sixteen, sbx, 6, 10),
        Comparison(f"{title}, 16 seeds", sixteen, sb3, 20),
        Comparison(f"{title}, 16 seeds", sixteen, multiplication_limit(job)),
    ]


def off_policy(job: Job, required: float, aim: float, quick: bool) -> list[Comparison]:
    job = replace(job, length=shortened(job.length, quick), seeds=16, replay=REJAX_REPLAY_SIZE)
    ours, rejax = time_loops([(METARL, job), (REJAX, job)], rounds(job, 4))
    title = f"{job.learner.upper()}, 64×64, batch 64, {job.length:,} steps, 16 seeds"
    return [Comparison(title, ours, rejax, required, aim)]


def ppo(quick: bool) -> list[Comparison]:
    comparisons = []
    for name, env, peer, rollouts, count, targets in (
        ("the cartpole", "cartpole", REJAX, 50, 10, (2, 3)),
        ("Gymnasium's CartPole-v1", "gym_cartpole", STABLE_BASELINES, 12, 5, (4, 6)),
    ):
        span = PPO_BATCH * (2 if quick else rollouts)
        job = Job("ppo", span * (3 if quick else count), env=env, pause_every=span)
        marks = range(span, job.length + 1, span)
        ours, theirs = time_loops([(METARL, job), (peer, job)], marks)
        title = f"PPO on {name}, 64×64, 16 envs, {job.length:,} steps, one seed"
        comparisons.append(Comparison(title, ours, theirs, *targets))
    return comparisons


def rl2(quick: bool) -> list[Comparison]:
    comparisons, span = [], RL2_BATCH * (1 if quick else 20)
    for width in (64, 128):
        job = Job("ppo", span * (3 if quick else 8), env="bandit", width=width, meta="rl2")
        marks = range(span, job.length + 1, span)
        ours, whole = time_loops([(METARL, job), (WHOLE_JAX, job)], marks)
        title = f"RL², GRU of {width}, 5 arms, 100 pulls, {job.length:,} steps"
        comparisons += [
            Comparison(title, ours, whole, 3, 5),
            Comparison(title, ours, multiplication_limit(job)),
        ]
    job = replace(job, length=RL2_BATCH * (3 if quick else 20), width=64)
    marks = range(RL2_BATCH * (1 if quick else 4), job.length + 1, RL2_BATCH * (1 if quick else 4))
    ours, theirs = time_loops([(METARL, job), (RECURRENT_PPO, job)], marks)
    title = f"RL², GRU of 64, 5 arms, 100 pulls, {job.length:,} steps"
    return [*comparisons, Comparison(title, ours, theirs, 2)]


def maml(quick: bool) -> list[Comparison]:
    span = MAML_BATCH * (1 if quick else 4)
    job = Job("reinforce", span * (3 if quick else 8), env="navigation", meta="maml")
    ours, eager = time_loops([(METARL, job), (EAGER_MAML, job)], range(span, job.length + 1, span))
    title = f"MAML, 64×64, 20 tasks × 20 rollouts, {job.length:,} steps"
    return [Comparison(title, ours, eager, 2.5, 5)]


def td3_command(quick: bool) -> list[Comparison]:
    job = Job("td3", shortened(20_000, quick))
    time_our_command("algo=td3", *PENDULUM, f"trainer.steps={COMPILED}")  # fills the kernel cache
    ours = time_our_command("algo=td3", *PENDULUM, f"trainer.steps={job.length}")
    title = f"Whole command: TD3, {job.length:,} steps, one seed"
    peers = (REJAX, SBX, STABLE_BASELINES)
    return [Comparison(title, ours, time_peer_command(peer, job), 1, 2) for peer in peers]


def ddpg_wide(quick: bool) -> list[Comparison]:
    job = Job("ddpg", shortened(2_000, quick), width=256, batch=256)
    ours, sbx = time_loops([(METARL, job), (SBX, job)], rounds(job, 1))
    title = f"DDPG, 256×256, batch 256, {job.length:,} steps, one seed"
    return [
        Comparison(title, ours, sbx, 1.4, 2),
        Comparison(title, ours, multiplication_limit(job), aim=0.9),
    ]


def maze(quick: bool) -> list[Comparison]:
    seeds = 20 if quick else 1_000
    job = Job("q_learning", MAZE_EPISODES, seeds, env="maze")
    entries = [(METARL, job), (MUSHROOM, replace(job, seeds=1 if quick else 3))]
    loop, mushroom = time_loops(entries, [1, *range(100, job.length + 1, 100)])
    time_our_command("env=maze")  # fills the kernel cache
    command = time_our_command("env=maze", f"seed=range({seeds})")
    title = f"Q-learning in the maze, {job.length} episodes, {seeds:,} seeds"
    # So many seeds would take MushroomRL most of an hour. Its loop's rate is an upper bound.
    bound = replace(mushroom, name=f"{mushroom.name}, loop alone")
    return [
        Comparison(title, loop, mushroom, 300, 1_000),
        Comparison(f"Whole command: {title}", command, bound, 100, 200),
    ]


def workers(quick: bool) -> list[Comparison]:
    if len(CORES) < 2:
        print("Left out: it needs two cores.")
        return []
    seeds, episodes = (4, 20) if quick else (64, 40)
    time_our_command(*PENDULUM, "trainer.episodes=1")  # fills the kernel cache

    def loop_and_whole(count: int, name: str) -> tuple[Timing, Timing]:
        """A loop that spans processes is timed as what the episodes after the first add."""
        job = (*PENDULUM, f"seed=range({seeds})")
        start, whole = (
            replace(time_our_command(*job, f"trainer.episodes={length}", workers=count), name=name)
            for length in (1, episodes)
        )
        steps, seconds = whole.steps - start.steps, whole.seconds - start.seconds
        return replace(whole, steps=steps, seconds=seconds), whole

    loops, wholes = zip(
        loop_and_whole(2, METARL.name), loop_and_whole(1, "metarl, one worker"), strict=True
    )
    title = f"DDPG, {episodes} episodes, {seeds} seeds, two workers"
    return [
        Comparison(title, loops[0], loops[1], 1.8, 2),
        Comparison(f"Whole command: {title}", wholes[0], wholes[1]),
    ]


def context(quick: bool) -> list[Comparison]:
    tasks, seeds = (2, 1) if quick else (40, 2)
    timings = []
    for meta in ("context", "reptile"):
        method = (
            *PENDULUM,
            "algo=ddpg",
            f"meta={meta}",
            "meta.episodes_per_task=10",
            "trainer.episodes=1",
        )
        time_our_command(*method, "meta.tasks=2")  # fills the kernel cache
        timings.append(time_our_command(*method, f"meta.tasks={tasks}", f"seed=range({seeds})"))
    title = f"Whole command: meta=context, {tasks} tasks, {seeds} seeds"
    return [Comparison(title, timings[0], replace(timings[1], name="metarl, meta=reptile"), 0.5)]


def adaptive(quick: bool) -> list[Comparison]:
    comparisons, seeds = [], 8 if quick else 256
    for learner, env, episodes in (("q_learning", "maze", 600), ("actor_critic", "balance", 200)):
        job = Job(learner, episodes, seeds, env)
        entries = [(METARL, replace(job, meta="adaptive")), (METARL, job)]
        ours, fixed = time_loops(entries, [1, *range(50, episodes + 1, 50)])
        title = f"meta=adaptive, env={env}, {episodes} episodes, {seeds} seeds"
        comparisons.append(Comparison(title, ours, replace(fixed, name="metarl, meta=none"), 0.5))
    return comparisons


CASES: dict[str, Callable[[bool], list[Comparison]]] = {
    "ddpg": ddpg,
    "td3": partial(off_policy, Job("td3", 7_000), 2.25, 3),
    "sac": partial(off_policy, Job("sac", 5_000), 2, 3),
    "dqn": partial(off_policy, Job("dqn", 9_000, env="cartpole", pause_every=100), 3, 4),
    "ppo": ppo,
    "rl2": rl2,
    "maml": maml,
    "td3_command": td3_command,
    "ddpg_wide": ddpg_wide,
    "maze": maze,
    "workers": workers,
    "context": context,
    "adaptive": adaptive,
}
