"""What transitions say about the task, by Bayesian linear regression on learned features.

A transition's outcome, y = (s′ − s, r), is modelled as

    y = f + Φ z + σ ε,    z ~ N(0, I), ε ~ N(0, I),

where z stands for the task, and a network gives f, Φ and log σ. The posterior of z is then exact,
and a transition counts for as much as it reveals. The model is that of ALPaCA (Harrison, Sharma and
Pavone, 2018). All here is plain PyTorch, with the members on axis 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl.deep.networks import Architecture, Layer, count_weights, layers
from metarl.deep.vector_env import VectorEnv
from metarl.meta.context.chart import AXES, NEIGHBOURS
from metarl.meta.context.trials import Schedule, TrialWrapper
from metarl.meta.context.wrapper import Transition

CERTAINTY = 30.0  # a supposed z's precision, where the prior's is 1
QUANTILES = 9  # kept of each latent over the training tasks, from the least to the greatest


class TaskModel(NamedTuple):
    weights: Tensor
    relevance: Tensor  # [members, latents]: the scale at which the learner is shown each one
    quantiles: Tensor  # [members, latents × QUANTILES]
    particles: Tensor  # [members, tasks × latents]: the z of each training task
    chart: Tensor  # [members, tasks × AXES]: where each lies among the others
    offset: Tensor  # [members, 1 or 0]: taken from the rewards that the learner gets


class Evidence(NamedTuple):
    """Sums over the transitions seen in each slot. Slots come last, where the tape is fastest."""

    sums: Tensor  # [members, latents, latents + 1, slots]: ΦᵀΦ/σ², beside Φᵀ(y − f)/σ²
    seen: Tensor  # [members, slots]: how many


@dataclass(frozen=True)
class LatentBelief:
    """Its inputs are the rank of z's posterior mean; the posterior's mean and spread on the chart
    of the particles; and 1/(1 + n) after n transitions.
    """

    sizes: tuple[int, ...]  # of the network's layers
    latents: int
    memory: float  # older transitions fade, with this time constant in steps
    particles: int
    centres: bool
    schedule: Schedule

    @property
    def inputs(self) -> int:
        return self.latents + (AXES + 1) * bool(self.particles) + 1

    @property
    def parameter_sizes(self) -> tuple[int, ...]:
        weights = count_weights(self.sizes)
        tasks = self.particles * self.latents, self.particles * AXES
        return weights, self.latents, self.latents * QUANTILES, *tasks, int(self.centres)

    @property
    def state_size(self) -> int:
        return self.latents * (self.latents + 1) + 1

    def initial_parameters(self, key: int) -> np.ndarray:
        """A model that was never fitted tells the learner nothing."""
        return np.zeros(sum(self.parameter_sizes))

    def wrap(self, envs: VectorEnv, parameters: Sequence[Tensor], learning: Any) -> TrialWrapper:
        return TrialWrapper(self, envs, TaskModel(*parameters), learning)

    def blank(self, parameters: Sequence[Tensor], slots: int) -> Evidence:
        members, zeros, latents = len(parameters[0]), parameters[0].new_zeros, self.latents
        return Evidence(zeros(members, latents, latents + 1, slots), zeros(members, slots))

    def observe(
        self, parameters: Sequence[Tensor], evidence: Sequence[Tensor], step: Transition
    ) -> Tensor:
        model, (sums, count) = TaskModel(*parameters), evidence
        row = as_row(step.observation, step.action, step.next_observation, step.reward)
        output = predict(layers(model.weights, self.sizes), row, self.latents).permute(0, 2, 3, 1)
        residual = row[..., -output.shape[2] :].mT - output[:, -2]
        scaled = torch.cat([output[:, :-2], residual[:, None]], dim=1) / output[:, -1:].exp()
        scaled = scaled.clamp(-1e6, 1e6)  # far from the states that it was fitted on, σ may vanish
        news = (scaled[:, :-1, None] * scaled[:, None]).sum(dim=3)

        counted = step.moved[:, None, None, :, 0] > 0
        sums.copy_(torch.where(counted, (1 - 1 / self.memory) * sums + news, sums))
        count += step.moved[..., 0]
        shown = [rank(posterior_mean(sums), model.quantiles) * model.relevance[..., None]]
        if self.particles:
            chances = weigh(model.particles.unflatten(1, (-1, self.latents)), sums)
            places = model.chart.unflatten(1, (-1, AXES)).mT
            mean, square = places @ chances, (places * places) @ chances
            shown += [mean, (square - mean * mean).sum(dim=1, keepdim=True).clamp(min=1e-4).sqrt()]
        shown.append(1 / (1 + count[:, None]))
        return torch.cat([step.next_observation, torch.cat(shown, dim=1).mT], dim=-1)

    def suppose(self, model: TaskModel, evidence: Evidence, member: int, task: int) -> None:
        """Make the belief sure of a training task's z."""
        z = model.particles[member].view(-1, self.latents)[task]
        sums = torch.cat([torch.eye(self.latents, device=z.device), z[:, None]], dim=1)
        evidence.sums[member] = CERTAINTY * sums[..., None]

    def novelty(self, model: TaskModel, evidence: Evidence, member: int) -> float:
        """From its z to the nearest training task, over from that task to its neighbours."""
        if not self.particles:
            return 0.0
        relevance = model.relevance[member]
        points = model.particles[member].view(-1, self.latents) * relevance
        own = posterior_mean(evidence.sums[member : member + 1]).flatten() * relevance
        distance, nearest = (points - own).norm(dim=1).min(dim=0)
        others = (points - points[nearest]).norm(dim=1)
        return float((distance / others.sort().values[: NEIGHBOURS + 1][-1]).nan_to_num(np.inf))


def as_row(observation: Tensor, action: Tensor, following: Tensor, reward: Tensor) -> Tensor:
    return torch.cat([observation, action, following - observation, reward], dim=-1)


def predict(stack: list[Layer], rows: Tensor, latents: int) -> Tensor:
    """As [members, rows, (Φ, f, log σ), y]."""
    output = Architecture(()).apply(stack, rows[..., : stack[0].weight.shape[1]])
    return output.unflatten(-1, (latents + 2, -1))


def weigh(tasks: Tensor, sums: Tensor) -> Tensor:
    """The posterior over the training tasks, as [members, tasks, slots]."""
    products = (tasks @ sums.flatten(2)).unflatten(2, sums.shape[2:])
    fit = products[:, :, -1] - (products[:, :, :-1] * tasks[..., None]).sum(dim=2) / 2
    return fit.softmax(dim=1)


def rank(latent: Tensor, quantiles: Tensor) -> Tensor:
    """Where each latent stands among the training tasks', scaled to a mean of 0 and variance of 1.

    This spreads the tasks evenly. One beyond them all looks like the nearest, so that the policy is
    never asked to extrapolate.
    """
    knots = quantiles.unflatten(1, (-1, QUANTILES, 1))
    lower, widths = knots[:, :, :-1], (knots[:, :, 1:] - knots[:, :, :-1]).clamp(min=1e-6)
    share = ((latent[:, :, None] - lower) / widths).clamp(0, 1).mean(dim=2)
    return 12**0.5 * (share - 0.5)


def posterior_mean(sums: Tensor) -> Tensor:
    """(I + ΦᵀΦ/σ²)⁻¹ Φᵀ(y − f)/σ², by Gauss-Jordan elimination, which a tape can record."""
    latents = sums.shape[1]
    identity = torch.eye(latents, latents + 1, device=sums.device)[..., None]
    system = sums + identity
    for index in range(latents):
        row = system[:, index : index + 1]
        row = row / row[:, :, index : index + 1].clamp(min=1)  # only rounding takes it below 1
        eliminated = system - system[:, :, index : index + 1] * row
        system = torch.where(identity[:, index : index + 1] > 0, row, eliminated)
        system = system.clamp(-1e18, 1e18)  # so that rounding cannot grow into an overflow
    return system[:, :, -1]
