"""Time each learner through Python and the command line, on jobs of many shapes.

The shapes are not those that the speed benchmark uses, and nothing was tuned to them.
"""

import tempfile
import time

import pandas as pd

import metarl
from benchmarks import report
from benchmarks.timing import pinned, time_our_command

PENDULUM = "env.test_tasks.length=1.3"
GYM = "env=gym env.id=MountainCarContinuous-v0"
JOBS = (
    f"algo=ddpg {PENDULUM} algo.hidden=[24,8] algo.batch_size=20 trainer.steps=3000 seed=range(40)",
    f"algo=ddpg {GYM} algo.hidden=[400,300] algo.batch_size=100 trainer.steps=1600",
    f"algo=td3 {PENDULUM} algo.hidden=[96,96,96] algo.batch_size=500 trainer.steps=2000",
    f"algo=td3 {GYM} algo.hidden=[48,48] algo.batch_size=37 trainer.steps=2500 seed=range(20)",
    f"algo=sac {PENDULUM} algo.hidden=[200,200] algo.batch_size=32 trainer.steps=1600 seed=0,1,2",
    f"algo=sac {GYM} algo.hidden=[16] algo.batch_size=8 trainer.steps=20000",
    f"algo=ppo {PENDULUM} algo.hidden=[100,50] algo.envs=5 trainer.steps=40000 seed=0,1,2",
    "algo=ppo env=cartpole algo.hidden=[256,256] algo.envs=40 trainer.steps=40000",
    "algo=ppo env=gym env.id=Acrobot-v1 algo.activation=elu algo.epochs=3 trainer.steps=30000",
    "algo=dqn env=cartpole algo.hidden=[120,84] algo.batch_size=128 trainer.steps=6000",
    "algo=dqn env=gym env.id=Taxi-v4 algo.hidden=[24] algo.batch_size=20 trainer.steps=9000",
    "algo=q_learning env=balance seed=range(30)",
    "algo=q_learning env=gym env.id=Taxi-v4 trainer.episodes=300 seed=0,1",
    "algo=actor_critic env=maze trainer.episodes=30000",
    "algo=actor_critic env=gym env.id=FrozenLake-v1 trainer.episodes=200 seed=range(50)",
)
WARM_UP = ("trainer.episodes=1", "trainer.steps=null", "env.max_steps=10")  # to compile


def time_python(*overrides: str) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as folder, pinned(1):
        start = time.perf_counter()
        job = metarl.run(*overrides, "workers=1", "wandb.mode=disabled", f"results_dir={folder}")
        return job.metrics["steps_spent"].sum(), time.perf_counter() - start


def main() -> None:
    rows, numbers = [], []
    for job in JOBS:
        overrides = [*job.split(), "trainer.evaluate=false"]
        time_python(*(each for each in overrides if not each.startswith("seed=")), *WARM_UP)
        steps, seconds = time_python(*overrides)
        command = time_our_command(*overrides)
        cells = f"{steps:,}", f"{steps / seconds:,.0f}", f"{seconds:.1f}", f"{command.seconds:.1f}"
        rows.append([f"`{job}`", *cells])
        numbers.append((job, steps, seconds, command.seconds))
        print(*rows[-1], flush=True)
    header = ["Job", "Steps", "Steps/s in Python", "Python, s", "Command, s"]
    columns = ["job", "steps", "python_seconds", "command_seconds"]
    report.write_table("sizes", header, rows, pd.DataFrame(numbers, columns=columns))


if __name__ == "__main__":
    main()
