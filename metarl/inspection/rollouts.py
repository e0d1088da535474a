"""Stored agents acting greedily, a step at a time, from the first start of the evaluation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from metarl.inspection.agents import Agent, StoredSeed
from metarl.protocols import World
from metarl.streams import STREAM, derive
from metarl.tabular.policy import greedy_action
from metarl.tabular.population import TabularPopulation, count_actions, table_shape


class Rollout:
    """Iterating plays `agents[index]`, and yields the return so far at the start and each step.

    The world has slots for all the agents' tasks, so that their pictures share a scale.
    """

    def __init__(self, stored: StoredSeed, agents: Sequence[Agent], index: int) -> None:
        self._stored, self._agents, self._index = stored, agents, index
        env = stored.setup.env
        tasks = [agent.task for agent in agents for _ in range(env.evaluation_starts)]
        self.world: World = env.world(tasks, agents[index].changed, evaluating=True)
        self.slot = index * env.evaluation_starts
        self._key = derive(np.zeros(1, np.uint64), 0)
        self._table = table_of(stored, agents[index])

    def state_values(self) -> np.ndarray | None:
        """What a tabular learner expects from each observation."""
        if (table := self._table) is None:
            return None
        return np.array([self._stored.setup.learner.value(table, s) for s in range(len(table))])

    def __iter__(self) -> Iterator[float]:
        return self._by_networks() if self._table is None else self._by_table(self._table)

    def _by_table(self, table: np.ndarray) -> Iterator[float]:
        setup, rng = self._stored.setup, np.zeros(1, STREAM)
        rng["state"] = self._key
        state, total = self.world.reset(self.slot, rng[0]), 0.0
        yield total
        for _ in range(setup.env.max_steps):
            action = greedy_action(table, state, count_actions(setup))
            state, reward, terminated, truncated = self.world.step(self.slot, action, rng[0])
            total += reward
            yield total
            if terminated or truncated:
                return

    def _by_networks(self) -> Iterator[float]:
        setup, agents = self._stored.setup, self._agents
        population: Any = self._stored.experiment.population(setup, len(agents), 1)
        population.restart(np.stack([agent.parameters for agent in agents]))
        population.assign([agent.task for agent in agents], agents[self._index].changed)
        if setup.augmentation and agents[self._index].stage != "initial":
            # What it had inferred about the task is not stored, so it takes its random steps again.
            keys = derive(np.zeros(1, np.uint64), range(len(agents)))
            population.warm_up(keys, np.full(len(agents), setup.learner.warmup_steps))
        arena, act = population.greedy_arena(setup.env.evaluation_starts)
        arena.enter(self.world)
        arena.slots.streams["state"] = self._key
        arena.slots.budget[self._index, 0] = setup.env.max_steps
        running = arena.reset()
        yield 0.0
        while running:
            act.run()
            running = arena.step()
            yield float(arena.slots.total_reward[self._index, 0])


def table_of(stored: StoredSeed, agent: Agent) -> np.ndarray | None:
    """The agent's table, or None if it has networks."""
    if not issubclass(stored.experiment.population, TabularPopulation):
        return None
    return agent.parameters.reshape(table_shape(stored.setup))
