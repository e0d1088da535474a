# @package trainer
episodes: 600  # PPO needs many more than a learner with a replay
evaluate_every: 5000
