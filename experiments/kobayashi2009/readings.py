"""The choices that each result rests on, in brief. docs/findings/readings.md gives the reasons."""

OUR_MAZE = "Our copy of the paper lacks the drawing. This maze is ours, built to fit its text."

CONTROLLERS = [
    "A step acts with the last T and forms δ with the last γ; then δ′ is updated, and the step "
    "learns with the new α.",
    "Equations 7 and 8 are read as moving averages. As printed they are sums, and the "
    "long-term reward grows to τ times the mid-term one.",
    "The reward method draws its noise anew at every step, as printed. That handicaps it: "
    "while ε′ is near 0, about half of its steps fall on our lower bound on ε.",
]

MAZE = [
    OUR_MAZE,
    "The paper gives no rewards, and they decide the result. Ours are +1 at the goal, −1 for "
    "hitting a wall and −0.1 for any other step. They were chosen after nine schemes had been "
    "tried: the TD-error method beat the fixed setting in only two, and it freezes when the only "
    "reward is 10 or more at the goal.",
    "The fixed learner does relearn the maze. Its temperature keeps it wandering, before the "
    "change as much as after it.",
    "On other mazes the TD-error method does not always settle on the shortest path.",
    *CONTROLLERS,
]

BALANCE = [
    "Gravity in equation 18 has its sign turned. As printed the pendulum hangs, though the "
    "paper calls it inverted.",
    "The dynamics advance by semi-implicit Euler, and the angle is seen in bins of 1°.",
    "A fall ends the episode with no penalty. At the time limit the learner bootstraps.",
    "In the trials the tables and meta-parameters are frozen, and actions are still drawn by "
    "equation 6.",
    "The paper's 76.8% is taken as the fixed actor-critic's, as its table says; its text says "
    "Q-learning.",
    *CONTROLLERS,
]
