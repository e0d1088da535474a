# @package _global_
env:
  evaluation_starts: 10  # since it evaluates seldom

trainer:
  episodes: 300
  evaluate_every: 2000
