defaults:
  - _self_
  - algo: ddpg  # an env may name another
  - env: pendulum
  - optional kind: none  # a meta option may override these two, to name its pairings with envs
  - optional method: none
  - meta: none
  - seed: single
  - optional pairing: ${algo}_${env}
  - optional pairing/shared: ${kind}_${env}
  - optional pairing/learner: ${method}_${algo}
  - optional pairing@_global_: ${method}_${env}
  - override hydra/help: metarl
  - override hydra/job_logging: none
  - override hydra/launcher: joblib

# Keys that every env has. The env's own file adds the rest.
env:
  nominal_task: {}      # a value for each task parameter, used unless one below sets it
  train_tasks: {}       # parameter: [low, high], {choice: [...]} or {log_uniform: [low, high]}
  test_tasks: {}        # parameter: a value or a list; every combination is learned
  test_list: null       # exactly these test tasks instead, as [{parameter: value}, ...]
  test_draws: null      # or so many from train_tasks, which training never meets
  change_episode: null  # from this episode on, the test task is changed
  changed_task: {}      # parameter: its value after the change
  reward_scale: 1.0     # the learner receives scale × (reward + noise × N(0, 1))
  reward_noise: 0.0
  optimum: null         # a function of (env_config, task) that gives the optimal return, for regret
  longer_is_better: null  # whether longer episodes are better ones, for ranking by total_steps

# Each option of the meta group names its class under one of the first two keys.
meta:
  initialiser: {}
  controller: {}
  checkpoints: null  # the values of k (tasks seen) to test; null is the last alone

trainer:
  episodes: 100   # on each test task
  steps: null     # if set, learn for this many steps instead, warm-up included
  evaluate: true  # try the greedy policy after each episode
  evaluate_every: null  # or only once in so many steps, and at the end
  trials: 0       # episodes with everything frozen, after learning
  test_algo: {}   # keys of algo that take another value on the test tasks, such as learning_rate
  eager: false    # run deep learners in plain PyTorch on the CPU too, to debug them

seed: {}         # the seed group's lists, by name
seeds: []        # what seed=3 or 'seed=range(64)' sets; the job has the seeds of both
paper_seeds: 16  # how many seeds seed=paper means; envs set their own

results_dir: results
workers: null  # null: every core that the process may use, if the job is long enough to gain
device: cpu
retrain: false           # true trains again, whatever the store holds, and keeps the old run
checkpoint_seconds: 30   # how much of its work a killed worker can lose
seeds_per_task: 32       # on a cluster, a job with more seeds is split over several array tasks
objective: final_return  # the metric by which a sweep's jobs are ranked, and which a tuner seeks

wandb:
  mode: ${oc.env:WANDB_MODE,offline}
  project: ${oc.env:WANDB_PROJECT,metarl}
  entity: ${oc.env:WANDB_ENTITY,null}

# Output goes to the results store, so Hydra keeps no folders or logs of its own.
hydra:
  job:
    name: metarl
  hydra_logging:
    root:
      level: WARNING
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${results_dir}/sweeps/${now:%Y-%m-%d_%H-%M-%S}-${sweep_name:}
    subdir: .
