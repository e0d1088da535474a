"""A belief for few states and actions, with an exact posterior.

A step's mean reward is the sum of two cells: one for its pair of a state and an action, and one for
its outcome, which is a state or, last, an ending. The cells have independent Gaussian priors, and
each pair's outcomes are Dirichlet. A pair is numbered state × actions + action.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from metarl.deep.vector_env import VectorEnv
from metarl.meta.context.prior import LEAST_NOISE, Evidence, FittingWrapper, Prior
from metarl.meta.context.wrapper import BeliefWrapper, Transition

ACTION_FEATURES, SHARED_FEATURES = 4, 4
MOST_OFFSET = 3  # in the rewards' unit; with more, a slight chance of an ending would drown them


@dataclass(frozen=True)
class TableBelief:
    """Its inputs are the share of the trial and of the episode that is over, the best reward and
    the best value here; then for each action its value and its reward, less the best, the
    reward's spread, and 1/(1 + visits). Values are from a plan that hopes for one spread more.
    """

    states: int
    actions: int
    max_steps: int
    trial_episodes: int
    horizon: int

    @property
    def pairs(self) -> int:
        return self.states * self.actions

    @property
    def cells(self) -> int:
        return self.pairs + self.states + 1

    @property
    def inputs(self) -> int:
        return SHARED_FEATURES + ACTION_FEATURES * self.actions

    @property
    def parameter_sizes(self) -> tuple[int, ...]:
        return 2, self.cells, self.cells, self.pairs, (self.states + 1) * self.pairs, 1

    @property
    def state_size(self) -> int:
        return self.cells * (self.cells + 1) + self.pairs * (2 * self.states + 3) + 2

    def initial_parameters(self, key: int) -> np.ndarray:
        third, outcomes = np.full(self.cells, 1 / 3), self.states + 1
        chances = np.full(outcomes * self.pairs, 1 / outcomes)
        return np.concatenate([[0, 0], 0 * third, third, third[: self.pairs], chances, [1]])

    def wrap(self, envs: VectorEnv, parameters: Sequence[Tensor], learning: Any) -> BeliefWrapper:
        kind = BeliefWrapper if envs.setup.testing else FittingWrapper
        return kind(self, envs, Prior(*parameters), learning)

    def blank(self, parameters: Sequence[Tensor], slots: int) -> Evidence:
        prior, pairs = Prior(*parameters), self.pairs
        moments = prior.mean, prior.variance.diag_embed()
        shapes = (self.states + 1, pairs), (self.states + 1, pairs), (pairs,), (2,)
        return Evidence(
            *(each[:, None].repeat_interleave(slots, dim=1) for each in moments),
            *(prior.mean.new_zeros(len(prior.mean), slots, *shape) for shape in shapes),
        )

    def observe(
        self, parameters: Sequence[Tensor], gathered: Sequence[Tensor], step: Transition
    ) -> Tensor:
        prior, evidence = Prior(*(each[:, None] for each in parameters)), Evidence(*gathered)
        self._add(prior, evidence, step)
        episodes, steps = evidence.clock.split(1, dim=-1)
        progress = ((episodes + steps / self.max_steps) / self.trial_episodes).clamp(max=1)
        visits = evidence.counts.sum(dim=-2)
        counts = evidence.counts + prior.strength[..., None] * prior.chances.unflatten(
            -1, (-1, self.pairs)
        )
        chances = counts / (visits + prior.strength)[..., None, :]
        own, shared = evidence.mean.split([self.pairs, self.states + 1], dim=-1)
        mean = own + (chances * shared[..., None]).sum(dim=-2)
        spread = (chances * self.variances(evidence.covariance)).sum(dim=-2).clamp(min=1e-8).sqrt()
        centre, scale = prior.unit.split(1, dim=-1)  # an offset makes endings good or bad
        offset = torch.where(scale > 0, centre * scale, centre * 1e30).clamp(
            -MOST_OFFSET, MOST_OFFSET
        )
        hoped = mean + offset + (1 - progress) * spread
        q = plan(hoped, chances[..., :-1, :], self.horizon)

        def here(table: Tensor) -> Tensor:
            return (table.unflatten(-1, (self.states, -1)) * step.next_observation[..., None]).sum(
                -2
            )

        mean, q = here(mean), here(q)
        best, value = mean.amax(-1, keepdim=True), q.amax(-1, keepdim=True)
        shared = (
            progress,
            steps / self.max_steps,
            _squash(best),
            _squash(value / self.horizon - offset),
        )
        each = (
            _squash(q - value),
            _squash(mean - best),
            _squash(here(spread)),
            1 / (1 + here(visits)),
        )
        return torch.cat([step.next_observation, *shared, *each], dim=-1)

    def variances(self, covariance: Tensor) -> Tensor:
        """Of the mean reward for each outcome of each pair, as [..., outcomes, pairs]."""
        pairs, each = self.pairs, covariance.flatten(-2)[..., :: self.cells + 1]
        return (
            each[..., pairs:, None] + each[..., None, :pairs] + 2 * covariance[..., pairs:, :pairs]
        )

    def _add(self, prior: Prior, evidence: Evidence, step: Transition) -> None:
        """Kalman's update for the reward, and a count for the outcome."""
        pair = (step.moved * step.observation)[..., None] * step.action[..., None, :]
        pair = pair.flatten(-2)
        reward = step.reward - prior.unit[..., :1]
        episodes, steps = evidence.clock.split(1, dim=-1)
        early = step.terminated * (steps + 1 < self.max_steps)  # else nothing was cut short
        reached = torch.cat([(1 - early) * step.next_observation, early], dim=-1)
        cells = torch.cat([pair, step.moved * reached], dim=-1)
        column = (cells[..., None, :] @ evidence.covariance)[..., 0, :]
        variance = (column * cells).sum(-1, keepdim=True) + (prior.noise * pair).sum(
            -1, keepdim=True
        )
        surprise = reward * prior.unit[..., 1:] - (evidence.mean * cells).sum(-1, keepdim=True)
        gain = column / variance.clamp(min=LEAST_NOISE)
        evidence.mean.add_(gain * surprise)
        evidence.covariance.sub_(gain[..., None] @ column[..., None, :])
        evidence.counts.add_(reached[..., None] * pair[..., None, :])
        evidence.sums.add_(reached[..., None] * (reward * pair)[..., None, :])
        evidence.squares.add_(reward * reward * pair)
        evidence.clock.copy_(
            torch.cat([episodes + step.ended, (steps + step.moved) * (1 - step.ended)], -1)
        )


def plan(rewards: Tensor, chances: Tensor, horizon: int) -> Tensor:
    """Q by backward induction, from [..., pairs] and [..., states, pairs]."""
    q, states = rewards, chances.shape[-2]
    for _ in range(horizon - 1):
        q = rewards + (q.unflatten(-1, (states, -1)).amax(-1)[..., None, :] @ chances)[..., 0, :]
    return q


def _squash(values: Tensor) -> Tensor:
    return values * (1 + values.abs()).rsqrt()
