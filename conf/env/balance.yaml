# @package _global_
# The inverted pendulum of Kobayashi et al. (2009).
defaults:
  - override /algo: actor_critic

env:
  _target_: metarl.envs.balance.Balance
  nominal_task: {length: 0.5, mass: 0.5, gravity: 9.8, friction: 0.1}
  max_steps: 1500     # 15 s
  dt: 0.01
  torque: 1.0
  torque_cost: 0.005
  success_angle: 5.0  # degrees
  fall_angle: 45.0
  bins: 90            # ours: 1° each
  gravity_sign: 1     # -1 is eq. 18 as printed, where the pendulum hangs
  integrator: semi_implicit  # ours; or euler, or runge_kutta
  fall_cost: 0.0      # ours: taken from the reward of the step that falls
  terminal_fall: true  # ours; false: the learner bootstraps at a fall, as at the time limit
  longer_is_better: true

trainer:
  episodes: 1000
  trials: 100

paper_seeds: 400  # 100 would leave a success rate uncertain by ±10 points
