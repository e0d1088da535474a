"""Stochastic policies: a softmax for each categorical part of an action, or else a Gaussian."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from metarl.deep.data import Spaces

LEAST_TEMPERATURE = 0.1  # a policy that hardly explores has no useful gradient
_HALF_LOG_TAU = 0.5 * math.log(math.tau)


class Categorical(NamedTuple):
    log_probabilities: Tensor

    def sample(self, noise: Tensor) -> Tensor:
        return self.log_probabilities + noise

    def log_prob(self, action: Tensor) -> Tensor:
        return (self.log_probabilities * action).sum(-1, keepdim=True)

    def entropy(self) -> Tensor:
        return -self.log_prob(self.log_probabilities.exp())


class Gaussian(NamedTuple):
    mean: Tensor
    log_std: Tensor

    def sample(self, noise: Tensor) -> Tensor:
        return self.mean + self.log_std.exp() * noise

    def log_prob(self, action: Tensor) -> Tensor:
        distance = (action - self.mean) * (-self.log_std).exp()
        return (-0.5 * distance * distance - self.log_std - _HALF_LOG_TAU).sum(-1, keepdim=True)

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + _HALF_LOG_TAU).sum(-1, keepdim=True)


def policy(
    spaces: Spaces, output: Tensor, log_std: Tensor, temperature: Tensor
) -> Categorical | Gaussian:
    """`output` holds logits or means. Only a Gaussian reads `log_std`."""
    temperature = temperature.clamp(min=LEAST_TEMPERATURE)
    if not spaces.choices:
        return Gaussian(output, log_std + temperature.log())
    parts = [part.log_softmax(-1) for part in (output / temperature).split(spaces.choices, dim=-1)]
    return Categorical(torch.cat(parts, dim=-1) if len(parts) > 1 else parts[0])
