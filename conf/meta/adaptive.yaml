controller:
  adaptive: metarl.meta.adaptive.Adaptive
tau: 100        # steps over which errors are averaged
steer: true     # false leaves α, T, the choice of actions and the replay to the learner
# For Q-learning; toll for actor-critic too
alpha_min: 0.0  # the least weight of a new outcome; above 0, it follows a slow drift
tolerance: 0.1  # a reward that changes by less than this share is no sign of change
toll: 1.0       # scales the potential that makes first values optimistic; 0 turns that off
