"""From one member's fitted network and latents, the task model that a belief uses."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from metarl.deep.networks import Layer, layers
from metarl.meta.context.belief import QUANTILES, LatentBelief, TaskModel, predict
from metarl.meta.context.chart import AXES, chart


def calibrate(
    belief: LatentBelief,
    model: TaskModel,
    weights: Tensor,
    latents: Tensor,
    rows: Tensor,
    units: Sequence[Tensor],
) -> None:
    """Rewrite the member's model. The network was fitted to `rows`, standardised by `units`.

    The axes keep their signs and the chart its bearing, so that the policy has less to relearn.
    """
    stack = layers(weights, belief.sizes)
    if weights.isfinite().all():  # else the member has diverged, and its NaNs will say so
        earlier = model.particles.view_as(latents).cpu() if belief.particles else latents
        standard, effect = _standardise_latents(stack, latents, rows, earlier)
        shares = torch.linspace(0, 1, QUANTILES).double()
        model.quantiles[:] = standard.quantile(shares, dim=0).T.flatten()
        model.relevance[:] = effect / effect[0]
        if belief.particles:
            places = chart((standard * effect).numpy(), model.chart.view(-1, AXES).cpu().numpy())
            model.particles[:], model.chart[:] = standard.flatten(), torch.tensor(places).flatten()
    _restore_units(stack, belief.latents, *units)
    model.weights[:] = weights[0]


def _standardise_latents(
    stack: list[Layer], found: Tensor, rows: Tensor, earlier: Tensor
) -> tuple[Tensor, Tensor]:
    """Change z's axes so that the training tasks have mean 0 and covariance I, the prior.

    The axes are the principal components of the tasks' effects on the outcome. Returns the tasks'
    latents on those axes, and the size of each axis's effect.
    """
    tasks, latents = found.shape
    output = predict(stack, rows, latents)[0]
    features = (output[:, :-2] / output[:, -1:].exp()).mT.reshape(-1, latents)
    centred = found - found.mean(dim=0)
    effects = centred @ torch.linalg.qr(features).R.T
    sizes_of_effect, axes = torch.linalg.eigh(effects.T @ effects)
    sizes_of_effect = sizes_of_effect.flip(0).clamp(min=1e-12).sqrt()
    standard = effects @ axes.flip(1) / sizes_of_effect  # each column has length 1
    standard *= torch.where((standard * earlier).sum(dim=0) < 0, -1, 1)
    for part in stack[-1]:
        blocks = part[0].unflatten(1, (latents + 2, -1))
        blocks[:, -2] += found.mean(dim=0) @ blocks[:, :-2]
        blocks[:, :-2] = standard.T @ centred @ blocks[:, :-2] / math.sqrt(tasks)
    return math.sqrt(tasks) * standard, sizes_of_effect


def _restore_units(stack: list[Layer], latents: int, centre: Tensor, spread: Tensor) -> None:
    """Fold the scaling of inputs and outcomes into the first and last layers."""
    inputs = stack[0].weight.shape[1]
    stack[0].weight.div_(spread[:inputs, None])
    stack[0].bias.sub_(centre[:inputs] @ stack[0].weight)
    weight, bias = (part[0].unflatten(1, (latents + 2, -1)) for part in stack[-1])
    centre, spread = centre[inputs:], spread[inputs:]
    weight[:, :-1] *= spread
    bias[:, :-1] *= spread
    bias[:, -2] += centre
    bias[:, -1] += spread.log()
