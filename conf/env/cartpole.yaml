# @package _global_
# Keep a pole upright on a cart. The constants are those of Gymnasium's CartPole-v1.
defaults:
  - override /algo: ppo

env:
  _target_: metarl.envs.cartpole.Cartpole
  # As in Gymnasium, length is half the pole's
  nominal_task: {length: 0.5, pole_mass: 0.1, cart_mass: 1.0, gravity: 9.8}
  train_tasks:
    length: [0.25, 1.0]
    pole_mass: [0.05, 0.5]
  max_steps: 500
  dt: 0.02
  force: 10.0
  track: 2.4        # an episode ends when the cart is this far from the centre
  fall_angle: 12.0  # or the pole this many degrees from upright
  evaluation_starts: 10
  longer_is_better: true

trainer:
  episodes: 400
