"""The prior for few states and actions, fitted by online EM (Cappé and Moulines, 2009)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from metarl.meta.context.wrapper import BeliefWrapper

LEAST_NOISE = 1e-3  # a variance, in the rewards' unit
FULL_STEPS = 20  # of EM, after which they shrink


class Prior(NamedTuple):
    unit: Tensor  # the rewards' centre, and their scale, which is 0 until they have varied
    mean: Tensor  # of the cells
    variance: Tensor
    noise: Tensor  # the variance of each pair's rewards about their mean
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


class FittingWrapper(BeliefWrapper):
    """For one seed. As a batch of tasks is forgotten, the prior moves towards their posteriors."""

    _batches = 0
    _agreement: Any = 0
    _pooled: Any = 0

    def forget(self) -> None:
        evidence, prior = (
            Evidence(*(x[0] for x in self.evidence)),
            Prior(*(x[0] for x in self.parameters)),
        )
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
        size, scale = min(1, (FULL_STEPS / self._batches) ** 1.5), prior.unit[1]
        prior.mean.lerp_(evidence.mean.mean(dim=0), size)
        gaps = evidence.mean - prior.mean
        prior.variance.lerp_((evidence.covariance.diagonal(0, 1, 2) + gaps**2).mean(dim=0), size)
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
