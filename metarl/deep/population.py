"""A population of deep agents: their state, a collector to fill it and an updater to learn."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import Tensor
from torch.utils._pytree import tree_leaves

from metarl.control import (
    check_teaching,
    control_type,
    new_controls,
    set_all,
    watches_steps,
    with_own_arrays,
)
from metarl.deep.bookkeeping import FROZEN, GREEDY, LEARNING, RANDOM, Members
from metarl.deep.buffer import Buffer
from metarl.deep.collector import Collector
from metarl.deep.data import Spaces
from metarl.deep.encoding import (
    RealActions,
    action_decoder,
    count_features,
    place_values,
    real_features,
)
from metarl.deep.experience import Episodes
from metarl.deep.experience.updater import Learning, Updater, columns_of
from metarl.deep.networks import Architecture, Network, count_weights
from metarl.deep.normaliser import (
    count_statistics,
    load_statistics,
    new_normaliser,
    publish_all,
    statistics,
)
from metarl.deep.vector_env import VectorEnv
from metarl.errors import UserError
from metarl.protocols import UNLIMITED, Footprint, Parameters, Quota, Scalars, Setup, Task, World
from metarl.protocols.hooks import EnvHooks
from metarl.streams import Keys


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda, but PyTorch finds no GPU here; use device=cpu")


def with_spaces(setup: Setup) -> Setup:
    """Tell the agent the sizes of what it sees and does."""
    env, decoder = setup.env, action_decoder(setup.env.action_space)
    choices = () if isinstance(decoder, RealActions) else tuple(decoder.counts.tolist())
    added = setup.augmentation.inputs if setup.augmentation else 0
    sizes = count_features(env.observation_space) + added, count_features(env.action_space)
    states = int(seen.n) if isinstance(seen := env.observation_space, Discrete) else 0
    return setup._replace(learner=setup.learner.for_spaces(Spaces(*sizes, choices, states)))


def _network_sizes(setup: Setup) -> dict[str, tuple[int, ...]]:
    return setup.learner.networks(*setup.learner.spaces[:2])


class AgentPopulation:
    """Its parameters are each network's weights and then its target's, network after network.

    Those of the augmentation follow, and last, under `normalise`, the running statistics.
    """

    columns: Sequence[str] = ("eval_return", "success", "updates")
    most_episodes = 512

    def __init__(self, setup: Setup, members: int, steps: int) -> None:
        require_device(setup.device)
        self._pristine = setup.controller
        self.setup, self.size = (setup := with_own_arrays(with_spaces(setup))), members
        agent, env = setup.learner, setup.env
        self.experience = experience = agent.experience
        self.nets = {
            name: self._new_network(Architecture(sizes, agent.activation, agent.layer_norm))
            for name, sizes in _network_sizes(setup).items()
        }
        added = setup.augmentation.parameter_sizes if setup.augmentation else ()
        self.added = [self._new_tensor(size) for size in added]
        real = np.zeros(agent.spaces.observations, bool)
        own = real_features(env.observation_space)
        real[: len(own)] = own
        self.normaliser = new_normaliser(real, members, agent)
        self._publish = publish_all.bind(self.normaliser)
        shape = members, max(1, experience.capacity(steps, env.max_steps)), columns_of(agent).width
        self.buffer = Buffer(np.zeros(shape, np.float32), np.zeros(members, np.int64))
        self.controls, self.updates = new_controls(setup, members), np.zeros(members, np.int64)
        places = np.zeros((2, sum(agent.spaces[:2])), np.int64)
        places[0, : len(own)] = place_values(env.observation_space)
        places[1, len(real) :] = place_values(env.action_space)
        self._members = Members(
            controls=self.controls,
            steering=np.zeros((members, 1, 4), np.float32),
            updates=self.updates,
            fresh=np.zeros(members, np.int64),
            earlier=np.zeros(members, np.int64),
            due=np.zeros(members, bool),
            diverged=np.zeros(members, bool),
            learning_rate=float(agent.learning_rate),
            places=places,
        )
        self.collector = self._new_collector(experience.envs, None)
        self.rows = self.collector.actors.rows

    @staticmethod
    def footprint(setup: Setup, steps: int) -> Footprint:
        setup = with_spaces(setup)
        check_teaching(setup.controller)
        agent, experience, max_steps = setup.learner, setup.learner.experience, setup.env.max_steps
        if isinstance(experience, Episodes) and watches_steps(setup.controller):
            name = type(agent).__name__
            raise UserError(f"this controller needs TD errors, which {name} does not form")
        weights = sum(map(count_weights, _network_sizes(setup).values()))
        others = sum(setup.augmentation.parameter_sizes) if setup.augmentation else 0
        others += count_statistics(agent)
        buffer = experience.capacity(steps, max_steps) * columns_of(agent).width
        buffer += experience.capacity(steps, max_steps) * agent.working_size
        if setup.augmentation:
            buffer += setup.augmentation.state_size * (
                experience.envs + setup.env.evaluation_starts
            )
        seconds = 2e-5 / experience.envs + 1.5e-10 * weights * experience.samples_per_step
        return Footprint(
            parameter_bytes=4 * (2 * weights + others),
            state_bytes=4 * (4 * weights + others + buffer) + control_type(setup).itemsize,
            best_size=16,
            episode_seconds=max_steps * seconds,
            warmup_steps=experience.warmup_steps,
            uses_device=True,
            updates_each_step=experience.period == 1,
        )

    @staticmethod
    def initial_parameters(setup: Setup, key: int) -> np.ndarray:
        setup, rng = with_spaces(setup), np.random.default_rng(key)
        agent, sizes = setup.learner, _network_sizes(setup)
        parts = [np.tile(agent.initial_weights(name, sizes[name], rng), 2) for name in sizes]
        parts += [setup.augmentation.initial_parameters(key)] if setup.augmentation else []
        parts += [np.zeros(count_statistics(agent))]
        return np.concatenate(parts, dtype=np.float32)

    @property
    def parameters(self) -> Parameters:
        weights = torch.cat(self._weights(), dim=1).cpu().numpy()
        normalising = self.normaliser.enabled
        return np.hstack([weights, statistics(self.normaliser)]) if normalising else weights

    def load(self, parameters: Parameters) -> None:
        """Take these parameters, and keep all else."""
        weights = self._weights()
        *pieces, rest = np.split(parameters, np.cumsum([each.shape[1] for each in weights]), axis=1)
        for destination, piece in zip(weights, pieces, strict=True):
            destination.copy_(torch.from_numpy(piece))
        if self.normaliser.enabled:
            load_statistics(self.normaliser, rest)

    def restart(self, parameters: Parameters) -> None:
        self.load(parameters)
        for net in self.nets.values():
            for state in (net.mean, net.square, net.steps):
                state.zero_()
        members = self._members
        counts = self.buffer.stored, members.fresh, members.earlier
        for array in (*counts, members.steering, members.diverged):
            array[:] = 0
        for own, first in zip(
            *map(tree_leaves, (self.setup.controller, self._pristine)), strict=True
        ):
            if isinstance(own, np.ndarray):
                own[...] = first
        self.controls[:] = new_controls(self.setup, self.size)
        self.collector.envs.forget()
        self._world: World | None = None

    def assign(self, tasks: Sequence[Task], changed: bool) -> None:
        """There may also be a task for each env, which then keeps nothing of the one before."""
        self._tasks, self._changed, self._evaluator_is_stale = tasks, changed, True
        if not changed:  # of a change in mid-run, the agent is not told
            self.collector.memory.zero_()
            self._members.earlier[:] = self.buffer.stored
        if len(tasks) > self.size:
            self.collector.envs.forget()
            self._world = None
        left, self._world = self._world, self._enter(self.collector, evaluating=False)
        if left is not None:
            self._hooks.carry_over(left, self._world)

    def warm_up(self, keys: Keys, budget: np.ndarray) -> None:
        quota = Quota(keys, np.zeros_like(budget), np.full_like(budget, UNLIMITED), budget.copy())
        while quota.steps.any():
            self.collector.collect(quota._replace(duration=UNLIMITED), RANDOM)
            quota.next_episode[:] = self.collector.actors.tally["next_episode"]
            quota.steps[:] = self.collector.envs.slots.budget * ~self._members.diverged
        self._publish.run()

    def learn(self, quota: Quota) -> None:
        updater, tally = self._updater, self.collector.actors.tally
        duration = self.experience.round_steps(quota.duration, self._members.steering[:, 0, 3])
        self.collector.collect(quota._replace(duration=duration), LEARNING, updater.after_step)
        played = tally["ended"] > 0
        used_up = (tally["ended"] == quota.episodes) | (tally["steps"] == quota.steps)
        updater.after_round(played & used_up & quota.final)
        self._publish.run()  # so that `parameters` is the policy that is evaluated
        last = np.arange(self.size) * (len(self.rows) // self.size) + tally["ended"] - 1
        self.rows["diverged"][last[played]] = self._members.diverged[played]

    def trial(self, quota: Quota) -> None:
        set_all(self.setup.controller, self.controls, True)
        learned = [(part, part.clone()) for part in self.collector.envs.evidence]
        self.collector.collect(quota, FROZEN)
        for part, before in learned:
            part.copy_(before)

    def evaluate(self, keys: Keys, wanted: np.ndarray) -> dict[str, np.ndarray]:
        evaluator = self.evaluator()
        starts = wanted * self.setup.env.evaluation_starts
        evaluator.collect(Quota(keys, 0 * starts, starts, np.full_like(starts, UNLIMITED)), GREEDY)
        return {"eval_return": evaluator.envs.slots.total_reward.mean(axis=1)}

    def evaluator(self) -> Collector:
        """With an env for each start, and in each the memory that learning has left."""
        evaluator = self._evaluator
        if self._evaluator_is_stale:
            self._enter(evaluator, evaluating=True)
            self._evaluator_is_stale = False
        self._hooks.carry_over(self.collector.envs.world, evaluator.envs.world)
        evaluator.memory.copy_(self.collector.memory[:, :1])
        evaluator.envs.forget()
        return evaluator

    def take_scalars(self) -> Scalars:
        return {**self._take_info(), **self._updater.take_scalars()}

    def _take_info(self) -> Scalars:
        info = self._hooks.take_info(self.collector.envs.world)
        return {f"info_{name}": info[name].reshape(self.size, -1, 2).sum(1) for name in info}

    def _new_network(self, architecture: Architecture) -> Network:
        return Network.zeros(architecture, self.size, self.setup.device)

    def _new_tensor(self, size: int) -> Tensor:
        return torch.zeros((self.size, size), device=self.setup.device)

    def _enter(self, collector: Collector, evaluating: bool) -> World:
        envs = collector.envs.slots.state.size // len(self._tasks)
        slots = [task for task in self._tasks for _ in range(envs)]
        collector.envs.enter(self.setup.env.world(slots, self._changed, evaluating), self._tasks)
        return collector.envs.world

    def _new_collector(self, count: int, learning: Collector | None) -> Collector:
        setup, augmentation = self.setup, self.setup.augmentation
        envs = VectorEnv(setup, self.size, count, setup.learner.extras_size)
        if augmentation:
            envs = augmentation.wrap(envs, self.added, learning and learning.envs)
        storage = self.normaliser, self.buffer, self.most_episodes
        return Collector(setup, envs, self.nets, self._members, *storage)

    def _weights(self) -> list[Tensor]:
        own = [each for net in self.nets.values() for each in (net.weights, net.target_weights)]
        return own + self.added

    @property
    def _hooks(self) -> EnvHooks:
        return EnvHooks(self.setup.env)

    @cached_property
    def _updater(self) -> Updater:
        state = self.nets, self._members, self.collector.actors, self.normaliser, self.buffer
        return self.experience.updater(Learning(self.setup, *state))

    @cached_property
    def _evaluator(self) -> Collector:
        return self._new_collector(self.setup.env.evaluation_starts, self.collector)
