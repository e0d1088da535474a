"""Stored agents acting greedily, a step at a time, from the first start of the evaluation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from metarl.inspection.agents import Agent, StoredSeed
from metarl.protocols import UNLIMITED, Quota, World
from metarl.streams import STREAM, derive
from metarl.tabular.numbering import numbered
from metarl.tabular.policy import greedy_action
from metarl.tabular.population import TabularPopulation, count_actions, table_shape
from metarl.trainer.phase import evaluation_keys

MOST_REHEARSALS = 10  # episodes


class Rollout:
    """Iterating plays `agents[index]`, and yields the return so far at the start and each step.

    The world has slots for all the agents' tasks, so that their pictures share a scale.
    """

    def __init__(self, stored: StoredSeed, agents: Sequence[Agent], index: int) -> None:
        self._stored, self._index = stored, index
        env, tasks, changed = stored.setup.env, [a.task for a in agents], agents[index].changed
        self.slot = index * env.evaluation_starts
        self._keys = evaluation_keys([stored.seed] * len(agents))
        self._table = table_of(stored, agents[index])
        if self._table is not None:
            slots = [task for task in tasks for _ in range(env.evaluation_starts)]
            self.world: World = env.world(slots, changed, evaluating=True)
            return
        population: Any = stored.setup.learner.population(stored.setup, len(agents), 1)
        population.restart(np.stack([agents[index].parameters] * len(agents)))
        population.assign(tasks, changed)
        if stored.setup.augmentation and agents[index].stage != "initial":
            from metarl.deep.bookkeeping import FROZEN  # slow to import

            # What it had inferred about the task is not stored, so it plays on it again.
            one, keys = np.ones(len(agents), np.int64), derive(self._keys, UNLIMITED)
            for episode in range(min(stored.experiment.test_episodes, MOST_REHEARSALS)):
                population.collector.collect(
                    Quota(keys, episode * one, one, UNLIMITED * one), FROZEN
                )
        self._collector = population.evaluator()
        self.world = self._collector.envs.world

    def state_values(self) -> np.ndarray | None:
        """What a tabular learner expects from each observation."""
        if (table := self._table) is None:
            return None
        return np.array([self._stored.setup.learner.value(table, s) for s in range(len(table))])

    def __iter__(self) -> Iterator[float]:
        return self._by_networks() if self._table is None else self._by_table(self._table)

    def _by_table(self, table: np.ndarray) -> Iterator[float]:
        setup, rng = self._stored.setup, np.zeros(1, STREAM)
        rng["state"] = derive(self._keys[:1], 0)
        world = numbered(setup.env, self.world)
        state, total = world.reset(self.slot, rng[0]), 0.0
        yield total
        for _ in range(setup.env.max_steps):
            action = greedy_action(table, state, count_actions(setup))
            state, reward, terminated, truncated = world.step(self.slot, action, rng[0])
            total += reward
            yield total
            if terminated or truncated:
                return

    def _by_networks(self) -> Iterator[float]:
        from metarl.deep.bookkeeping import GREEDY  # slow to import, and tables do without it

        one = (np.arange(len(self._keys)) == self._index).astype(np.int64)
        for _ in self._collector.steps(Quota(self._keys, 0 * one, one, UNLIMITED * one), GREEDY):
            yield float(self._collector.envs.slots.total_reward[self._index, 0])


def table_of(stored: StoredSeed, agent: Agent) -> np.ndarray | None:
    """The agent's table, or None if it has networks."""
    if not issubclass(stored.experiment.population, TabularPopulation):
        return None
    return agent.parameters.reshape(table_shape(stored.setup))
