# @package algo
# What all deep agents have in common.
alpha: 1.0         # scales learning_rate
gamma: 0.99
temperature: 1.0   # scales the exploration
hidden: [64, 64]   # enough to reach the pendulum's optimum
activation: relu   # or tanh, elu, gelu, silu
layer_norm: false
normalise: true    # observations and rewards, by their running statistics
