"""A run under way: meta-training, then testing. It is the same for tabular and deep learners.

It advances a round at a time and can be pickled between any two, which is all that progress bars
and checkpoints need.
"""

from collections.abc import Iterator, Mapping, Sequence

from metarl.protocols import Rows
from metarl.protocols.hooks import EnvHooks
from metarl.store.rows import SeedResult
from metarl.trainer.experiment import Experiment
from metarl.trainer.meta_training import MetaTraining
from metarl.trainer.records import join
from metarl.trainer.testing import Testing


class Training:
    """Seeds that are `meta_trained`, with what `meta_results` once gave, go straight to testing."""

    def __init__(
        self,
        experiment: Experiment,
        seeds: Sequence[int],
        meta_trained: Mapping[int, SeedResult] | None = None,
    ) -> None:
        self.experiment, self.seeds, self._steps_before = experiment, list(seeds), 0
        self._formed = {seed: meta_trained[seed] for seed in seeds if seed in (meta_trained or {})}  # type: ignore[index]
        self._stage: MetaTraining | Testing = self._next_stage()
        self._pause = EnvHooks(experiment.setup.env).pause

    @property
    def finished(self) -> bool:
        return self._stage.finished

    @property
    def meta_training(self) -> bool:
        return isinstance(self._stage, MetaTraining)

    @property
    def steps_taken(self) -> int:
        return self._steps_before + self._stage.steps_taken

    @property
    def fraction(self) -> float:
        """How much of the work is done, from 0 to 1."""
        done = len(self._formed) * self.experiment.meta_episodes + self._stage.episodes_done
        total = len(self.seeds) * self.experiment.episodes_per_seed
        return done / total if total else float(self.finished)

    def advance(self) -> Rows:
        """Play one round with the current population, and return its rows."""
        stage = self._stage
        try:
            rows = stage.advance()
        finally:
            self._pause()
        self.phase = stage.phase if isinstance(stage, Testing) else "meta_train"
        if isinstance(stage, MetaTraining) and stage.finished:
            self._formed |= {result.seed: result for result in stage.results()}
            self._steps_before += stage.steps_taken
            self._stage = self._next_stage()
        return rows

    def meta_results(self) -> Iterator[SeedResult]:
        """Of the first stage alone, once it is over."""
        return (self._formed[seed] for seed in self.seeds)

    def results(self) -> Iterator[SeedResult]:
        """Each seed's tables and weights, once finished."""
        assert isinstance(self._stage, Testing)
        for seed, episodes, weights, updates in self._stage.results():
            first = self._formed[seed]
            episodes, updates = join(first.episodes, episodes), join(first.updates, updates)
            yield SeedResult(seed, episodes, first.weights | weights, updates)

    def _next_stage(self) -> MetaTraining | Testing:
        experiment = self.experiment
        waiting = [seed for seed in self.seeds if seed not in self._formed]
        for first in range(0, len(waiting), size := experiment.most_meta_members):
            stage = MetaTraining(experiment, waiting[first : first + size])
            if not stage.finished:
                return stage
            self._formed |= {result.seed: result for result in stage.results()}
        return Testing(experiment, {s: self._formed[s].weights["initial"] for s in self.seeds})
