# @package _global_
env:
  evaluation_starts: 10  # since it evaluates seldom

trainer:
  episodes: 600  # PPO needs many more than a learner with a replay
  evaluate_every: 5000
