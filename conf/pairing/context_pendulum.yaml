# @package _global_
env:
  reward_scale: 0.1  # with values in the thousands, plain DDPG now and then loses some of the tasks

trainer:
  test_algo:
    learning_rate: 0.000001  # there is little left to learn, and much to spoil
