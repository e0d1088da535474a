# @package _global_
defaults:
  - /shared/context_replay
