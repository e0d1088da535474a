# @package _global_
algo:
  gamma: 0.98
  batch_size: 128
  warmup_steps: 400
  policy_delay: 2
  initial_entropy_weight: 0.1
  entropy_per_action: -0.5
