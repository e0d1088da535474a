"""`metarl reproduce`: the papers as users ask for them, and the framework on a small study."""

import os
from dataclasses import replace
from operator import sub
from pathlib import Path

import pandas as pd
import pytest
from browser import CHROMIUM, new_tab
from hydra.types import RunMode
from sweeping import rewrite

import metarl
from metarl.analysis import plots
from metarl.analysis.intervals import interval, paired
from metarl.cli.reproduce import listing, main, summary
from metarl.config.compose import config_loader, to_plain
from metarl.config.overrides import rewrite as rewritten
from metarl.config.plan import make_plan
from metarl.errors import UserError
from metarl.execution.workers import Workers
from metarl.studies import Claim, Study, Table, above, catalogue
from metarl.studies.planner import Planner
from metarl.studies.reproduction import reproduce
from metarl.studies.request import Request
from metarl.studies.timing import cpu_seconds

PAPERS = [f"nguyen2018_fig{n}" for n in (1, 2, 3)]
PAPERS += [f"kobayashi2009_{name}" for name in ("fig1", "fig2", "table1", "table2", "fig3")]
MAZE = ["env=maze", "seed=0,1,2", "trainer.episodes=5"]


def steps_table(results):
    steps = [interval(job.metrics["total_steps"]) for job in results.values()]
    return pd.DataFrame({"Method": list(results), "Steps": steps})


def steps_saved(results):
    return paired(sub, *(results[key].metrics["total_steps"] for key in ("none", "td_error")))


SMALL = Study(
    "A small study",
    runs={meta: [*MAZE, f"meta={meta}"] for meta in ("none", "td_error")},
    quick=["seed=0,1"],
    fixed=["trainer.evaluate"],
    guest=lambda label, overrides: {label: [*MAZE, *overrides]},
    outputs=[
        Table("all", "All", "", steps_table, claims=[Claim("Saves", "", steps_saved, above(0))]),
        Table(
            "one",
            "One",
            "",
            steps_table,
            runs=["none"],
            claims=[Claim("Moves", "", lambda r: steps_table(r)["Steps"][0], above(0))],
        ),
    ],
)


@pytest.fixture(autouse=True)
def lightly(monkeypatch):
    """No worker is started and no picture is rendered. `quick_papers` and the command do both."""
    run = Workers.run
    monkeypatch.setattr(Workers, "run", lambda self, shards, _, post: run(self, shards, 0, post))
    monkeypatch.setattr(plots, "save", lambda figure, path: path.write_text("a picture"))


@pytest.fixture
def small(folder, monkeypatch):
    """Reproduces outputs of the small study, in place of those that ship."""
    monkeypatch.setattr(catalogue, "catalogue", lambda _: {"small": replace(SMALL, paper=True)})
    return lambda *names, **request: reproduce(names, Request(**request))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def trained(done):
    return [job.plan.name for job in done.jobs if job.missing]


@pytest.fixture(scope="module")
def quick_papers(tmp_path_factory):
    root = tmp_path_factory.mktemp("papers")
    smaller = ["paper_seeds=2", "meta.episodes_per_task=1", "env.test_tasks.length=1.0"]
    request = Request(quick=True, overrides=[f"results_dir={root}", "workers=1", *smaller])
    return reproduce([], request)


def test_quick_makes_every_output_and_claim_of_both_papers(quick_papers):
    folder = quick_papers.folder
    assert folder.parent.name == "variants"
    assert not (folder.parent.parent / "figures").exists()
    for name in PAPERS:
        for suffix in ("png", "pdf", "csv", *(("md", "tex") if "table" in name else ())):
            assert (folder / "figures" / f"{name}.{suffix}").stat().st_size
    assert "QUICK" in (folder / "figures/kobayashi2009_table1.tex").read_text()
    claims = pd.read_csv(folder / "claims.csv")
    assert " ".join(claims) == "paper claim test paper_value measured low high seeds verdict"
    assert claims["paper"].value_counts().to_dict() == {"kobayashi2009": 12, "nguyen2018": 6}
    assert claims[["measured", "low", "high"]].notna().all(axis=None)
    assert all(claim in summary(quick_papers) for claim in claims["claim"])
    assert len(quick_papers.jobs) == 8  # Nguyen's three figures share two runs


def test_a_figures_csv_holds_the_means_of_its_runs(quick_papers):
    plotted = pd.read_csv(quick_papers.folder / "figures/nguyen2018_fig2.csv")
    plotted = plotted.query("quantity == 'return'").set_index(["k", "episode"])["value"]
    assert list(plotted.index.unique("k")) == [0, 1, 5, 10, 15, 20, 25]
    [job] = [job for job in quick_papers.jobs if job.plan.experiment.initialiser]
    rows = job.episodes().query("phase == 'learn' and tasks_seen == 25 and episode == 2")
    assert plotted[25, 2] == pytest.approx(rows["return"].mean())


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs chromium on PATH")
def test_the_report_opens_offline_with_every_figure_and_claim(quick_papers, tmp_path):
    alone = tmp_path / "report.html"
    alone.write_bytes((quick_papers.folder / "report.html").read_bytes())
    with new_tab(tmp_path / "profile") as tab:
        tab.open(alone, width=360)
        drawn = "s.querySelector('img')?.naturalWidth || s.querySelectorAll('tbody tr').length"
        sections = f"[...document.querySelectorAll('section')].filter(s => {drawn}).map(s => s.id)"
        assert sorted(tab.evaluate(sections)) == sorted(PAPERS)
        rows = tab.evaluate(
            "[...document.querySelectorAll('.claims tbody tr')].map(r => r.innerText)"
        )
        claims = pd.read_csv(quick_papers.folder / "claims.csv")
        for row, claim in zip(rows, claims.itertuples(), strict=True):
            assert row.startswith(claim.claim)
            assert row.strip().splitlines()[-1] == claim.verdict
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        requested = [each["request"]["url"] for each in tab.seen("Network.requestWillBeSent")]
        assert [url for url in requested if not url.startswith("data:")] == [alone.as_uri()]
        assert not tab.seen("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")


def test_the_command_ignores_a_users_own_experiments_folder(cli, folder):
    (folder / "experiments" / "kobayashi2009").mkdir(parents=True)
    (folder / "experiments" / "__init__.py").write_text("raise SystemExit('shadowed')")
    printed = cli("reproduce", "kobayashi2009_fig1", "seed=0", "--quick").stdout
    assert "Seeds: 1 trained" in printed
    assert (folder / printed.splitlines()[-1].removeprefix("Report: ")).is_file()


def own_study(folder, name, text):
    (folder / "mine/experiments" / name).mkdir(parents=True)
    (folder / "mine/experiments" / name / "__init__.py").write_text(text)


def test_the_study_in_the_docs_is_found_in_a_users_folder(folder):
    page = (Path(__file__).parents[1] / "docs/reference/studies.md").read_text()
    own_study(folder, "slippery", "from .study import STUDY")
    own_study(folder, "unrelated", "raise SystemExit('imported')")
    text = page.split("```python")[1].split("```")[0]
    (folder / "mine/experiments/slippery/study.py").write_text(text)
    request = Request(True, ["trainer.episodes=5"], config_dir="mine")
    [record] = reproduce(["slippery"], request).records
    assert (record.name, record.claims[0]["seeds"]) == ("slippery_steps", 4)
    assert "slippery_steps" in listing("mine")
    assert "slippery" not in listing()


@pytest.mark.parametrize(
    ("name", "study", "cause"),
    [
        ("duan2016", "Study('', {}, [], [])", "another study has the name duan2016"),
        ("a", "Study('', {}, [Table('nguyen2018_fig1', '', '', 0)], [])", "name nguyen2018_fig1"),
        ("a", "3", "must set STUDY"),
    ],
)
def test_a_users_study_is_refused_if_it_is_none_or_takes_a_name(folder, name, study, cause):
    own_study(folder, name, f"from metarl.studies import *\nSTUDY = {study}")
    with pytest.raises(UserError, match=cause):
        main([name, "--config-dir", "mine"])


def test_kept_runs_are_not_trained_and_others_may_give_a_reason(small, monkeypatch):
    def sources(results):
        rows = [(key, "trained") for key in results] + [(key, "kept") for key in results.kept]
        return pd.DataFrame([*rows, *results.reasons.items()])

    study = replace(
        SMALL,
        runs=SMALL.runs | {"deep": [*MAZE, "algo=ddpg"], "odd": [*MAZE, "meta=reward"]},
        outputs=[Table("all", "All", "", sources)],
        kept=lambda key, plan: key == "none",
        unfit=lambda key, plans: "it is odd" * (key == "odd"),
    )
    monkeypatch.setattr(catalogue, "catalogue", lambda _: {"small": study})

    def made(**request):
        return dict(small("small", **request).records[0].table[1:])

    found = made()
    assert "needs Box actions" in found.pop("deep")
    assert found == {"none": "kept", "td_error": "trained", "odd": "it is odd"}
    assert made(fresh=True)["none"] == "trained"
    with pytest.raises(UserError, match=r"algo\.alpha=2"):  # the user's mistake is no reason
        made(overrides=["algo.alpha=2"])
    with pytest.raises(UserError, match="--with meta=absent: "):
        made(guests=["meta=absent"])
    monkeypatch.setattr("metarl.trainer.training.Training.advance", lambda self: 1 / 0)
    assert "ZeroDivisionError" in made(guests=["meta=adaptive"])["adaptive"]


def test_cpu_time_is_remembered_but_never_given_for_a_seed_that_was_partly_reused(folder):
    reptile = [*MAZE, "meta=reptile", "meta.tasks=2", "meta.episodes_per_task=1"]
    first = cpu_seconds(metarl.run(*reptile))
    assert list(first) == [0, 1, 2]
    assert cpu_seconds(metarl.run(*reptile)) == first
    assert cpu_seconds(metarl.run(*reptile, "trainer.trials=1")) == {}


def test_the_list_has_every_name():
    assert {"nguyen2018", "kobayashi2009", *PAPERS} <= set(listing().split())


@pytest.mark.parametrize("name", catalogue.study_names())
def test_a_study_names_only_runs_that_it_has(name):
    study = catalogue.load(name)
    assert {key for output in study.outputs for key in output.runs or ()} <= set(study.runs)


def test_a_second_reproduce_trains_nothing_and_one_output_keeps_the_other_claims(small, folder):
    assert len(trained(small())) == 2
    claims = (folder / "results/claims.csv").read_text()
    assert "Saves" in claims
    assert trained(small()) == []
    again = small("one", overrides=["workers=1", "wandb.project=other"])
    assert again.folder.name == "results"
    assert len(again.jobs) == 1
    assert (folder / "results/claims.csv").read_text() == claims
    assert "Saves" in (folder / "results/report.html").read_text()


def test_variants_overwrite_nothing_and_retrain_only_the_runs_that_read_the_key(small, folder):
    small()
    before = contents(folder)
    slower = small(overrides=["meta.tau=10"])
    assert [job.plan.settings["meta"].get("tau") for job in slower.jobs if job.missing] == [10]
    assert slower.folder.as_posix() == "results/variants/meta.tau=10"
    assert "VARIANT: meta.tau=10" in (slower.folder / "figures/all.md").read_text()
    quick = small(quick=True)
    assert [job.plan.seeds for job in quick.jobs] == [[0, 1], [0, 1]]
    assert before.items() <= contents(folder).items()


def test_an_optional_run_is_made_when_asked_for_and_its_claim_waits_for_it(
    folder, monkeypatch, capsys
):
    claim = Claim("Saves", "", steps_saved, above(0), runs=["td_error"])
    study = replace(
        SMALL,
        outputs=[replace(SMALL.outputs[0], claims=[claim])],
        optional={"td_error": False},
        core_minutes={"none": 2, "td_error": 30}.get,
    )
    monkeypatch.setattr(catalogue, "catalogue", lambda _: {"small": study})
    plain = reproduce(["small"], Request())
    assert (len(plain.jobs), plain.records[0].claims[0]["verdict"]) == (1, "not run")
    assert "In full, small takes about 2 minutes" in capsys.readouterr().err
    more = reproduce(["small"], Request(added=["td"]))
    assert (more.folder.name, more.records[0].claims[0]["seeds"]) == ("add-td", 3)
    assert "about 32 minutes" in capsys.readouterr().err
    assert len(reproduce(["small"], Request(added=["td"], skipped=["td_error"])).jobs) == 1
    for name in ("t", "none"):
        with pytest.raises(UserError, match=f"no optional run here is named {name}"):
            main(["small", "--skip", name])


def test_a_hydra_launcher_trains_the_same_runs_into_the_reproduction_itself(small):
    launched = small(overrides=["hydra/launcher=joblib", "hydra.launcher.n_jobs=1", "workers=1"])
    assert launched.folder.name == "results"
    assert len(trained(launched)) == len(launched.records) == 2
    assert list(launched.folder.glob("sweeps/*"))
    assert trained(small()) == []


def test_requests_that_differ_never_share_a_folder():
    layouts = ["a/b", "a_b", "a b", "../..", "x" * 200 + "1", "x" * 200 + "2"]
    requests = [Request(overrides=[f"env.layout={layout}"]) for layout in layouts]
    requests += [Request(True), Request(True, config_dir="a"), Request(guests=["meta=mine"])]
    folders = {request.folder("results") for request in requests}
    assert len(folders) == len(requests)
    assert {folder.parent.as_posix() for folder in folders} == {"results/variants"}


def test_with_adds_a_users_method_and_its_name_stays_text(small, folder):
    (folder / "mine/meta").mkdir(parents=True)
    (folder / "mine/meta/mine.yaml").write_text("defaults: [td_error, _self_]\ntau: 7\n")
    small()
    done = small(guests=["meta=mine wandb.project='<i>&$x$'"], config_dir="mine")
    assert [job.plan.settings["meta"]["tau"] for job in done.jobs if job.missing] == [7]
    methods = pd.read_csv(done.folder / "figures/all.csv")["Method"]
    assert list(methods) == ["none", "td_error", "mine wandb.project='<i>&$x$'"]
    page = (done.folder / "report.html").read_text()
    assert "&lt;i&gt;&amp;$x$" in page
    assert "<i>" not in page


def test_diverged_seeds_are_counted_and_left_out(folder):
    overflowing_goal = ["env.rewards.goal=1e308", "env.reward_scale=10"]  # only some get there
    overrides = ["seed=range(6)", "env.max_steps=100", "trainer.episodes=3", *overflowing_goal]
    done = reproduce(["kobayashi2009_table1"], Request(overrides=overrides))
    diverged = len(done.jobs[1].run.diverged(range(6)))
    assert 0 < diverged < 6
    row = pd.read_csv(done.folder / "figures/kobayashi2009_table1.csv").iloc[1]
    assert (row["Diverged"], row["Total steps seeds"]) == (diverged, 6 - diverged)
    assert f"{diverged} (maze, reward)" in done.records[0].caption
    assert done.records[0].claims[0]["verdict"] == "inconclusive"  # the maze never changed


def test_a_figure_is_still_made_when_every_seed_diverges(folder, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda figure, path: figure.savefig(path, dpi=20))
    overflowing = ["env.rewards.step=1e308", "env.reward_scale=10"]
    request = Request(overrides=["seed=0,1", "trainer.episodes=2", *overflowing])
    [record] = reproduce(["kobayashi2009_fig2"], request).records
    assert "diverged and left out: 2 (maze, td_error)" in record.caption
    assert {claim["verdict"] for claim in record.claims} == {"inconclusive"}


def test_a_run_that_fails_spares_the_outputs_that_do_not_need_it(small, folder, monkeypatch):
    small("one")

    def fail(*arguments, **options):
        raise RuntimeError("out of luck")

    monkeypatch.setattr("metarl.trainer.training.Training.advance", fail)
    with pytest.raises(UserError, match="out of luck"):
        main(["workers=1"])
    assert {path.stem for path in (folder / "results/figures").iterdir()} == {"one"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nguyen2018_fig4"], "did you mean nguyen2018_fig"),
        (["nguyen2018", "meta.tau=10"], "none of these runs reads meta.tau"),
        (["kobayashi2009_fig2", "env.nominal_task.length=1"], "none of these runs reads"),
        (["env.length=1.5"], "did you mean env.test_tasks.length"),
        (["+algo.lrr=1"], "none of these runs reads algo.lrr"),
        (["kobayashi2009", "algo.alpha=2"], "algo.alpha=2"),
        (["kobayashi2009", "algo=ddpg"], "needs Box actions"),
        (["nguyen2018", "algo=dpg"], "did you mean ddpg"),
        (["kobayashi2009", "meta.tau=1,2"], "several values"),
        (["meta=reptile"], "meta cannot be overridden"),
        (["nguyen2018", "trainer.evaluate=false"], "cannot be overridden"),
        (["--with", "meta=reward"], "--with has no place"),
        (["--fresh"], "--fresh has no place"),
        (["--config-dir", "absent"], "does not exist"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(folder, arguments, cause):
    with pytest.raises(UserError, match=cause):
        main(arguments)
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    "overrides",
    [
        ["env=maze", "meta=td_error", "meta.tau=3", "seed=paper", "paper_seeds=5"],
        ["env=maze", "algo=actor_critic", "env.rewards.goal=2", "seed=range(3)"],
        ["meta=[reptile,td_error]", "env.test_tasks.mass=[1,2]", "trainer.test_algo.tau=0.1"],
    ],
)
def test_planning_from_remembered_groups_gives_what_hydra_composes(overrides):
    whole = config_loader(None).load_configuration("config", rewritten(overrides), RunMode.RUN)
    planner, expected = Planner(None), make_plan(to_plain(whole), overrides, [])
    planner.plan([*overrides, "algo.gamma=0.5"])
    found = planner.plan(overrides)
    assert (found.config, found.seeds) == (expected.config, expected.seeds)


def test_claims_kept_from_other_code_are_marked(folder):
    request = Request(quick=True, overrides=["workers=1"])
    first = reproduce(["kobayashi2009_table2"], request)
    provenance = first.jobs[0].run.path / "provenance.json"
    rewrite(provenance, provenance.read_text().replace('.balance": "', '.balance": "old'))
    second = reproduce(["kobayashi2009_table1"], request)
    assert second.outdated == ["kobayashi2009_table2"]
    claims = pd.read_csv(second.folder / "claims.csv")
    marked = claims["verdict"].str.endswith("(other code)")
    assert marked.any() and marked.tolist() == claims["claim"].str.contains("balances").tolist()
    assert "OUTDATED: kobayashi2009_table2" in (second.folder / "report.html").read_text()


def test_a_cut_record_or_a_damaged_run_of_another_output_stops_nothing(folder, capsys):
    request = Request(quick=True, overrides=["workers=1"])
    first = reproduce(["kobayashi2009_fig3", "kobayashi2009_table2"], request)
    (first.jobs[0].run.path / "provenance.json").write_text("")
    (first.folder / "figures/kobayashi2009_fig3.json").write_text("{")
    reproduce(["kobayashi2009_fig1"], request)
    assert "kobayashi2009_fig3.json is damaged" in capsys.readouterr().err
    assert pd.read_csv(first.folder / "claims.csv")["claim"].str.contains("balances").all()
