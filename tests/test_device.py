"""`device=cuda` on a stand-in, which computes on the CPU but keeps tensors apart as a GPU does."""

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from training import train

CUDA = torch.device("cuda")
CROSSING = {"copy_", "__setitem__"}
INDEXING_OR_SHAPING = {"__getitem__", "view_as", "expand_as"}


def on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def is_device(value):
    return isinstance(value, str | torch.device) and str(value) in ("cpu", "cuda")


class StandIn(TorchFunctionMode):
    """Moving a tensor copies it. Only copies, indices and single numbers may cross devices."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        there = any(map(on_gpu, tensors))
        if func == Tensor.device.__get__ and there:
            return CUDA
        if name in ("numpy", "__array__") and there:
            raise TypeError("NumPy cannot read a tensor on the GPU")
        if name in ("to", "type_as") and isinstance(args[-1], Tensor) and len(args) == 2:
            args, func = (args[0], "cuda" if on_gpu(args[1]) else "cpu", args[1].dtype), Tensor.to
        named = [str(each) for each in (*args, kwargs.get("device")) if is_device(each)]
        if named or name == "cpu":
            args = ["cpu" if is_device(each) else each for each in args]
            result = func(*args, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
            if (there := named == ["cuda"]) != on_gpu(result):
                result = result.clone()
        else:
            crossing = name in CROSSING or (name in INDEXING_OR_SHAPING and on_gpu(args[0]))
            if there and not crossing and any(x.ndim and not on_gpu(x) for x in tensors):
                raise RuntimeError(f"{name} was given tensors on two devices")
            result = func(*args, **kwargs)
        for each in tree_leaves(result) if there else ():
            if isinstance(each, Tensor) and not any(each is x for x in tensors):
                each.untyped_storage().on_gpu = True
        return result


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "default_generators", [torch.Generator()])
    return StandIn()


def test_the_stand_in_refuses_what_a_gpu_would(gpu):
    with gpu:
        here = torch.ones(2)
        there = here.to("cuda").add_(1) * torch.tensor(2) + torch.ones(2, device="cuda")
        assert there.device == CUDA and there.cpu().numpy().tolist() == [5, 5]
        assert here.tolist() == [1, 1]
        for mistake in (there.numpy, lambda: there + here, lambda: here[there.long() * 0]):
            with pytest.raises((TypeError, RuntimeError), match=r"GPU|two devices"):
                mistake()


SHORT = "env.max_steps=3 trainer.episodes=2 algo.hidden=[8]"
REPLAY = f"{SHORT} algo.batch_size=8 algo.warmup_steps=2"
FEW = "meta.tasks=2 meta.episodes_per_task=1"
PENDULUM = f"{REPLAY} {FEW} env.test_tasks.length=1.3 env.start_angles=2 env.start_speeds=1"
BANDIT = "env=bandit env.max_steps=3 env.test_draws=2 meta.task_batch=4 meta.steps=24"
POINT = "env=navigation env.max_steps=3 env.test_draws=2 algo.hidden=[8] meta.task_batch=2"
JOBS = [
    f"meta=[reptile,td_error] algo=ddpg {PENDULUM} trainer.trials=1",
    f"meta=joint algo=td3 {PENDULUM}",
    f"meta=fomaml algo=sac {PENDULUM} meta.episodes_per_task=2",
    f"meta=informed algo=ddpg {PENDULUM}",
    f"meta=pretrain algo=dqn env=cartpole {REPLAY} {FEW}",
    f"meta=none algo=ppo env=cartpole {SHORT} algo.envs=2 algo.rollout_steps=4 algo.epochs=1",
    f"meta=context algo=sac {PENDULUM} meta.tasks=3 meta.episodes_per_task=2",
    f"meta=context algo=ppo {BANDIT}",
    f"meta=rl2 algo=ppo {BANDIT} meta.hidden_size=8",
    f"meta=varibad algo=ppo {BANDIT} meta.hidden_size=8",
    f"meta=maml algo=reinforce {POINT} meta.steps=240 trainer.episodes=21",
    f"meta=pearl algo=sac {POINT} meta.steps=30 meta.tasks=2 algo.batch_size=8",
]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: " ".join(job.split()[:2]))
def test_a_gpu_gives_what_plain_pytorch_gives_on_the_cpu(job, gpu):
    plain = train(*job.split(), "trainer.eager=true")[0]
    with gpu:
        result = train(*job.split(), "device=cuda")[0]
    assert np.isfinite(plain.weights["final"]).all() and max(plain.updates["updates"]) > 0
    for stage, weights in plain.weights.items():
        np.testing.assert_allclose(result.weights[stage], weights, atol=1e-5)
    np.testing.assert_allclose(result.episodes["return"], plain.episodes["return"], rtol=1e-4)
