# @package _global_
# What meta=context gives each learner with a replay.
algo:
  gamma: 0.98
  warmup_steps: 200
  normalise: true
