"""Two runs serve all three figures: Reptile, tested at several k, and learning from scratch."""

CHECKPOINTS = [1, 5, 10, 15, 20, 25, 30, 35, 40]
PENDULUM = ["algo=ddpg", "env=pendulum", "seed=paper"]

RUNS = {
    "none": [*PENDULUM, "meta=none"],
    "reptile": [*PENDULUM, "meta=reptile", f"meta.checkpoints={CHECKPOINTS}"],
}

QUICK = [
    "paper_seeds=3",
    "meta.episodes_per_task=3",
    "trainer.episodes=20",
    "env.test_tasks.length=[0.5,1.5]",
]
