# @package trainer
episodes: 300
evaluate_every: 2000
