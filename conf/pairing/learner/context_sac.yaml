# @package _global_
defaults:
  - /shared/context_replay
  - _self_

algo:
  entropy_per_action: -0.3
