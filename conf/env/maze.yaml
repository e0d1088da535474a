# @package _global_
# The changing maze of Kobayashi et al. (2009).
defaults:
  - override /algo: q_learning

env:
  _target_: metarl.envs.maze.Maze
  layout: paper            # a built-in name, the path of a text file, or random
  size: 10                 # the side of a random maze; the task parameter maze_seed picks one
  observation: neighbours  # or position
  rewards:                 # ours: the paper gives none, and they decide the result
    goal: 1.0
    wall: -1.0
    step: -0.1
  slip: 0.0                # the chance that a random move replaces the chosen one
  max_steps: 10000
  change_episode: 301
  longer_is_better: false

trainer:
  episodes: 600

paper_seeds: 100
