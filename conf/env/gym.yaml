# @package _global_
# Any Gymnasium env.
env:
  _target_: metarl.envs.gym.GymEnv
  id: null              # such as Pendulum-v1, or module:Id for an env that your module registers
  arguments: {}         # given to the env's constructor in every task
  max_steps: null       # null: the env's own time limit, or step_cap if it has none
  step_cap: 1000
  evaluation_starts: 3  # each costs up to one more episode of the env's steps per episode learned
  success: null         # terminated, survived, or a key of the last step's info
  reproducible: true    # false runs an env even if a seed cannot give the same rows twice
