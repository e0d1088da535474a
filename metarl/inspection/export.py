"""A stored agent as a folder that needs no metarl: its numbers, and a short module to load them."""

import json
import runpy
import textwrap
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Tuple

from metarl.errors import UserError, one_line
from metarl.inspection.agents import Agent, StoredSeed
from metarl.inspection.rollouts import table_of
from metarl.protocols import Setup
from metarl.protocols.spaces import action_bounds, category_counts, first_categories, parts_of
from metarl.store.atomic import whole_file
from metarl.tabular.numbering import axes_of
from metarl.tabular.population import count_actions

LOADERS = Path(__file__).with_name("loaders")
LOADER, ABOUT = "policy.py", "about.json"


def export(stored: StoredSeed, agent: Agent, folder: Path) -> None:
    if stored.setup.augmentation and not stored.setup.augmentation.parameter_sizes:
        raise UserError(
            "this run's policy is told its task, so it cannot be exported; metarl play shows it, "
            "and meta=saved starts new runs from it"
        )
    stored.require_fresh_env(agent, rewards=False)
    if (folder / LOADER).exists() and not (folder / ABOUT).exists():
        raise UserError(f"{folder / LOADER} exists and is no export; choose another --out")
    with TemporaryDirectory() as scratch:
        draft = Path(scratch)
        if (table := table_of(stored, agent)) is not None:
            _write_table(stored.setup, table, draft)
        else:
            _write_networks(stored, agent, draft)
        about = json.dumps(_about(stored, agent), indent=1, ensure_ascii=False)
        (draft / ABOUT).write_text(about, encoding="utf-8")
        for file in sorted(draft.iterdir()):
            with whole_file(folder / file.name) as copy:
                copy.write_bytes(file.read_bytes())


def _about(stored: StoredSeed, agent: Agent) -> dict[str, Any]:
    return {
        "run": stored.run.path.name,
        "seed": stored.seed,
        "tasks_seen": stored.tasks_seen,
        "stage": agent.stage,
        "task": dict(agent.task),
        "changed": agent.changed,
        **{key: stored.run.config[key] for key in ("algo", "env")},
    }


def _write_table(setup: Setup, table: np.ndarray, folder: Path) -> None:
    np.savez(folder / "policy.npz", preferences=table[:, : count_actions(setup)])
    _write_loader("table", setup, folder)


def _write_networks(stored: StoredSeed, agent: Agent, folder: Path) -> None:
    """The loader's `greedy` is the agent's own, traced to source, so any agent can export."""
    import torch  # slow to import, and tables do without it

    from metarl.deep.collector import act
    from metarl.deep.data import Timestep
    from metarl.deep.networks import layers

    population: Any = stored.setup.learner.population(stored.setup, 1, 1)
    population.restart(agent.parameters[None])
    population.assign([agent.task], agent.changed)
    memory, slots = population.collector.memory[:, :1], population.collector.envs.slots
    learner, units = population.setup.learner, torch.from_numpy(population.normaliser.units)
    used: dict[str, Any] = {}

    class Noting(dict):
        def __missing__(self, name: str) -> Any:
            return used.setdefault(name, population.nets[name])

    def greedy(nets: Any, memory: Any, seen: Any, action: Any, reward: Any, first: Any) -> Any:
        return learner.act_greedily(nets, memory, Timestep(seen, action, reward, first))

    # Two steps of made-up inputs, on which the loader must agree with the agent.
    (observations, actions, *_), draws = learner.spaces, torch.Generator().manual_seed(0)
    seen, last, rewards = (
        torch.randn((1, 16, size), generator=draws)
        for size in (observations, actions + learner.extras_size, 1)
    )
    seen = units[:, :1, :-1] + seen / units[:, 1:, :-1].where(units[:, 1:, :-1] > 0, 1)
    memories, signals = torch.zeros(2, 1, 16, learner.memory_size), (rewards, 0 * rewards)
    try:
        inputs = memories[0], seen, last, torch.cat([*signals, 1 + signals[1]], dim=-1), units
        expected = [act(learner, Noting(), *inputs)[..., :actions] for _ in range(2)]
        state = {
            f"{name}.layers.{number}.{part}": tensor.clone(memory_format=torch.contiguous_format)
            for name, net in used.items()
            for number, layer in enumerate(layers(net.weights, net.sizes))
            for part, tensor in (("weight", layer.weight[0].T), ("bias", layer.bias[0, 0]))
        }
        saved = {
            "networks": {name: list(net.architecture) for name, net in used.items()},
            "state_dict": state,
            "units": units[0].clone() if learner.normalise else None,
            "memory": memory.clone(),
            "last_action": torch.tensor(slots.action[:, :1, :actions]),
            "last_reward": float(slots.signals[0, 0, 0]),
            "reward_scale": stored.setup.transform.scale,
        }
        belief, saved["belief"] = _trace_belief(population)
        torch.save(saved, folder / "policy.pt")
        head = "def greedy(self, nets, memory, seen, action, reward, first):"
        method = _method(torch.fx.symbolic_trace(greedy), head)
        _write_loader("networks", stored.setup, folder, greedy=method, belief=belief)
        policy = runpy.run_path(str(folder / LOADER))["Policy"]()
        found = [policy.act(memories[1], seen, last[..., :actions], *signals) for _ in range(2)]
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
    except Exception as error:  # a user's `greedy` may do anything
        raise UserError(
            f"{type(learner).__name__}.greedy cannot be exported: it may only call its networks "
            f"and PyTorch's functions ({one_line(error)[:200]})"
        ) from None


def _trace_belief(population: Any) -> tuple[str, Any]:
    """The source of the loader's `Belief`, and the tensors that it starts from."""
    if not (belief := population.setup.augmentation):
        return "Belief = None\n", None
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    from metarl.meta.context.wrapper import Transition

    parameters, spaces = (
        [each.clone() for each in population.added],
        population.setup.learner.spaces,
    )
    step = Transition.zeros(1, 1, spaces.observations - belief.inputs, spaces.actions)
    first, last = len(parameters), -len(step)

    def observe(*tensors: Any) -> Any:
        return belief.observe(tensors[:first], tensors[first:last], Transition(*tensors[last:]))

    traced = make_fx(observe)(*parameters, *belief.blank(parameters, 1), *map(torch.tensor, step))
    inputs = ", ".join(node.name for node in traced.graph.find_nodes(op="placeholder"))
    source = _template("belief").substitute(
        observe=_method(traced, f"def observe(self, {inputs}):")
    )
    return source, (parameters, list(belief.blank(parameters, 1)))


def _method(traced: Any, head: str) -> str:
    """Without the statements by which fx frees its names."""
    body = [line.partition(";  ")[0] for line in traced.code.strip().splitlines()[1:]]
    return textwrap.indent("\n".join([head, *body]).replace(".__call__(", "(").rstrip(), "    ")


def _template(name: str) -> Template:
    return Template((LOADERS / f"{name}.py.txt").read_text(encoding="utf-8"))


def _write_loader(kind: str, setup: Setup, folder: Path, **code: str) -> None:
    seen, acted = setup.env.observation_space, setup.env.action_space
    (seen_from, seen_counts), (acted_from, acted_counts) = (
        axes_of(space) if kind == "table" else (0, category_counts(space))
        for space in (seen, acted)
    )
    values = {
        "paths": _paths(seen),
        "observation_counts": seen_counts.tolist(),
        "observation_starts": (seen_from + first_categories(seen)).tolist(),
        "action_counts": acted_counts.tolist(),
        "action_starts": (acted_from + first_categories(acted)).tolist(),
        "action_shape": acted.shape,
        "action_type": str(acted.dtype),
        "bounds": [x.tolist() for x in action_bounds(acted)] if isinstance(acted, Box) else None,
    }
    spaces = _template("spaces").substitute({name: repr(value) for name, value in values.items()})
    loader = _template(kind).substitute(code, spaces=spaces)
    (folder / LOADER).write_text(loader, encoding="utf-8")


def _paths(space: Space) -> list[tuple[Any, ...]]:
    """The keys that lead to each part of a value."""
    if not isinstance(space, Dict | Tuple):
        return [()]
    return [(key, *path) for key, part in parts_of(space) for path in _paths(part)]
