# @package _global_
# One set of defaults for all families. Each learner's own are in pairing/learner/.
defaults:
  - override /algo: sac  # for discrete actions, ppo or dqn takes its place
  - override /method: context

meta:
  initialiser:
    context: metarl.meta.context.Context
  steps: 400000            # that meta-training may spend, warm-up included
  episodes_per_task: null  # or instead: the warm-up, and so many episodes on each of the tasks
  trial_episodes: 2        # in training, evidence lasts for so many episodes; null follows the test
  tasks: 200

  # With a replay
  averaged_share: 0.2      # the weights are averaged over this share of the steps; 0 takes the last
  latents: 8               # numbers that describe a task; spare ones shrink to nothing
  model_hidden: [64, 64]
  centre_rewards: true     # if their mean is over 3 standard deviations in the warm-up
  particles: true          # also weigh the training tasks, for posteriors that are not Gaussian
  model_share: 0.1         # the task model's updates, as a share of the learner's
  refits: [0.08, 0.16, 0.3, 0.45, 0.6, 0.75]  # shares of the steps at which its fitting goes on
  straying: 0.1            # a step's chance of a held random action, in full doubt; 0 also ends the search
  memory: 1000             # steps over which evidence fades
  frozen_steps: 400        # on a test task, before the learner makes any update or adds any noise
  least_plasticity: 0.03   # after that, its share of α and T on a task like the training tasks

  # With PPO, on few states and actions
  task_batch: 32           # tasks to an update
  horizon: 10              # steps that it plans ahead
