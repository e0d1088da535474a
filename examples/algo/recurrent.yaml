defaults:
  - /shared/agent
  - _self_

_target_: recurrent.Recurrent
learning_rate: 0.01
hidden: []  # a linear head on the recurrent state
envs: 8     # episodes to an update
state_size: 16
