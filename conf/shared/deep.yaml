# @package algo
# What DDPG, TD3 and SAC have in common. Nguyen et al. give none of these values.
defaults:
  - /shared/agent
  - _self_

learning_rate: 0.001  # Adam, for every network; slower rates would flatter Reptile
tau: 0.005            # how fast the targets follow
batch_size: 64
warmup_steps: 1000    # random steps before learning, on each task
replay_size: 1000000
policy_delay: 1       # critic updates for each update of the actor
