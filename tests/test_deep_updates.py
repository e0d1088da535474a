"""The deep learners against the same updates made with torch.nn and torch.optim."""

import copy
import math
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Normal, TanhTransform, TransformedDistribution
from torch.optim.adam import adam

from metarl.algos.ddpg import DDPG
from metarl.algos.sac import SAC, squashed_gaussian
from metarl.algos.td3 import TD3
from metarl.deep.learner import Batch, Steering
from metarl.deep.networks import Architecture, Network, count_weights
from metarl.deep.program import Program

OBSERVATIONS, ACTIONS, BATCH, TAU = 5, 2, 37, 0.2
FIELDS = [OBSERVATIONS, ACTIONS, 1, OBSERVATIONS, 1]
COMMON = {"alpha": 1, "gamma": 0.9, "temperature": 1, "learning_rate": 1e-3, "tau": TAU}
COMMON |= {"hidden": (19, 11), "batch_size": BATCH, "warmup_steps": 0, "replay_size": 99}
COMMON |= {"policy_delay": 1}
NOISE = {"noise_theta": 2.0, "noise_sigma": 0.4, "noise_dt": 0.25}
LEARNERS = {
    "ddpg": DDPG(**COMMON, **NOISE),
    "td3": TD3(**COMMON, **NOISE, target_noise=0.6, target_noise_clip=0.5),
    "sac": SAC(**COMMON, initial_entropy_weight=0.3, entropy_per_action=-1.0),
}
both_paths = pytest.mark.parametrize("eager", [False, True], ids=["tape", "eager"])


def update(learner, nets, rows, noise, knobs):
    batch = Batch(*rows.split(FIELDS, dim=-1), noise.unbind(1))
    steering = Steering(*knobs.split(1, dim=-1), None, {})
    td_errors = learner.update_critic(nets, batch, steering)
    learner.update_actor(nets, batch, steering)
    return td_errors


class Members:
    """A population in which everything about a member follows from its seed."""

    def __init__(self, learner, seeds, eager):
        self.rngs, count = [np.random.default_rng(seed) for seed in seeds], len(seeds)
        self.nets = {}
        for name, sizes in learner.networks(OBSERVATIONS, ACTIONS).items():
            net = self.nets[name] = Network.zeros(Architecture(sizes), count, "cpu")
            for weights in (net.weights, net.target_weights):
                weights += torch.from_numpy(0.15 * self.draw(count_weights(sizes)))
        self.rows = self.draw(BATCH, sum(FIELDS))
        self.noise = self.draw(learner.noise_draws, BATCH, ACTIONS)
        self.knobs = np.float32([[[2e-3 / (1 + seed), 0.9 - seed / 20, 1]] for seed in seeds])
        self.td_errors = np.zeros((count, BATCH, 1), np.float32)
        args, active = (self.nets, self.rows, self.noise, self.knobs), np.ones(count, bool)
        self.program = Program(partial(update, learner), args, self.td_errors, active, "cpu", eager)

    def draw(self, *shape):
        return np.stack([rng.standard_normal(shape, np.float32) for rng in self.rngs])

    def step(self):
        self.rows[:], self.noise[:] = (self.draw(*x.shape[1:]) for x in (self.rows, self.noise))
        self.rows[..., -1] = self.rows[..., -1] > 0.5
        self.program.run()


def module(sizes, flat):
    modules = []
    for inputs, outputs in pairwise(sizes):
        linear = nn.Linear(inputs, outputs)
        weight, bias, flat = flat.tensor_split([inputs * outputs, (inputs + 1) * outputs])
        linear.load_state_dict({"weight": weight.view(inputs, outputs).T, "bias": bias})
        modules += [linear, nn.ReLU()]
    return nn.Sequential(*modules[:-1])


class Adam:
    """torch.optim's Adam through its function, since its class takes seconds to import."""

    def __init__(self, parameters, rate):
        self.parameters, self.rate = list(parameters), rate
        self.means = [torch.zeros_like(each) for each in self.parameters]
        self.squares = copy.deepcopy(self.means)
        self.steps = [torch.tensor(0.0) for _ in self.parameters]

    def descend(self, loss):
        gradients = list(torch.autograd.grad(loss, self.parameters))
        options = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "lr": self.rate, "weight_decay": 0}
        state = self.means, self.squares, [], self.steps
        with torch.no_grad():
            adam(self.parameters, gradients, *state, amsgrad=False, maximize=False, **options)


class Reference:
    """One member, as the papers give it."""

    def __init__(self, name, members, index):
        self.name, nets = name, dict(members.nets)
        rate, self.gamma, _ = members.knobs[index, 0].tolist()
        weight = nets.pop("log_entropy_weight", None)
        self.log_weight = nn.Parameter(weight.weights[index].clone() if weight else None)
        self.online = {key: module(n.sizes, n.weights[index]) for key, n in nets.items()}
        self.target = {key: module(n.sizes, n.target_weights[index]) for key, n in nets.items()}
        self.adam = {key: Adam(net.parameters(), rate) for key, net in self.online.items()}
        self.adam["weight"] = Adam([self.log_weight], rate)
        self.critics = [key for key in nets if key != "actor"]

    def lowest(self, nets, s, a):
        return torch.stack([nets[key](torch.cat([s, a], 1)) for key in self.critics]).min(0).values

    def sample(self, s, draw):
        mean, log_std = self.online["actor"](s).split(ACTIONS, 1)
        normal = Normal(mean, log_std.clamp(-20, 2).exp())
        u = mean + normal.scale * draw
        log_density = normal.log_prob(u) - torch.log(1 - u.tanh() ** 2 + 1e-6)
        return u.tanh(), log_density.sum(1, keepdim=True)

    def next_value(self, s, noise):
        if self.name == "sac":
            a, log_density = self.sample(s, noise[0])
            return self.lowest(self.target, s, a) - 0.3 * self.log_weight.exp() * log_density
        a = self.target["actor"](s).tanh()
        if self.name == "td3":
            a = (a + (0.6 * noise[0]).clip(-0.5, 0.5)).clip(-1, 1)
        return self.lowest(self.target, s, a)

    def step(self, rows, noise):
        s, a, r, next_s, done = rows.split(FIELDS, 1)
        future = torch.where(done == 1, 0.0, self.next_value(next_s, noise))
        y = (r + self.gamma * future).detach()
        td_errors = (y - self.online["critic"](torch.cat([s, a], 1))).detach()
        for key in self.critics:
            self.adam[key].descend(nn.MSELoss()(self.online[key](torch.cat([s, a], 1)), y))
        if self.name == "sac":
            a, log_density = self.sample(s, noise[1])
            weight = 0.3 * self.log_weight.exp().detach()
            loss = (weight * log_density - self.lowest(self.online, s, a)).mean()
            self.adam["weight"].descend(-(self.log_weight * (log_density.detach() - 2)).mean())
        else:
            loss = -self.online["critic"](torch.cat([s, self.online["actor"](s).tanh()], 1)).mean()
        self.adam["actor"].descend(loss)
        for key in self.critics if self.name == "sac" else self.online:
            pairs = zip(self.target[key].parameters(), self.online[key].parameters(), strict=True)
            for old, new in pairs:
                old.data = (1 - TAU) * old.data + TAU * new.data
        return td_errors


@both_paths
@pytest.mark.parametrize("name", LEARNERS)
def test_updates_match_the_reference(name, eager, capsys):
    # The networks are small, so that no ReLU's input is near enough to 0 for rounding to flip it.
    members = Members(LEARNERS[name], [0, 1], eager)
    references = [Reference(name, members, index) for index in range(2)]
    for _ in range(5):
        members.step()
        for index, reference in enumerate(references):
            expected = reference.step(
                *map(torch.tensor, (members.rows[index], members.noise[index]))
            )
            np.testing.assert_allclose(members.td_errors[index], expected, atol=3e-4)
    for index, reference in enumerate(references):
        for key in reference.online:
            net = members.nets[key]
            pairs = (net.weights, reference.online), (net.target_weights, reference.target)
            for flat, modules in pairs:
                ours, theirs = module(net.sizes, flat[index]), modules[key]
                torch.testing.assert_close(
                    ours.state_dict(), theirs.state_dict(), atol=3e-5, rtol=0
                )
        if name == "sac":
            ours = members.nets["log_entropy_weight"].weights[index]
            torch.testing.assert_close(ours, reference.log_weight.data)
    assert "plain PyTorch" not in capsys.readouterr().err


@pytest.mark.parametrize("name", LEARNERS)
def test_a_member_gets_the_same_bits_in_any_population(name):
    alone = Members(LEARNERS[name], [3], eager=False)
    crowd = Members(LEARNERS[name], [0, 3, 1, 3, 3, 2, 3], eager=False)
    crowd.nets["critic"].weights[0] = torch.nan
    for _ in range(20):
        alone.step()
        crowd.step()
    for index in (1, 3, 4, 6):
        assert np.array_equal(alone.td_errors[0], crowd.td_errors[index])
        for key, net in alone.nets.items():
            for ours, theirs in zip(net[1:], crowd.nets[key][1:], strict=True):
                assert torch.equal(ours[0], theirs[index])


def explorer(learner, actor_bias, temperature, eager):
    """One member with one action, whose actor has only biases."""
    actor = Network.zeros(Architecture(learner.networks(1, 1)["actor"]), 1, "cpu")
    actor.weights[0, -len(actor_bias) :] = torch.tensor(actor_bias)
    draw, action = np.zeros((2, 1, 1, 1), np.float32)
    steering = Steering(*torch.tensor([0.0, 0, temperature]).view(3, 1, 1, 1), None, {})
    args = ({"actor": actor}, torch.ones(1, 1, 1), draw, torch.zeros(1, 1, 1), steering)
    program = Program(learner.explore, args, action, np.ones(1, bool), "cpu", eager)

    def explore(normal):
        draw[:] = normal
        program.run()
        return action.item()

    return explore


@both_paths
def test_ornstein_uhlenbeck_exploration(eager):
    # Each step the drift halves and gains 0.2 × the draw: 0.2, −0.3, −0.15, 1.925.
    explore = explorer(LEARNERS["ddpg"], [math.atanh(0.1)], temperature=2, eager=eager)
    assert [explore(draw) for draw in (1, -2, 0, 10)] == pytest.approx([0.5, -0.5, -0.2, 1])


@both_paths
def test_temperature_scales_the_spread_of_sac(eager):
    explore = explorer(LEARNERS["sac"], [0.3, math.log(0.5)], temperature=2, eager=eager)
    assert explore(-1) == pytest.approx(math.tanh(0.3 - 0.5 * 2))


def test_squashed_gaussian_is_a_normal_through_tanh():
    generator = torch.Generator().manual_seed(0)
    mean, log_std, draw = 0.3 * torch.randn(3, 50, 4, generator=generator, dtype=torch.float64)
    action, log_density = squashed_gaussian(torch.cat([mean, log_std], -1), draw)
    squashed = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(action, torch.tanh(mean + log_std.exp() * draw))
    torch.testing.assert_close(
        log_density[:, 0], squashed.log_prob(action).sum(-1), atol=1e-3, rtol=0
    )
