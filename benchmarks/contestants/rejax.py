"""rejax on gymnax's `Pendulum-v1` or `CartPole-v1`, with its seeds under `vmap`."""

from functools import partial
from operator import itemgetter
from typing import Any

import jax
import rejax

from benchmarks import settings
from benchmarks.scoring import cartpole_return, greedy_return
from benchmarks.settings import Job

State = Any  # rejax makes its state's class at run time


def create(job: Job) -> Any:
    assert job.width == 64, "rejax's TD3 and DQN have no other width"
    shared = {
        "env": {"pendulum": "Pendulum-v1", "cartpole": "CartPole-v1"}[job.env],
        "learning_rate": settings.LEARNING_RATE,
        "gamma": settings.GAMMA,
        "total_timesteps": job.length,
        "eval_freq": job.length,
        "skip_initial_evaluation": True,
    }
    if job.learner == "ppo":
        return rejax.PPO.create(
            **shared,
            agent_kwargs={"activation": "tanh"},
            num_envs=settings.PPO_ENVS,
            num_steps=settings.PPO_ROLLOUT_STEPS,
            num_epochs=settings.PPO_EPOCHS,
            num_minibatches=settings.PPO_MINIBATCHES,
            gae_lambda=settings.PPO_GAE_LAMBDA,
            clip_eps=settings.PPO_CLIP,
            ent_coef=settings.PPO_ENTROPY,
            vf_coef=settings.PPO_VALUE,
            max_grad_norm=settings.PPO_MAX_NORM,
        )
    shared |= {
        "num_envs": 1,
        "num_epochs": 1,  # one update a step
        "batch_size": job.batch,
        "fill_buffer": settings.WARMUP_STEPS,
        "buffer_size": job.replay or job.length,
    }
    if job.learner == "dqn":
        return rejax.DQN.create(
            **shared,
            agent_kwargs={"activation": "relu"},
            ddqn=True,
            polyak=0.0,
            target_update_freq=settings.DQN_TARGET_PERIOD,
            exploration_fraction=settings.DQN_EXPLORATION_STEPS / job.length,
            eps_end=settings.DQN_FINAL_EPSILON,
        )
    shared["polyak"] = 1 - settings.TAU
    if job.learner == "sac":
        return rejax.SAC.create(**shared)
    return rejax.TD3.create(
        **shared,
        actor_kwargs={"activation": "relu"},
        critic_kwargs={"activation": "relu"},
        policy_delay=settings.TD3_DELAY,
        # It adds noise to the torque itself, where the others add it to an action within ±1.
        exploration_noise=settings.TD3_NOISE * settings.MAX_TORQUE,
        target_noise=settings.TD3_TARGET_NOISE * settings.MAX_TORQUE,
        target_noise_clip=settings.TD3_TARGET_CLIP * settings.MAX_TORQUE,
    )


def seed_axis(leaf: jax.Array) -> int | None:
    """Counters stay shared, as under `vmap(train)`. Batched, they make `cond` run both branches."""
    return None if leaf.ndim == 1 and leaf.dtype != "float32" else 0


class Rounds:
    """The loop of `vmap(algorithm.train)`, in a form that can stop and go on."""

    def __init__(self, algorithm: Any, keys: jax.Array) -> None:
        def train(state: State, length: int) -> State:
            return jax.lax.while_loop(
                lambda state: state.global_step < length, algorithm.train_iteration, state
            )

        states = jax.jit(jax.vmap(algorithm.init_state))(keys)
        if len(keys) == 1:  # which is faster without `vmap`
            self.states, loop = jax.tree.map(itemgetter(0), states), train
        else:
            axes = jax.tree.map(seed_axis, states)
            self.states = jax.tree.map(lambda x: x if seed_axis(x) == 0 else x[0], states)
            loop = jax.vmap(train, (axes, None), axes)
        self._train = jax.jit(loop).lower(self.states, 0).compile()

    def train_until(self, length: int) -> State:
        self.states = self._train(self.states, length)
        return self.states


class Contestant:
    def __init__(self, job: Job) -> None:
        self.job, self.algorithm = job, create(job).replace(eval_callback=lambda *_: ())
        self.keys = jax.numpy.stack([jax.random.PRNGKey(seed) for seed in job.seed_range])
        self.rounds: Rounds | None = None

    def train_until(self, length: int) -> int:
        if not self.rounds and (length, self.job.seeds) == (self.job.length, 1):
            # A whole command: its own entry point compiles sooner than `Rounds`.
            state, _ = jax.jit(self.algorithm.train)(self.keys[0])
        else:
            self.rounds = self.rounds or Rounds(self.algorithm, self.keys)
            state = self.rounds.train_until(length)
        self.weights = (state.q_ts if self.job.learner == "dqn" else state.actor_ts).params
        return int(jax.block_until_ready(state).global_step) * self.job.seeds

    def returns(self) -> list[float]:
        act, seeds = jax.jit(self._greedy), range(self.job.seeds)
        score = cartpole_return if self.job.env == "cartpole" else greedy_return
        if self.job.seeds == 1:
            return [score(partial(act, self.weights))]
        return [score(partial(act, jax.tree.map(itemgetter(i), self.weights))) for i in seeds]

    def _greedy(self, weights: Any, observations: jax.Array) -> jax.Array:
        if self.job.learner == "dqn":
            return self.algorithm.agent.apply(weights, observations).argmax(-1)
        actor = self.algorithm.actor
        if self.job.learner == "ppo":
            return actor.apply(weights, observations, method="_action_dist").mode()
        if self.job.learner == "td3":
            return actor.apply(weights, observations)
        mean = actor.apply(weights, observations, method="_action_dist").mean()
        return settings.MAX_TORQUE * jax.numpy.tanh(mean)
