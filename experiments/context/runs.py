"""The runs. A key is a kind, a family and a method or an arm."""

from metarl.studies.study import Runs

_BANDIT = "env=bandit env.max_steps=100 env.test_draws=10000 env.arms="
_FEW_SHOT = "trainer.episodes=2 trainer.evaluate=false"
_PENDULUM = "env=pendulum trainer.episodes=20 env.test_tasks.length=[0.5,1.0,1.5,2.0,2.6]"
# As the search of the initialisers study chose
_REPTILE = "meta=reptile env.reward_scale=0.1 trainer.test_algo.learning_rate=0.001"

FAMILIES = {
    **{f"bandit {arms}": f"{_BANDIT}{arms}" for arms in (5, 10, 50)},
    "mdp": "env=mdp env.test_draws=4000",
    "gridworld": "env=gridworld env.test_draws=2000",
    "half circle": "env=half_circle env.test_draws=300",
    "pendulum": _PENDULUM,
    "cheetah": "env=cheetah_velocity trainer.episodes=1 env.test_draws=100",
}

_GYM = f"env=gym {_FEW_SHOT} trainer.evaluate_every=null env.test_draws=100 env.id=metarl.envs"
UNSEEN = {
    "Dock": f"{_GYM}.held_out:HiddenDock-v0 env.train_tasks.dock=[-4.0,4.0]",
    "Boat": f"{_GYM}.held_out:TurnedBoat-v0 env.train_tasks.turn=[-180.0,180.0] "
    "env.train_tasks.current_x=[-0.5,0.5] env.train_tasks.current_y=[-0.5,0.5]",
}
RIVALS = {"context": "Context", "rl2": "RL²"}

# The ablation has smaller budgets. Each arm leaves out one part, where it could be needed.
ABLATED = {
    "Half circle": "env=half_circle meta.steps=200000",
    "Short episodes": "env=half_circle env.max_steps=16 meta.steps=80000",
    "Gridworld": "env=gridworld meta.steps=200000",
    "MDPs": "env=mdp meta.steps=400000 env.test_draws=2000",
    "Bandit": "env=bandit env.arms=10 env.max_steps=100 env.test_draws=4000 meta.steps=400000",
}
_REAL, _FINITE = [*ABLATED][:2], [*ABLATED][2:]
ARMS = {
    "Nothing": ("", [*ABLATED]),
    "Particles, and so straying": ("meta.particles=false", _REAL[:1]),
    "Straying": ("meta.straying=0", _REAL[:1]),
    "Refits": ("meta.refits=[]", _REAL[:1]),
    "Trials of two episodes": ("meta.trial_episodes=1", _REAL),
    "Planning": ("meta.horizon=1", _FINITE[:2]),
    "Learning the scores": ("algo.learning_rate=1e-9", _FINITE),
}


def all_runs() -> Runs:
    runs = {("target", x, "context"): f"{FAMILIES[x]} meta=context" for x in FAMILIES}
    runs["target", "pendulum", "reptile"] = f"{_PENDULUM} {_REPTILE}"
    runs |= {("unseen", x, meta): f"{UNSEEN[x]} meta={meta}" for x in UNSEEN for meta in RIVALS}
    for arm, (override, families) in ARMS.items():
        runs |= {("ablation", x, arm): f"{ABLATED[x]} meta=context {override}" for x in families}
    seeds = {"target": "seed=8,9,10,11", "unseen": "seed=0,1,2", "ablation": "seed=8,9,10"}
    return {key: [*typed.split(), seeds[key[0]]] for key, typed in runs.items()}


def quick(key: tuple[str, str, str]) -> list[str]:
    tests = ["env.test_draws=10"] * (key[1] != "pendulum")
    budget = ["meta.tasks=2"] if key[2] == "reptile" else ["meta.steps=4000"]
    return [*tests, *budget, "seed=0,1"]
