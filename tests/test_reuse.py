"""A reused run is what training would give now, and a comment retrains nothing."""

import importlib
import logging
import shutil
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import pytest

import metarl
from metarl.algos.ddpg import DDPG
from metarl.errors import UserError
from metarl.execution.jobs import prepare
from metarl.execution.probe import Request, probe_all, same_outcome
from metarl.store.unfinished import Unfinished

EXAMPLES = Path(__file__).parents[1] / "examples"
TOLL = "env=gym", "env.id=road.toll:Toll-v0", "algo=q_learning", "trainer.episodes=12"
MAZE = "env=maze", "trainer.episodes=2"
ENV = """
import functools, importlib, os, runpy, time
from pathlib import Path
import gymnasium
from gymnasium.spaces import Discrete
import road

COST = 1
SEEN = []
START = time.time()
NAME = f"run-{START}"

@functools.cache
def cached():
    return float(Path(".".join(["cost", "txt"])).read_text())

class Toll(gymnasium.Env):
    observation_space, action_space = Discrete(1), Discrete(2)

    def __init__(self, config=None):
        self.config, self.steps, self.level = config, 0, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        SEEN.append(action)
        late = self.steps > 100  # than any probe goes
        return 0, -float(EXPRESSION), False, False, {}

gymnasium.register("Toll-v0", Toll, max_episode_steps=10)
"""


def forget():
    """As if in a new process."""
    for name in [name for name in sys.modules if name.partition(".")[0] in ("road", "prices")]:
        del sys.modules[name]
    gymnasium.registry.pop("Toll-v0", None)
    importlib.invalidate_caches()


@pytest.fixture
def road(folder, monkeypatch):
    """Writes an env whose every step costs what an expression gives."""
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("TOLL", raising=False)

    def write(expression):
        Path("road").mkdir(exist_ok=True)
        Path("road/toll.py").write_text(ENV.replace("EXPRESSION", expression))
        set_prices(1)

    yield write
    forget()


def set_prices(cost):
    Path("cost.txt").write_text(str(cost))
    Path("prices.py").write_text(f"COST = {cost}")
    Path("road/__init__.py").touch()


def last(*overrides):
    """The return of the last episode, and whether it had to be trained."""
    job = metarl.run(*TOLL, *overrides)
    return job.episodes()["return"].iloc[-1], bool(job.missing)


@pytest.mark.parametrize(
    "expression",
    [
        "Path(self.config['path']).read_text()",
        "open('.'.join(['cost', 'txt'])).read() if late else 1",
        "(Path(__file__).parents[1] / '.'.join(['cost', 'txt'])).read_text() if late else 1",
        "importlib.import_module('prices').COST if late else 1",
        "runpy.run_path('prices.py')['COST'] if late else 1",
    ],
)
def test_a_file_that_the_env_reads_is_part_of_the_run(road, expression):
    road(expression)
    seen = []
    for cost in (1, 1, 7, 7, 1):
        forget()
        set_prices(cost)
        seen.append(last(*["env.arguments.config.path=cost.txt"] * ("config" in expression)))
    assert seen == [(-10, True), (-10, False), (-70, True), (-70, False), (-10, False)]


def test_a_variable_first_read_in_a_worker_is_part_of_the_run(road, monkeypatch, capsys):
    road("os.environ.get('TOLL', 1) if late else 1")
    assert last("seed=0,1", "workers=2") == (-10, True)
    assert last() == (-10, False)
    monkeypatch.setenv("TOLL", "7")
    assert last() == (-70, True)
    assert "since $TOLL changed" in capsys.readouterr().err


def test_a_variable_that_the_code_sets_itself_retrains_nothing(road):
    road("os.environ.setdefault('TOLL', '1')")
    assert [last(), last()] == [(-10, True), (-10, False)]


def test_a_file_that_an_earlier_run_cached_still_counts(road):
    road("cached() if late else 1")
    last(), last("algo.alpha=0.5")
    forget()
    set_prices(7)
    assert last("algo.alpha=0.5") == (-70, True)


def test_a_log_that_the_env_writes_retrains_nothing(road):
    road("Path('steps.log').open('a').write('.')")
    Path("steps.log").touch()
    assert [last(), last()] == [(-10, True), (-10, False)]


@pytest.mark.parametrize(("cost", "again"), [("bool(START and NAME)", False), ("START % 1", True)])
def test_a_global_set_from_the_clock_retrains_only_if_it_alters_the_numbers(road, cost, again):
    road(cost)
    last(), forget()
    assert last()[1] == again


def test_a_log_that_the_script_opened_retrains_nothing(road, monkeypatch):
    road("bool('steps.log'.title())")
    with closing(logging.FileHandler("steps.log")) as handler:
        monkeypatch.setattr(logging.getLogger("road"), "handlers", [handler])
        last(), logging.getLogger("road").error("more")
        assert last() == (-10, False)


def test_a_file_that_the_code_names_counts_once_it_exists(road):
    road("7 if late and os.path.exists('dear.flag') else 1")
    assert last() == (-10, True)
    Path("dear.flag").touch()
    assert [last(), last()] == [(-70, True), (-70, False)]


def test_a_runs_name_shows_keys_that_hold_mappings():
    name = metarl.plan("meta=reptile", "env.train_tasks.length={choice:[1,2]}").name
    assert name.endswith("-train_tasks.length=choice_1_2")


def test_what_only_a_probe_can_see(road):
    road("7 if os.path.exists('dear') else 1")
    last()
    Path("dear").touch()
    assert last() == (-70, True)


class Mine(DDPG):
    pass


@pytest.mark.parametrize("meta", ["none", "reptile", "joint", "context"])
def test_a_probe_of_a_deep_learner_reaches_its_end(monkeypatch, meta):
    monkeypatch.setattr("threading.active_count", lambda: 2)  # with no fork, kernels load once
    mine = "algo=ddpg", f"algo._target_={__name__}.Mine", "algo.hidden=[4]"
    plan = metarl.plan(*mine, f"meta={meta}")
    [probe] = probe_all([Request(plan, thorough=True)])
    assert not probe.fault and float(probe.whole.split()[-1]) < 0


def test_probes_match_exactly_on_one_processor_and_nearly_on_two():
    assert not same_outcome("here abc -10.0", "here abd -10.0")
    assert same_outcome("here abc -10.0", "there abd -10.001")
    assert not same_outcome("here abc -10.0", "there abd -11.0")


def test_a_packages_init_counts_and_comments_do_not(road):
    road("getattr(road, 'COST', 1) if late else 1")
    last()
    forget()
    source = Path("road/toll.py")
    noted = source.read_text().replace(
        "self.steps += 1", '"""Pay."""\n        self.steps += 1  # on'
    )
    source.write_text('"""A road."""\n# With a toll.\n' + noted)
    assert last() == (-10, False)
    forget()
    Path("road/__init__.py").write_text("COST = 7")
    assert last() == (-70, True)


@pytest.mark.parametrize("forks", [True, False])
def test_a_global_that_the_script_sets_counts_in_workers_too(road, monkeypatch, forks):
    road("COST if late else 1")
    assert [last(), last()] == [(-10, True), (-10, False)]
    sys.modules["road.toll"].COST = 7
    monkeypatch.setattr("threading.active_count", lambda: 1 if forks else 2)
    assert last("seed=0,1", "workers=2") == (-70, True)
    assert last() == (-70, False)


def test_a_module_edited_after_import_is_not_stored_under_its_new_text(road):
    road("1")
    importlib.import_module("road.toll")
    road("7 if late else 1")
    assert last() == (-10, True)
    forget()
    assert last() == (-70, True)


def test_a_copied_project_reuses_its_runs_until_its_own_data_change(road, folder, monkeypatch):
    road("(Path(__file__).parents[1] / '.'.join(['cost', 'txt'])).read_text() if late else 1")
    last()
    copy = shutil.copytree(folder, folder.with_name(f"{folder.name}-copy"))
    forget()
    monkeypatch.chdir(copy)
    sys.path[0] = str(copy)
    assert last() == (-10, False)
    set_prices(7)
    assert last() == (-70, True)


def test_a_damaged_record_of_inputs_vouches_for_nothing(road, folder):
    road("os.environ.get('TOLL', 1) if late else 1")
    last()
    for path in folder.glob("results/runs/*/inputs/*"):
        path.write_text("")
    assert [last(), last()] == [(-10, True), (-10, False)]


def test_a_constant_of_ours_that_a_script_sets_counts(monkeypatch):
    before = metarl.plan("algo=td3").code_id
    monkeypatch.setattr("metarl.deep.networks.BETA1", 0.5)
    assert metarl.plan("algo=td3").code_id != before


def test_retraining_keeps_the_old_run_resumes_and_is_used_from_then_on(folder):
    old = metarl.run(*MAZE, "seed=0,1").run
    new = metarl.run(*MAZE, "seed=0", "retrain=true").run
    Unfinished(new).request([1])  # as an interrupted command leaves it
    resumed = metarl.run(*MAZE, "seed=0,1", "retrain=true")
    assert (resumed.run, resumed.missing) == (new, [1]) and new != old
    assert metarl.run(*MAZE).run == new and old.seeds() == [0, 1] and not new.config["retrain"]
    assert metarl.run(*MAZE, "seed=0,1", "retrain=true").missing == [0, 1]


def test_a_saved_start_follows_the_weights_of_its_source(road):
    road("os.environ.get('TOLL', 1)")
    learn = "meta=reptile", "meta.tasks=2", "env.train_tasks.level=[0,1]", "results_dir=source"
    source = metarl.run(*TOLL, *learn).run.path
    saved = "meta=saved", f"meta.run={source}"
    assert last(*saved)[1]
    metarl.run(*TOLL, *learn, "seed=0,1")
    assert metarl.run(*TOLL, *saved, "seed=0,1").missing == [1]
    shutil.rmtree("source")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOLL", "7")
        assert metarl.run(*TOLL, *learn).run.path == source
    assert last(*saved)[1]


def test_meta_training_has_an_id_that_testing_does_not_alter():
    def meta_id(*overrides):
        return metarl.plan("meta=reptile", *overrides).meta_id

    testing = "env.test_tasks.length=3", "trainer.episodes=7", "trainer.test_algo.tau=0.5"
    assert meta_id() == meta_id(*testing, "env.optimum=null", "seed=4")
    others = "meta.tasks=3", "algo.tau=0.5", "env.train_tasks.length=[1,1.5]", "env.max_steps=9"
    assert len({meta_id(), *map(meta_id, others)}) == 5
    assert metarl.plan().meta_id is None


def test_a_stage_is_shared_until_its_inputs_change_or_it_is_retrained(road, monkeypatch):
    def stage(*overrides):
        learn = (
            "meta=reptile",
            "meta.tasks=2",
            "meta.episodes_per_task=12",
            "env.train_tasks.level=[0,1]",
        )
        run = metarl.run(*TOLL, *learn, *overrides).run
        return run.provenance["meta_id"]

    road("os.environ.get('TOLL', 1) if late else 1")
    first = stage()
    assert stage("trainer.episodes=3") == first
    monkeypatch.setenv("TOLL", "7")
    assert len({first, stage("trainer.episodes=4"), stage("retrain=true")}) == 3


def test_a_world_that_mixes_seeds_or_is_not_seeded_is_refused(folder, monkeypatch, request):
    shutil.copytree(EXAMPLES, "mine")
    source, wind = (
        Path("mine/corridor.py"),
        "len(tasks) / 9 if self.length == 3 else np.random.default_rng().random()",
    )
    text = source.read_text().replace("position, -1.0,", "position, -self.winds[slot],")
    source.write_text(text.replace('task["wind"] for', f"({wind}) for"))
    monkeypatch.syspath_prepend(folder / "mine")
    monkeypatch.delitem(sys.modules, "corridor", raising=False)
    request.addfinalizer(lambda: sys.modules.pop("corridor"))
    for length, cause in ((3, "in company"), (4, "each time")):
        with pytest.raises(UserError, match=f"Corridor gives.* other numbers {cause}"):
            prepare([metarl.plan("env=corridor", f"env.length={length}", config_dir="mine")])
