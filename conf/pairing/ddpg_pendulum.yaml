# @package algo
normalise: false  # the paper's plain DDPG
