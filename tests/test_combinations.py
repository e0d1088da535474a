"""Keeps the tables of docs/reference/combinations.md true."""

import re
from functools import cache
from itertools import combinations, product
from pathlib import Path

import pytest

import metarl
from metarl.config.compose import compose, config_loader
from metarl.config.plan import make_plan
from metarl.config.shipped import CONF
from metarl.errors import UserError

PAGE = (Path(__file__).parents[1] / "docs/reference/combinations.md").read_text(encoding="utf-8")


def names(cell):
    return re.findall("`(.+?)`", cell)


def read_table(first_column):
    [text] = re.findall(rf"^\| `{first_column}` \|.*?\n\n", PAGE, re.DOTALL | re.MULTILINE)
    header, _, *rows = (line.split("|")[1:-1] for line in text.strip().splitlines())
    return [dict(zip(map(str.strip, header), map(str.strip, row), strict=True)) for row in rows]


def learners(row):
    """Whether the row says that each learner works."""
    said = {"yes": True, "no": False}
    return {name: said[cell] for key, cell in row.items() if cell in said for name in names(key)}


ENVS = {
    (f"env={name}", *(each for each in names(row["`env`"]) if "=" in each)): learners(row)
    for row in read_table("env")
    for name in names(row["`env`"])
    if "=" not in name
}
COLUMNS = [names(key) for key in read_table("env")[0]][1:]
FEW_PAIRS = ["env=bandit", "env=mdp", "env=gridworld"]
LOADER = config_loader(None)
METAS = {name: row for row in read_table("meta") for name in names(row["`meta`"])}
UNSTORED = [name for name, row in METAS.items() if "meta.run" not in row["Needs"]]
CONTROLLERS = [name for name, row in METAS.items() if "controller" in row["Kind"]]
INITIALISERS = [name for name in UNSTORED if "initialiser" in METAS[name]["Kind"]]


@cache
def meta_section(*metas):
    return compose([f"meta=[{','.join(metas)}]", "algo=ddpg"], loader=LOADER)["meta"]


def plans(config, *metas):
    """Composing is slow, so the `meta` section is composed once and put in place."""
    try:
        make_plan(config | {"meta": meta_section(*metas)}, [], [])
    except UserError:
        return False
    return True


def test_the_tables_name_every_option():
    def options(group):
        return {path.stem for path in (CONF / group).glob("*.yaml")}

    assert {env[0].removeprefix("env=") for env in ENVS} == options("env")
    assert set(METAS) == options("meta")
    for said in (*ENVS.values(), *map(learners, METAS.values())):
        assert set(said) == options("algo")


@pytest.mark.parametrize("env", ENVS, ids=" ".join)
def test_just_the_listed_combinations_can_be_planned(env):
    """The envs take turns through the learners that share a column."""
    for column in COLUMNS:
        algo = column[list(ENVS).index(env) % len(column)]
        config, suits_env = compose([*env, f"algo={algo}"], loader=LOADER), ENVS[env][algo]
        for meta in UNSTORED if suits_env else ["none"]:
            needs = METAS[meta]["Needs"]
            lacks = "env.train_tasks" in needs and not config["env"]["train_tasks"]
            lacks &= not ("task parameters" in needs and env == ("env=maze",))
            expected = suits_env and learners(METAS[meta])[algo] and not lacks
            expected |= (meta, algo) == ("context", "ppo") and env[0] in FEW_PAIRS
            assert plans(config, meta) == expected, (algo, meta)


@pytest.mark.parametrize("meta", [x for x in METAS if "few-shot" in METAS[x]["Kind"]])
def test_a_few_shot_method_needs_nothing_more_on_a_family(meta):
    for env in ["half_circle", "pendulum", *["gridworld", "cartpole"] * (meta != "pearl")]:
        experiment = make_plan(
            compose([f"env={env}", f"meta={meta}"], loader=LOADER), [], []
        ).experiment
        assert experiment.lessons and experiment.test_episodes


def test_an_initialiser_combines_with_a_controller_and_with_nothing_else():
    config = compose([])
    for initialiser, controller in product(INITIALISERS, CONTROLLERS):
        assert plans(config, initialiser, controller) == learners(METAS[controller])["ddpg"]
        # They share one section, so a key that both had would silently set both.
        shared = meta_section(initialiser).keys() & meta_section(controller).keys()
        assert shared == meta_section("none").keys()
    for kind in (INITIALISERS[:3], CONTROLLERS[:3]):
        assert not any(plans(config, *pair) for pair in combinations(kind, 2))


def test_a_stored_initialisation_combines_with_a_controller(folder):
    stored = metarl.run("env=maze", "meta=reptile", "meta.tasks=2", "trainer.episodes=1").run
    config = compose(["env=maze", "meta=[saved,td_error]", f"meta.run='{stored.path}'"])
    assert make_plan(config, [], []).experiment.checkpoints == (2,)
