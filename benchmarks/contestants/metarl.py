"""metarl's trainer, through its Python API."""

from functools import partial

import numpy as np

from benchmarks import settings
from benchmarks.scoring import greedy_return
from benchmarks.settings import Job
from metarl.api.jobs import plan
from metarl.trainer.training import SeedResult, Training

TABULAR = ("maze", "balance")
ENVS = {
    "maze": ["env=maze"],
    "balance": ["env=balance", "trainer.trials=0"],
    "pendulum": ["env=pendulum", "env.test_tasks.length=1"],
    "gym": ["env=gym", "env.id=Pendulum-v1"],
}


def overrides(job: Job) -> list[str]:
    sizes = [f"algo.hidden=[{job.width},{job.width}]", f"algo.batch_size={job.batch}"]
    length = [f"trainer.steps={job.length}", *sizes]
    if job.env in TABULAR:
        length = [f"trainer.episodes={job.length}"]
    method = [f"algo={job.learner}", f"meta={job.meta}"]
    return [*method, *ENVS[job.env], *length, "trainer.evaluate=false"]


class Contestant:
    def __init__(self, job: Job) -> None:
        self.job, self.experiment = job, plan(*overrides(job)).experiment
        self.training = Training(self.experiment, job.seed_range)
        self.learning_steps = 0

    def train_until(self, length: int) -> int:
        """Random steps are not counted, since a population that runs in parts takes some late."""
        training, warm_up = self.training, self.experiment.warmup_steps
        share = (length - warm_up) / (self.job.length - warm_up)
        while not training.finished and (share == 1 or training.fraction < share):
            self.learning_steps += int(training.advance()["steps"].sum())
        return self.learning_steps

    def returns(self) -> list[float]:
        return [self._return(result) for result in self.training.results()]

    def _return(self, result: SeedResult) -> float:
        if self.job.env in TABULAR:
            return float(result.episodes["return"][-settings.MAZE_SCORED_EPISODES :].mean())
        import torch  # which tabular runs do without

        from metarl.deep.population import AgentPopulation

        population = AgentPopulation(self.experiment.setup, members=1, steps=1)
        population.restart(result.weights["final"].reshape(1, -1))
        greedy = partial(self.experiment.setup.learner.greedy, population.nets)

        def policy(observations: np.ndarray) -> np.ndarray:
            return settings.MAX_TORQUE * greedy(torch.from_numpy(observations)[None])[0].numpy()

        return greedy_return(policy)
