defaults:
  - /shared/agent
  - _self_

_target_: metarl.algos.dqn.DQN
learning_rate: 0.0003
batch_size: 64
warmup_steps: 1000        # random steps before learning, on each task
replay_size: 1000000
target_period: 250        # updates between copies to the target network
n_step: 5                 # rewards summed before the target network is asked
exploration_steps: 8000   # over which ε falls from 1
final_epsilon: 0.04
