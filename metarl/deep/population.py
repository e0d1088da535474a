"""A population of deep learners, stepping in lock-step."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from metarl.control import new_controls, set_all, watches_steps
from metarl.deep import step
from metarl.deep.arena import Arena, space_sizes
from metarl.deep.learner import Batch, DeepLearner, Networks, Steering
from metarl.deep.networks import Network, count_weights, xavier
from metarl.deep.program import Program
from metarl.deep.replay import Replay, row_width, split_rows
from metarl.errors import UserError
from metarl.jit import Call
from metarl.protocols import Footprint, Parameters, Rows, Setup, Task
from metarl.store.rows import blank_rows
from metarl.streams import STREAM, Keys, derive


def learner_sizes(setup: Setup) -> tuple[int, int]:
    """How many numbers the learner observes, and how many an action holds."""
    observations, actions = space_sizes(setup.env)
    return observations + (setup.augmentation.inputs if setup.augmentation else 0), actions


def network_sizes(setup: Setup) -> dict[str, tuple[int, ...]]:
    return setup.learner.networks(*learner_sizes(setup))


def require_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError("device=cuda, but PyTorch finds no GPU here; use device=cpu")


class DeepPopulation:
    """Its parameters are each network's weights and then its target's, network after network."""

    columns: Sequence[str] = ("eval_return", "success", "updates")

    def __init__(self, setup: Setup, members: int, steps: int) -> None:
        require_device(setup.device)
        self.setup, self.size = setup, members
        learner: DeepLearner = setup.learner
        observations, actions = learner_sizes(setup)
        width, batch = row_width(observations, actions), learner.batch_size

        def floats(*shape: int) -> np.ndarray:
            return np.zeros((members, *shape), np.float32)

        self.nets = {
            name: Network.zeros(sizes, members, setup.device)
            for name, sizes in network_sizes(setup).items()
        }
        self.arena = self.new_arena(starts=1, evaluating=False)
        self.replay = Replay(floats(min(steps, learner.replay_size), width), np.zeros(members, int))
        self.updates = np.zeros(members, np.int64)
        self._drift = torch.zeros((members, 1, actions), device=setup.device)
        self._members = step.Members(
            controls=new_controls(setup, members),
            keys=np.zeros(members, np.uint64),
            streams=np.zeros(members, STREAM),
            rows=blank_rows(members),
            updates=self.updates,
            acting=np.zeros(members, bool),
            critic_due=np.zeros(members, bool),
            actor_due=np.zeros(members, bool),
            transition=floats(width),
            steering=floats(1, len(Steering._fields)),
            draw=floats(1, actions),
            batch=floats(batch, width),
            batch_noise=floats(learner.noise_draws * batch * actions),
            td_error=floats(1),
        )
        self._calls: dict[int, tuple[Call, Call, Call]] = {}

    @staticmethod
    def footprint(setup: Setup, steps: int) -> Footprint:
        learner, sizes = setup.learner, network_sizes(setup).values()
        weights = sum(map(count_weights, sizes))
        replay = min(steps, learner.replay_size) * row_width(*learner_sizes(setup))
        seconds = setup.env.max_steps * (2e-5 + 1.5e-10 * weights * learner.batch_size)
        best_size = 16 if setup.device == "cpu" else 1024
        state = 4 * (4 * weights + replay)
        return Footprint(8 * weights, state, best_size, seconds, learner.warmup_steps, True)

    @staticmethod
    def initial_parameters(setup: Setup, key: int) -> np.ndarray:
        rng = np.random.default_rng(key)
        weights = [xavier(sizes, rng) for sizes in network_sizes(setup).values()]
        return np.concatenate([np.tile(each, 2) for each in weights])

    @property
    def parameters(self) -> Parameters:
        return torch.cat(self._weights(), dim=1).cpu().numpy()

    def load(self, parameters: Parameters) -> None:
        """Take these parameters, and keep all else."""
        weights = self._weights()
        pieces = torch.from_numpy(parameters).split([each.shape[1] for each in weights], dim=1)
        for destination, piece in zip(weights, pieces, strict=True):
            destination.copy_(piece)

    def restart(self, parameters: Parameters) -> None:
        self.load(parameters)
        for net in self.nets.values():
            for state in (net.mean, net.square, net.steps):
                state.zero_()
        self.replay.stored[:] = 0
        self._members.controls[:] = new_controls(self.setup, self.size)

    def assign(self, tasks: Sequence[Task], changed: bool) -> None:
        self.arena.enter(self.setup.env.world(tasks, changed, evaluating=False))
        self._to_evaluate: tuple[Sequence[Task], bool] | None = tasks, changed

    def warm_up(self, keys: Keys, budget: np.ndarray) -> None:
        left, episode = budget.copy(), 0
        while left.any():
            left -= self._play(derive(keys, episode), left, step.RANDOM)["steps"]
            episode += 1

    def learn(self, keys: Keys, budget: np.ndarray) -> Rows:
        return self._play(keys, budget, step.LEARNING)

    def trial(self, keys: Keys, budget: np.ndarray) -> Rows:
        set_all(self.setup.controller, self._members.controls, True)
        return self._play(keys, budget, step.FROZEN)

    def evaluate(self, rows: Rows) -> None:
        env, (arena, act) = self.setup.env, self._evaluation
        starts = env.evaluation_starts
        if self._to_evaluate:
            tasks, changed = self._to_evaluate
            repeated = [task for task in tasks for _ in range(starts)]
            arena.enter(env.world(repeated, changed, evaluating=True))
            self._to_evaluate = None
        arena.slots.streams["state"] = derive(np.zeros(1, np.uint64), range(starts))
        wanted = (rows["steps"] > 0) | (self.replay.stored == 0)  # not those that sat out
        arena.slots.budget[:] = env.max_steps * wanted[:, None]
        running = arena.reset()
        while running:
            act.run()
            running = arena.step()
        rows["eval_return"] = np.where(rows["diverged"], np.nan, arena.slots.total_reward.mean(1))

    def new_arena(self, starts: int, evaluating: bool) -> Arena:
        return Arena(self.setup.env, self.size, starts)

    def greedy_arena(self, starts: int) -> tuple[Arena, Program]:
        """An arena to try the greedy policy in, and the program that sets its actions."""
        arena = self.new_arena(starts, evaluating=True)
        args, everyone = (self.nets, arena.slots.observation), np.ones(self.size, bool)
        greedy = self.setup.learner.greedy
        return arena, Program(greedy, args, arena.slots.action, everyone, *self._backend)

    def _play(self, keys: Keys, budget: np.ndarray, mode: int) -> Rows:
        members, arena = self._members, self.arena
        before_acting, remember, after_learning = (call.run for call in self._bookkeeping(mode))
        act = [] if mode == step.RANDOM else [self._explore.run]
        learn = [program.run for program in self._updates] if mode == step.LEARNING else []
        stages: list[Callable[[], object]] = [before_acting, *act, arena.step, remember, *learn]

        members.keys[:] = keys
        arena.slots.budget[:, 0] = np.minimum(budget, self.setup.env.max_steps)
        self._drift.zero_()
        self._begin_episode.run()
        running = arena.reset()
        while running:
            for stage in stages:
                stage()
            running = after_learning()
        return members.rows.copy()

    def _weights(self) -> list[Tensor]:
        return [each for net in self.nets.values() for each in (net.weights, net.target_weights)]

    @cached_property
    def _begin_episode(self) -> Call:
        return step.begin_episode.bind(self._members, self.arena.slots)

    def _bookkeeping(self, mode: int) -> tuple[Call, Call, Call]:
        if mode not in self._calls:
            learner, _, controller, transform, *_ = self.setup
            arrays = self._members, self.arena.slots
            sampling = self.replay, transform, learner.policy_delay, watches_steps(controller)
            self._calls[mode] = (
                step.before_acting.bind(controller, *arrays, learner.learning_rate, mode),
                step.remember.bind(controller, *arrays, *sampling, mode),
                step.after_learning.bind(controller, *arrays, mode),
            )
        return self._calls[mode]

    @cached_property
    def _explore(self) -> Program:
        members, slots = self._members, self.arena.slots
        args = (self.nets, slots.observation, members.draw, self._drift, members.steering)
        function = partial(_explore, self.setup.learner)
        return Program(function, args, slots.action, members.acting, *self._backend)

    @cached_property
    def _updates(self) -> list[Program]:
        members, learner = self._members, self.setup.learner
        args = (self.nets, members.batch, members.batch_noise, members.steering)
        due = {True: members.actor_due}
        if learner.policy_delay > 1:
            due[False] = members.critic_due
        update = partial(_update, learner, learner_sizes(self.setup)[0])
        return [
            Program(partial(update, with_actor), args, members.td_error, active, *self._backend)
            for with_actor, active in due.items()
        ]

    @cached_property
    def _evaluation(self) -> tuple[Arena, Program]:
        return self.greedy_arena(self.setup.env.evaluation_starts)

    @property
    def _backend(self) -> tuple[str, bool]:
        return self.setup.device, self.setup.eager


def _explore(
    learner: DeepLearner,
    nets: Networks,
    observation: Tensor,
    draw: Tensor,
    drift: Tensor,
    steering: Tensor,
) -> Tensor:
    return learner.explore(nets, observation, draw, drift, Steering(*steering.split(1, dim=-1)))


def _update(
    learner: DeepLearner,
    observations: int,
    with_actor: bool,
    nets: Networks,
    rows: Tensor,
    noise: Tensor,
    values: Tensor,
) -> Tensor:
    """One learning step. Returns each member's δ for the first row of its minibatch."""
    fields = split_rows(rows, observations)
    draws = noise.unflatten(1, (learner.noise_draws, *fields[1].shape[1:])).unbind(1)
    batch, steering = Batch(*fields, draws), Steering(*values.split(1, dim=-1))
    td_errors = learner.update_critic(nets, batch, steering)
    if with_actor:
        learner.update_actor(nets, batch, steering)
    return td_errors[:, 0]
