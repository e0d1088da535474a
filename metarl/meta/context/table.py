"""A belief for few states and actions, with an exact posterior over each pair's outcomes.

The pairs' mean rewards are jointly Gaussian, and each pair's next states are Dirichlet. The prior
is fitted to the training tasks by online EM (Cappé and Moulines, 2009). A pair is numbered state ×
actions + action, and an outcome is a state or, last, an ending.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl.deep.vector_env import VectorEnv
from metarl.meta.context.wrapper import BeliefWrapper, Transition
import os
X = lambda k, d: float(os.environ.get(k, d))

ACTION_FEATURES, SHARED_FEATURES = 4, 4
LEAST_NOISE = 1e-3  # a variance, in the rewards' unit
LEAST_STEP = 0.02  # of EM


class Prior(NamedTuple):
    unit: Tensor  # the rewards' centre, and their scale, which is 0 until they have varied
    mean: Tensor
    covariance: Tensor
    noise: Tensor  # the variance of a pair's rewards about their mean
    chances: Tensor  # [outcomes × pairs]
    strength: Tensor  # the visits that `chances` is worth


class Evidence(NamedTuple):
    """Each is [members, slots, ...]."""

    mean: Tensor
    covariance: Tensor
    counts: Tensor  # [outcomes, pairs]
    sums: Tensor  # [outcomes, pairs]: of the rewards, less the unit's centre
    squares: Tensor  # [pairs]: of the same
    clock: Tensor  # episodes that have ended, and steps of this one


@dataclass(frozen=True)
class TableBelief:
    states: int
    actions: int
    max_steps: int
    trial_episodes: int
    horizon: int
    correlated: bool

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
        return 2, self.cells, self.cells**2, self.pairs, (self.states + 1) * self.pairs, 1

    @property
    def state_size(self) -> int:
        return self.cells * (self.cells + 1) + self.pairs * (2 * self.states + 3) + 2

    def initial_parameters(self, key: int) -> np.ndarray:
        third, outcomes = np.full(self.cells, 1 / 3), self.states + 1
        chances = np.full(outcomes * self.pairs, 1 / outcomes)
        return np.concatenate([[0, 0], 0 * third, np.diag(third).ravel(), third[: self.pairs], chances, [1]])

    def wrap(self, envs: VectorEnv, parameters: Sequence[Tensor], learning: Any) -> BeliefWrapper:
        kind = BeliefWrapper if envs.setup.testing else FittingWrapper
        return kind(self, envs, Prior(*parameters), learning)

    def blank(self, parameters: Sequence[Tensor], slots: int) -> Evidence:
        prior, pairs = Prior(*parameters), self.pairs
        moments = prior.mean, prior.covariance.unflatten(1, (self.cells, -1))
        shapes = (self.states + 1, pairs), (self.states + 1, pairs), (pairs,), (2,)
        return Evidence(
            *(each[:, None].repeat_interleave(slots, dim=1) for each in moments),
            *(prior.mean.new_zeros(len(prior.mean), slots, *shape) for shape in shapes),
        )

    def observe(self, parameters: Sequence[Tensor], gathered: Sequence[Tensor], step: Transition) -> Tensor:
        prior, evidence = Prior(*(each[:, None] for each in parameters)), Evidence(*gathered)
        self._add(prior, evidence, step)
        episodes, steps = evidence.clock.split(1, dim=-1)
        progress = ((episodes + steps / self.max_steps) / self.trial_episodes).clamp(max=1)
        visits = evidence.counts.sum(dim=-2)
        counts = evidence.counts + prior.strength[..., None] * prior.chances.unflatten(-1, (-1, self.pairs))
        chances = counts / (visits + prior.strength)[..., None, :]
        own, shared = evidence.mean.split([self.pairs, self.states + 1], dim=-1)
        mean = own + (chances * shared[..., None]).sum(dim=-2)
        spread = (chances * self.variances(evidence.covariance)).sum(dim=-2).clamp(min=1e-8).sqrt()
        offset = prior.unit[..., :1] * prior.unit[..., 1:]  # matters where episodes can end
        hoped = mean + offset + X("BONUS", 1) * (1 - progress) * spread
        q = plan(hoped, chances[..., :-1, :], self.horizon)

        def here(table: Tensor) -> Tensor:
            return (table.unflatten(-1, (self.states, -1)) * step.next_observation[..., None]).sum(-2)

        mean, q = here(mean), here(q)
        best, value = mean.amax(-1, keepdim=True), q.amax(-1, keepdim=True)
        shared = progress, steps / self.max_steps, _squash(best), _squash(value / self.horizon - offset)
        each = _squash(q - value), _squash(mean - best), _squash(here(spread)), 1 / (1 + here(visits))
        return torch.cat([step.next_observation, *shared, *each], dim=-1)

    def variances(self, covariance: Tensor) -> Tensor:
        """Of the mean reward for each outcome of each pair, as [..., outcomes, pairs]."""
        pairs, each = self.pairs, covariance.flatten(-2)[..., :: self.cells + 1]
        return each[..., pairs:, None] + each[..., None, :pairs] + 2 * covariance[..., pairs:, :pairs]

    def _add(self, prior: Prior, evidence: Evidence, step: Transition) -> None:
        """Kalman's update for the reward, and a count for the outcome."""
        pair = (step.moved * step.observation)[..., None] * step.action[..., None, :]
        pair = pair.flatten(-2)
        reward = step.reward - prior.unit[..., :1]
        reached = torch.cat([(1 - step.terminated) * step.next_observation, step.terminated], -1)
        cells = torch.cat([pair, step.moved * reached], dim=-1)
        column = (cells[..., None, :] @ evidence.covariance)[..., 0, :]
        variance = (column * cells).sum(-1, keepdim=True) + (prior.noise * pair).sum(-1, keepdim=True)
        surprise = reward * prior.unit[..., 1:] - (evidence.mean * cells).sum(-1, keepdim=True)
        gain = column / variance.clamp(min=LEAST_NOISE)
        evidence.mean.add_(gain * surprise)
        evidence.covariance.sub_(gain[..., None] * column[..., None, :])
        evidence.counts.add_(reached[..., None] * pair[..., None, :])
        evidence.sums.add_(reached[..., None] * (reward * pair)[..., None, :])
        evidence.squares.add_(reward * reward * pair)
        episodes, steps = evidence.clock.split(1, dim=-1)
        evidence.clock.copy_(torch.cat([episodes + step.ended, (steps + step.moved) * (1 - step.ended)], -1))


def plan(rewards: Tensor, chances: Tensor, horizon: int) -> Tensor:
    """Q by backward induction, from [..., pairs] and [..., states, pairs]."""
    q, states = rewards, chances.shape[-2]
    for _ in range(horizon - 1):
        q = rewards + (chances * q.unflatten(-1, (states, -1)).amax(-1, keepdim=True)).sum(dim=-2)
    return q


def _squash(values: Tensor) -> Tensor:
    return values * (1 + values.abs()).rsqrt()


class FittingWrapper(BeliefWrapper):
    """For one seed. As a batch of tasks is forgotten, the prior moves towards their posteriors."""

    _batches = 0
    _agreement: Any = 0
    _pooled: Any = 0

    def forget(self) -> None:
        evidence, prior = Evidence(*(x[0] for x in self.evidence)), Prior(*(x[0] for x in self.parameters))
        if (visits := evidence.counts.sum(dim=1)).any():
            self._fit_outcomes(prior, evidence.counts, visits)
            (self._fit_rewards if prior.unit[1] else self._find_unit)(prior, evidence, visits)
        super().forget()

    def _find_unit(self, prior: Prior, evidence: Evidence, visits: Tensor) -> None:
        mean, square = (x.double().sum() / visits.sum() for x in (evidence.sums, evidence.squares))
        prior.unit[0] += mean
        if (variance := square - mean**2) > 1e-4 * square:  # else it may be rounding
            prior.unit[1] = variance.rsqrt()

    def _fit_rewards(self, prior: Prior, evidence: Evidence, visits: Tensor) -> None:
        self._batches += 1
        size, scale = min(1, X("EM", 20) / self._batches), prior.unit[1]
        prior.mean.lerp_(evidence.mean.mean(dim=0), size)
        gaps = evidence.mean - prior.mean
        covariance = evidence.covariance.mean(dim=0) + gaps.T @ gaps / len(gaps)
        covariance = (covariance + covariance.T) / 2
        if not self.belief.correlated:
            covariance = covariance.diagonal().diag()
        prior.covariance.lerp_(covariance.flatten(), size)
        pairs = self.belief.pairs
        mean = evidence.mean[:, pairs:, None] + evidence.mean[:, None, :pairs]
        second = mean**2 + self.belief.variances(evidence.covariance)
        errors = (evidence.counts * second - 2 * scale * mean * evidence.sums).sum(dim=(0, 1))
        errors += scale**2 * evidence.squares.sum(dim=0)
        noise = (errors + len(gaps) * prior.noise) / (visits.sum(dim=0) + len(gaps))
        prior.noise.lerp_(noise.clamp(min=LEAST_NOISE), size)

    def _fit_outcomes(self, prior: Prior, counts: Tensor, visits: Tensor) -> None:
        """Two visits in one task agree more often than chance by 1/(1 + strength) of the rest."""
        self._pooled = self._pooled + (counts / visits.clamp(min=1)[:, None]).sum(dim=0)
        chances = self._pooled + 1 / len(self._pooled)
        chances = chances / chances.sum(dim=0)
        prior.chances.copy_(chances.flatten())
        twice, chance = visits > 1, (chances**2).sum(dim=0)
        within = (counts * (counts - 1)).sum(dim=1) / (visits * (visits - 1)).clamp(min=1)
        sums = [((each - chance) * twice).sum() for each in (within, torch.ones_like(within))]
        self._agreement = self._agreement + torch.stack(sums)
        share = (self._agreement[0] / self._agreement[1].clamp(min=1e-6)).clamp(0.001, 0.99)
        prior.strength.copy_(1 / share - 1)
