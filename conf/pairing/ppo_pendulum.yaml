# @package _global_
algo:
  gamma: 0.95

trainer:
  episodes: 600  # PPO needs many more than a learner with a replay
