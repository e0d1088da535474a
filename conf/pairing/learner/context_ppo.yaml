# @package _global_
meta:
  steps: 2000000
  trial_episodes: null

algo:
  hidden: [16]
  activation: relu
  normalise: false
  learning_rate: 0.01
  gamma: 1.0
  gae_lambda: 0.5
  epochs: 1
  minibatches: 4
  entropy_weight: 0.02
  max_gradient_norm: 1.0

trainer:
  test_algo:
    temperature: 0.0  # the belief explores, and noise would only cost
