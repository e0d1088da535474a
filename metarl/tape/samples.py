"""Small functions that between them use every rule. Each takes two tensors of [1, 7, 5]."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributions import Categorical, Independent, Normal, kl_divergence

Sample = Callable[..., Tensor]


def gradients(function: Sample) -> Sample:
    def differentiate(*args: Tensor) -> Tensor:
        leaves = [arg.detach().requires_grad_() for arg in args]
        loss = function(*leaves).sin().sum()
        pieces = torch.autograd.grad(loss, leaves, materialize_grads=True)
        return torch.cat([piece.flatten(1) for piece in pieces], dim=1)

    return differentiate


BASIC: dict[str, Sample] = {
    "add": lambda x, y: torch.add(x, y, alpha=0.5) + 1,
    "sub": lambda x, y: torch.sub(x, y, alpha=2) - (1 - x),
    "mul": lambda x, y: -x * y * 0.3,
    "div": lambda x, y: x / (y.abs() + 1) / 3 + 1 / (2 + x * x),
    "pow": lambda x, y: x**2 + y**3 / 9 + 2**x + (x.abs() + 1) ** y.tanh() + y**1,
    "roots": lambda x, y: (x * x + 1).sqrt() + (y * y + 1).rsqrt(),
    "exp": lambda x, y: (x / 2).exp() + (y / 2).expm1(),
    "log": lambda x, y: (x * x + 1).log() + y.abs().log1p(),
    "trigonometry": lambda x, y: x.sin() + y.cos(),
    "tanh": lambda x, y: x.tanh(),
    "sigmoid": lambda x, y: x.sigmoid(),
    "softplus": lambda x, y: F.softplus(x) + F.softplus(y, beta=2, threshold=1),
    "relu": lambda x, y: x.relu() + F.leaky_relu(y) + F.leaky_relu(x, 0.2),
    "lerp": lambda x, y: x.lerp(y, 0.3) + x.lerp(y, y.sigmoid()),
    "addc": lambda x, y: x.addcmul(x, y, value=0.5) + x.addcdiv(y, 1 + x * x, value=2),
    "minimum": lambda x, y: torch.min(x, y) + 2 * torch.maximum(x, y),
    "ties": lambda x, y: torch.minimum(x.relu(), y.relu() * 1) + x.relu().amin(1, keepdim=True),
    "clamp": lambda x, y: x.clamp(-0.5, 1) + y.clamp(min=0) + x.clamp(max=y),
    "clamp_min": lambda x, y: x.clamp_min(0.1) + y.clamp_max(0.2),
    "where": lambda x, y: torch.where(x > y, x, 0.5) + x.masked_fill(y <= 0, 2),
    "sum": lambda x, y: x.sum(1, keepdim=True) * y.sum(-1, keepdim=True) / 9,
    "mean": lambda x, y: x.mean((1, 2)) + y.mean(1).sum(1),
    "amax": lambda x, y: x.amax(1).sum(1) + y.amin((1, 2)),
    "cat": lambda x, y: torch.cat([x, y[..., :0], y], -1) + torch.cat([y, x], 1).view(-1, 7, 10),
    "stack": lambda x, y: torch.stack([x, y], 1).amin(1) + torch.stack([x, y], -1).sum(-1),
    "views": lambda x, y: x[:, 1::2, -2] * y.mT[:, 0, :3] + x.chunk(2, -1)[1].unbind(-1)[0][:, 4:],
    "broadcast": lambda x, y: x[:, :, None] * y[:, None, :, :1],
    "bmm": lambda x, y: (x @ y.mT).relu() @ x / 9,
    "baddbmm": lambda x, y: torch.baddbmm(x[..., :1], x, y.mT, beta=0.5, alpha=0.2),
    "column bias": lambda x, y: torch.baddbmm(x[..., :1], x, y.mT),
    "inner batch": lambda x, y: x[..., None] @ y[:, :, None],
    "constants": lambda x, y: x * torch.arange(5).cos() + torch.tensor([1.0, 2, 3, 4, 5]),
}


def written_in_pieces(x: Tensor, y: Tensor) -> Tensor:
    z = torch.zeros_like(x)
    before = z + y
    z[:, 1:3] += x[:, :2]
    z[..., 0] = 4
    return before + z


def read_before_a_change(x: Tensor, y: Tensor) -> Tensor:
    product, copy = x @ y.mT, x.clone()
    x *= 2
    return product.relu()[..., :5] + copy


def temporary_changed_after_use(x: Tensor, y: Tensor) -> Tensor:
    z = x + y
    product, copy = z @ y.mT, z.clone()
    z[:, 0] = 0
    return product.relu()[..., :5] + copy + z


FORWARD_ONLY: dict[str, Sample] = {
    "comparisons": lambda x, y: torch.stack([x < y, x <= x, x > 0, x >= y, x == x, x != y], 1),
    "logic": lambda x, y: ((x > 0) & ~(y > 0) | (x < -1)).float() + x.logical_and(y.relu()),
    "truth": lambda x, y: ((x > 0) + (y > 0)).float() + x.relu().bool() + x.sign(),
    "infinity": lambda x, y: (x / y.relu()).isinf().logical_not(),
    "cumprod": lambda x, y: x.cumprod(1),
    "max": lambda x, y: x.max(1).values + y.min(dim=1)[0],
    "not a number": lambda x, y: torch.stack(
        [x.log().relu(), x.log().clamp(-1, 1), x.log().tanh(), x.log().isnan(), x / 0], 1
    ),
    "in place": lambda x, y: x.mul_(0.5).add_(y).tanh_().lerp_(y, 0.1).lerp_(y[:, :1], 0.2),
    "strided in place": lambda x, y: x[:, ::2].relu_() + y[:, ::2].zero_(),
    "within one tensor": lambda x, y: x[:, :5].copy_(x[:, 2:].mT * 2),
    "empty": lambda x, y: torch.baddbmm(y[:, :1], x[..., :0] * 2, y[:, :0]),
    "identity": lambda x, y: x,
    "written in pieces": written_in_pieces,
    "read before a change": read_before_a_change,
    "temporary changed after use": temporary_changed_after_use,
}


def labels(y: Tensor) -> Tensor:
    return y.argmax(-1)


def gru(x: Tensor, y: Tensor) -> Tensor:
    (x,), (y,) = x, y
    weights = torch.cat([x[:5], y[:5], x[2:]]) / 3
    hidden = y
    for _ in range(2):
        hidden = torch.gru_cell(x, hidden, weights, weights.flip(0), weights[:, 0], weights[:, 1])
    return hidden[None]


def lstm(x: Tensor, y: Tensor) -> Tensor:
    (x,), (y,) = x, y
    weights = torch.cat([x[:5], y[:5], x[2:], y[2:]]) / 3
    return torch.cat(torch.lstm_cell(x, (y, x), weights, weights.flip(1)))[None]


def reduced(loss: Sample, **options: Any) -> Sample:
    def function(x: Tensor, y: Tensor) -> Tensor:
        none, mean, total = (
            loss(x, y, reduction=way, **options) for way in ("none", "mean", "sum")
        )
        return none + mean + total / 30

    return function


def cross_entropy(x: Tensor, y: Tensor, **options: Any) -> Tensor:
    rows = F.cross_entropy(x[0], labels(y)[0], **options)
    return (rows + F.cross_entropy(x.mT, labels(y), **options)).reshape(1, -1)


def categorical(x: Tensor, y: Tensor) -> Tensor:
    first, second = Categorical(logits=x), Categorical(probs=y.softmax(-1))
    chosen = labels(y).float()
    return first.log_prob(chosen) + second.log_prob(first.mode) + first.entropy()


def gaussian(x: Tensor, y: Tensor) -> Tensor:
    first, second = Normal(x, y.exp() + 1), Normal(0.5, 2)
    spread = first.entropy() + kl_divergence(first, second)
    return Independent(first, 1).log_prob(y)[..., None] / 5 + spread


def assigned(x: Tensor, y: Tensor) -> Tensor:
    z = x.clone()
    z[0, torch.arange(7), labels(y)[0]] = y[0, :, 0]
    return z


COMPOUND: dict[str, Sample] = {
    "softmax": lambda x, y: x.softmax(-1) + y.softmax(1),
    "log_softmax": lambda x, y: x.log_softmax(-1) + y.log_softmax(1),
    "masked softmax": lambda x, y: x.masked_fill(y < y.mean(-1, True), -torch.inf).softmax(-1),
    "logsumexp": lambda x, y: x.logsumexp(-1, keepdim=True) + (99 * y).logsumexp((1, 2)) / 99,
    "spread": lambda x, y: x.std(1, keepdim=True) + y.var(-1, True, True) + x.std(correction=0),
    "var_mean": lambda x, y: torch.add(*torch.var_mean(x, 1)) + torch.add(*torch.std_mean(y, 1)),
    "norm": lambda x, y: x.norm(dim=1) + y.norm(1, 1) + x.norm(torch.inf, 1) + y.norm(3, 1),
    "normalize": lambda x, y: F.normalize(x, dim=-1) + y.norm(),
    "mse": reduced(F.mse_loss),
    "l1": reduced(F.l1_loss),
    "huber": lambda x, y: reduced(F.huber_loss, delta=0.7)(x, y) + F.huber_loss(x, y),
    "smooth_l1": lambda x, y: reduced(F.smooth_l1_loss, beta=0.7)(x, y) + F.smooth_l1_loss(x, y),
    "cross_entropy": reduced(cross_entropy),
    "weighted": reduced(lambda *a, **k: cross_entropy(*a, weight=torch.arange(1.0, 6) / 5, **k)),
    "ignored and smoothed": reduced(cross_entropy, ignore_index=1, label_smoothing=0.1),
    "soft targets": lambda x, y: F.cross_entropy(x[0], y[0].softmax(-1)).reshape(1, 1),
    "layer_norm": lambda x, y: F.layer_norm(x, [5], y[0, 0], y[0, 1]) + F.layer_norm(y, [7, 5]),
    "elu": lambda x, y: F.elu(x) + F.elu(y * 1, 0.5, inplace=True) + F.selu(x),
    "gelu": lambda x, y: F.gelu(x) + F.gelu(y, approximate="tanh") + x.erf(),
    "silu": lambda x, y: F.silu(x),
    "cumsum": lambda x, y: x.cumsum(1) + y.cumsum(-1),
    "gru": gru,
    "lstm": lstm,
    "max": lambda x, y: x.max(1).values + y.min(1, keepdim=True)[0] + x.max() + x.min(1).indices,
    "gather": lambda x, y: x.gather(2, labels(y)[..., None]) + x.gather(1, y.argmin(1, True)),
    "gather from a part": lambda x, y: x.gather(-1, (y[:, :3, :2] > 0).long() * 3),
    "take_along_dim": lambda x, y: x.take_along_dim(labels(y)[..., None], -1),
    "scatter": lambda x, y: x.scatter(2, labels(y)[..., None], y[..., :1]).scatter(
        1, y.argmin(1, True), 2
    ),
    "scatter_add": lambda x, y: x.scatter_add(1, (y > 0).long(), y),
    "one_hot": lambda x, y: x * F.one_hot(labels(y), 5),
    "index": lambda x, y: x[:, torch.arange(7), labels(y)[0]] + x[:, -1 - labels(y)[0]].sum(-1),
    "indices apart": lambda x, y: x[..., None][:, labels(y)[0], :, [0]].transpose(0, 1),
    "index_select": lambda x, y: x.index_select(1, labels(y)[0]),
    "assigned": assigned,
    "rounding": lambda x, y: x.floor() + y.ceil() + x.round() + y.trunc() + x.long() * y,
    "remainder": lambda x, y: x % 0.3 + y % -2 + x % y + y.fmod(0.4) + x.detach() // 0.1,
    "integers": lambda x, y: x * ((labels(y) * 3 - 4) // 2 % 3 + (y > 0).sum(-1))[..., None],
    "any and all": lambda x, y: x * (y > 1).any(-1, keepdim=True) + y * (x > -1).all(1),
    "categorical": categorical,
    "gaussian": gaussian,
    "vectors": lambda x, y: (x[0] @ y[0, 0] + x[0, 0] @ y[0, 1])[None],
}
