defaults:
  - /shared/agent
  - _self_

_target_: metarl.algos.ppo.PPO
activation: tanh
learning_rate: 0.001
envs: 8             # for each seed
rollout_steps: 64   # from each env, between updates
epochs: 8
minibatches: 4
gae_lambda: 0.95
clip: 0.2
entropy_weight: 0.0
value_weight: 0.5
max_gradient_norm: 0.5
