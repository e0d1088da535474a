"""Do metarl's defaults learn as well as Stable-Baselines3, in as many steps?

Stable-Baselines3 is installed under .peers/ on first use, which downloads it. Its returns take
minutes each, and are kept under results/benchmarks/learning/.
"""

import argparse
import json
from dataclasses import replace

import pandas as pd

import metarl
from benchmarks.environments import METARL, RESULTS, STABLE_BASELINES, TUNED_BASELINES, Library
from benchmarks.remote import Remote
from benchmarks.report import hardware, markdown_table
from benchmarks.settings import SCORED_EPISODES, Job
from metarl.analysis.intervals import interval

SEEDS, BASELINE_SEEDS = 8, 2
# The steps are those that the settings were tuned for, but for InvertedPendulum's million.
JOBS = (
    Job("ppo", 100_000, env="CartPole-v1"),
    Job("ppo", 1_000_000, env="Acrobot-v1"),
    Job("ppo", 100_000, env="InvertedPendulum-v5"),
    Job("dqn", 50_000, env="CartPole-v1"),
    Job("dqn", 100_000, env="Acrobot-v1"),
    *(Job(learner, 20_000, env="Pendulum-v1") for learner in ("ddpg", "td3", "sac")),
)
NOTES = f"""\
The greedy return when training ends, over {SCORED_EPISODES} episodes: the mean of {SEEDS} seeds
of metarl with its 95% interval, and each seed of Stable-Baselines3.
metarl uses its defaults. Stable-Baselines3's PPO and DQN use the settings that RL Baselines3 Zoo
tuned for each task, and its other learners use metarl's.
"""


def our_returns(job: Job) -> list[float]:
    task = "env=gym", f"env.id={job.env}", f"env.evaluation_starts={SCORED_EPISODES}"
    length = f"trainer.steps={job.length}", f"trainer.evaluate_every={job.length // 2}"
    store = f"results_dir={RESULTS / 'learning'}", "wandb.mode=disabled"
    done = metarl.run(f"algo={job.learner}", *task, *length, f"seed=range({SEEDS})", *store)
    return done.metrics["final_eval_return"].tolist()


def baseline_return(library: Library, job: Job) -> float:
    name = f"{job.learner}_{job.env}_{job.length}_steps_seed_{job.first_seed}.json"
    path = RESULTS / "learning" / library.key / name
    if not path.exists():
        with Remote(library, job) as contestant:
            contestant.train_until(job.length)
            [score] = contestant.returns()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(score))
    return json.loads(path.read_text())


def baseline_returns(job: Job) -> list[float]:
    jobs = [replace(job, first_seed=seed) for seed in range(BASELINE_SEEDS)]
    return [baseline_return(TUNED_BASELINES, each) for each in jobs]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.parse_args()
    rows, seeds = [], []
    for job in JOBS:
        print(f"Training {job.learner} on {job.env}", flush=True)
        ours, theirs = our_returns(job), baseline_returns(job)
        listed = ", ".join(f"{each:,.1f}" for each in theirs)
        rows.append(
            [job.learner.upper(), job.env, f"{job.length:,}", f"{interval(ours):,.1f}", listed]
        )
        seeds += [
            (job.learner, job.env, library.name, seed, value)
            for library, values in ((METARL, ours), (STABLE_BASELINES, theirs))
            for seed, value in enumerate(values)
        ]
    header = [
        "Learner",
        "Task",
        "Steps",
        METARL.name,
        f"{STABLE_BASELINES.name} {STABLE_BASELINES.version}",
    ]
    text = f"{markdown_table(header, rows)}\n{NOTES}`{parser.prog}` on {hardware()}.\n"
    (RESULTS / "learning.md").write_text(text, encoding="utf-8")
    columns = ["learner", "task", "library", "seed", "return"]
    pd.DataFrame(seeds, columns=columns).to_csv(RESULTS / "learning.csv", index=False)
    print(f"\n{text}\nWritten to {RESULTS / 'learning'}.md and .csv")


if __name__ == "__main__":
    main()
