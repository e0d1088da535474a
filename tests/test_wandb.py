"""Logging with the real wandb client, against a server on loopback."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec

import pytest
from PIL import Image
from wandb_server import ENTITY, WandbServer

import metarl
from metarl import tracking
from metarl.analysis.intervals import interval
from metarl.errors import UserError
from metarl.execution.jobs import prepare, train
from metarl.tracking import client

MAZE = ("env=maze", "meta=td_error", "trainer.episodes=20", "seed=0,1,2")
LONG = ("env=maze", "meta=td_error", "trainer.episodes=2000000", "workers=1")
ONLINE = "wandb.mode=online"


@pytest.fixture(autouse=True)
def server(folder, monkeypatch):
    """The only server that wandb knows of, with a key for it and none of the user's settings."""
    server = WandbServer()
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    monkeypatch.setenv("WANDB_API_KEY", "a" * 40)
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(folder / "settings"))
    monkeypatch.setenv("WANDB_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setenv("NETRC", str(folder / "netrc"))
    monkeypatch.setenv("WANDB__FILE_STREAM_TRANSMIT_INTERVAL", "1")  # a fraction is ignored
    monkeypatch.setenv("WANDB__FILE_STREAM_RETRY_WAIT_MIN_SECONDS", "1")
    client.warn.cache_clear()
    yield server
    tracking.wait(hurry=True)
    server.stop()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "2")
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "1")


def logged(*overrides):
    job = metarl.run(*overrides)
    tracking.wait()
    return job


def logs(folder):
    return sorted(folder.glob("results/wandb/*run-*"))


def shell(command):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])  # noqa: PTH120
    environment = os.environ | {"PATH": path, "WANDB__DISABLE_STATS": "true"}
    subprocess.run(command, shell=True, check=True, env=environment, timeout=120)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_mirrors(run, job):
    curve = [row for row in run.history if "learn/steps" in row]
    steps = job.episodes().pivot(index="seed", columns="episode", values="steps")
    assert [row["episode"] for row in curve] == list(steps.columns)
    assert [row["learn/steps"] for row in curve] == pytest.approx(list(steps.mean()))
    ends = curve[0]["learn/steps_low"], curve[0]["learn/steps_high"]
    assert ends == pytest.approx(interval(steps[1])[1:3])
    for name, values in job.metrics.items():
        assert run.summary[name] == pytest.approx(values.mean())
    assert run.exit_code == 0


def test_an_online_run_mirrors_its_job(server, monkeypatch, capfd):
    monkeypatch.setenv("WANDB_RUN_ID", "the-users-own")
    monkeypatch.setenv("WANDB_TAGS", "mine," + "x" * 80)
    environment = dict(os.environ)
    job = logged(*MAZE, "meta.tau=50", ONLINE, "wandb.project=mazes")
    [(run_id, run)] = server.runs.items()
    assert_mirrors(run, job)
    assert run.about["displayName"] == job.plan.name
    assert run.about["project"] == "mazes"
    assert (run.about["groupName"], run.about["jobType"]) == ("q_learning-maze-td_error", "train")
    assert run.about["tags"] == ["q_learning", "maze", "td_error", "mine", "x" * 64]
    assert (run.config["meta.tau"], run.config["choice.env"]) == (50, "maze")
    assert run.config["seeds"] == [0, 1, 2]
    definitions = run.config["_wandb"]["m"]  # by protobuf field: 1 name, 2 pattern, 5 x-axis
    [curve] = [d for d in definitions if d.get("2") == "learn/*" or d.get("1") == "learn/steps"]
    assert definitions[curve["5"] - 1]["1"] == "episode"
    assert run_id != "the-users-own"
    assert dict(os.environ) == environment
    assert "wandb" not in capfd.readouterr().err


def test_a_reused_job_is_logged_only_where_it_is_missing(server, folder):
    logged(*MAZE, "wandb.mode=disabled")
    assert not (folder / "results/wandb").exists()
    for _ in range(2):
        metarl.run(*MAZE)
        assert len(logs(folder)) == 1
    assert not server.requests
    for _ in range(2):
        job = metarl.run(*MAZE, ONLINE)
    tracking.wait()
    logged(*MAZE)
    assert len(logs(folder)) == 2
    shell("wandb sync results/wandb/offline-run-*")  # the online run has replaced that one
    [run] = server.runs.values()
    assert not job.missing
    assert_mirrors(run, job)


def test_another_server_or_entity_gets_the_stored_results_too(server, monkeypatch):
    job, other = logged(*MAZE, ONLINE), WandbServer()
    monkeypatch.setenv("WANDB_BASE_URL", other.url)
    monkeypatch.setenv("WANDB_NAME", "mine")
    monkeypatch.setenv("WANDB_JOB_TYPE", "ablation")
    logged(*MAZE, "wandb.mode=run")
    other.stop()
    [run] = other.runs.values()
    assert_mirrors(run, job)
    assert (run.about["displayName"], run.about["jobType"]) == ("mine", "ablation")
    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    monkeypatch.setenv("WANDB_ENTITY", "team")
    logged(*MAZE, ONLINE)
    assert len(server.runs) == 2
    assert any(b'"entity":"team"' in body for _, body in server.requests)


def test_files_in_a_results_folder_redirect_nothing(server, folder, monkeypatch):
    logged(*MAZE)
    other = WandbServer()
    for place, url in {"settings": server.url, "results/wandb": other.url}.items():
        (folder / place).mkdir(exist_ok=True)
        (folder / place / "settings").write_text(f"[default]\nbase_url = {url}\n")
    monkeypatch.delenv("WANDB_BASE_URL")
    [entry] = folder.glob("results/wandb/receipts/*")
    entry.write_text("../../outside")
    logged(*MAZE, ONLINE)
    other.stop()
    assert len(server.runs) == 1 and not other.requests
    assert not (folder / "outside.synced").exists()


def test_an_agents_trial_gets_its_metric_even_from_stored_results(server, cli):
    job = logged(*MAZE, ONLINE)
    cli(*MAZE, env={"WANDB_SWEEP_ID": "search", "WANDB_RUN_ID": "trial", "WANDB_PROJECT": "swept"})
    about = server.runs["trial"].about
    assert (about["sweep"], about["project"]) == ("search", "swept")
    assert_mirrors(server.runs["trial"], job)


def test_a_bad_project_is_refused_before_training_and_dryrun_is_offline(folder, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "dryrun")
    with pytest.raises(UserError, match=r"wandb\.project=a/b"):
        metarl.run(*MAZE, "wandb.project=a/b")
    assert not (folder / "results").exists()
    logged(*MAZE)
    assert [path.name[:7] for path in logs(folder)] == ["offline"]


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_runs_and_reports_arrive_once_directly_or_by_wandb_sync(server, folder, mode):
    job = metarl.run(*MAZE, f"wandb.mode={mode}")
    figure, claims = folder / "paper_fig1.png", folder / "claims.csv"
    Image.new("RGB", (8, 8), "red").save(figure)
    claims.write_text('claim,measured,verdict\n"faster, by far",0.5,reproduced\nslower,,untested\n')
    for _ in range(2):
        tracking.log_report(job.plan, "papers", [figure], claims)
    tracking.wait()
    if mode == "offline":
        assert not server.requests
        shell("wandb sync results/wandb/offline-run-*")
    logged(*MAZE, ONLINE)  # it is there already
    runs = {run.about["jobType"]: run for run in server.runs.values()}
    assert len(server.runs) == 2
    assert_mirrors(runs["train"], job)
    report = runs["report"]
    assert report.files[report.summary["figures/paper_fig1"]["path"]] == figure.read_bytes()
    table = json.loads(report.files[report.summary["claims"]["path"]])
    assert table["columns"] == ["claim", "measured", "verdict"]
    assert table["data"] == [["faster, by far", 0.5, "reproduced"], ["slower", None, "untested"]]


def test_each_job_of_a_batch_has_a_run_and_a_failed_one_says_why(server):
    plans = [metarl.plan(*MAZE, ONLINE, f"meta.tau={tau}") for tau in (10, 20, 20, 30)]
    jobs = prepare(plans)
    with tracking.Mirror(jobs, "sweep", "taus") as mirror:
        train(jobs[:3], [lambda progress: mirror([*progress, progress[2]._replace(fraction=0)])])
        jobs[3].error = OSError(28, "No space left on device")
    tracking.wait()
    runs = {run.config["meta.tau"]: run for run in server.runs.values()}
    assert len(server.runs) == 3
    assert {run.about["groupName"] for run in runs.values()} == {"taus"}
    assert_mirrors(runs[10], jobs[0])
    assert_mirrors(runs[20], jobs[1])
    assert (runs[30].exit_code, runs[30].summary["error"]) == (1, "No space left on device")


@contextmanager
def long_job(server, end, *overrides):
    """Gives its run once two rows have come, and then ends it, which must close the run."""
    with subprocess.Popen([sys.executable, "-m", "metarl", *LONG, ONLINE, *overrides]) as command:
        try:
            until(lambda: any(len(run.lines) > 1 for run in list(server.runs.values())))
            [run] = server.runs.values()
            yield run
            assert command.poll() is None
        finally:
            command.send_signal(end)
    until(lambda: run.exit_code == 255)


def test_progress_streams_through_an_outage_and_ctrl_c_closes_the_run(server):
    with long_job(server, signal.SIGINT) as run:
        server.state, asked = "down", len(server.requests)
        until(lambda: len(server.requests) > asked + 1)
        server.state, rows = "up", len(run.lines)
        until(lambda: len(run.lines) > rows + 1)
    first, second, *_ = run.history
    assert 0 < first["progress/fraction"] < second["progress/fraction"] < 1
    assert "progress/learn_return" in second
    assert sorted(run.lines) == list(range(len(run.lines)))  # the outage left no gap


def test_curves_arrive_while_a_job_trains_and_a_killed_jobs_run_is_closed(server):
    with long_job(server, signal.SIGKILL, "seed=0,1", "checkpoint_seconds=0.2") as run:
        until(lambda: any("live_learn/steps" in row for row in run.history))
    point = next(row for row in run.history if "live_learn/steps" in row)
    short = f"trainer.episodes={point['episode']}"
    seeds = f"seed=range({point['live_seed_count']})"  # so long a job trains few at a time
    steps = metarl.run(*LONG, short, seeds, "wandb.mode=disabled").episodes()["steps"]
    assert point["live_learn/steps"] == pytest.approx(steps.mean())


@pytest.mark.parametrize("key", [None, "short"])
def test_online_without_a_key_says_what_to_do_before_training(server, folder, monkeypatch, key):
    monkeypatch.setenv("WANDB_API_KEY", key) if key else monkeypatch.delenv("WANDB_API_KEY")
    with pytest.raises(UserError, match=r"wandb login.*WANDB_API_KEY.*wandb\.mode=offline"):
        metarl.run(*MAZE, ONLINE)
    assert not (folder / "results/runs").exists()
    assert not server.requests


@pytest.mark.parametrize(
    ("at_first", "mid_run"),
    [("stalled", "up"), ("refusing", "up"), ("up", "down")],
)
def test_a_failing_server_costs_nothing(server, impatient, capfd, at_first, mid_run):
    server.state, server.state_after_history = at_first, mid_run
    job = logged(*MAZE, ONLINE)
    assert server.state != "up"
    assert all(run.exit_code is None for run in server.runs.values())
    undisturbed = metarl.run(*MAZE, "wandb.mode=disabled", "results_dir=undisturbed")
    assert job.episodes().equals(undisturbed.episodes())
    [advice] = [line for line in capfd.readouterr().err.splitlines() if "wandb sync" in line]
    server.runs.clear()
    server.state = server.state_after_history = "up"
    shell(advice[advice.index("wandb sync") :])
    [run] = server.runs.values()
    assert_mirrors(run, job)


@pytest.mark.parametrize("source", ["raise RuntimeError('broken')", "import time; time.sleep(600)"])
def test_a_wandb_that_crashes_or_hangs_costs_nothing(folder, monkeypatch, capfd, source):
    (folder / "broken").mkdir()
    (folder / "broken/wandb.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(folder / "broken"))
    monkeypatch.setattr(client, "SPARE_SECONDS", 0.5 - sum(map(float, client.TIME_LIMITS.values())))
    assert len(logged(*MAZE).episodes()) == 60
    assert "logging stopped" in capfd.readouterr().err


def test_the_users_own_run_is_left_alone(folder):
    script = f"""if True:
        import sys, metarl
        metarl.run(*{MAZE}, "wandb.mode=disabled")
        assert "wandb" not in sys.modules
        import wandb
        own = wandb.init(mode="offline", settings=wandb.Settings(x_disable_stats=True))
        metarl.run(*{MAZE})
        own.log({{"mine": 1}})
        assert wandb.run is own and own.step == 1 and not own.config.keys()
    """
    shell(shlex.join(["python", "-c", script]))
    assert len(logs(folder)) == 1


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_default_run_is_silent_and_opens_no_network_socket(folder, monkeypatch):
    monkeypatch.delenv("WANDB_ERROR_REPORTING")
    isolated = ["unshare", "--map-root-user", "--net"]  # so that a failure reaches nothing
    traced = [*isolated, "strace", "-fqq", "--seccomp-bpf", "-e", "connect,sendto,sendmsg", "-o"]
    if not shutil.which("unshare") or subprocess.run([*traced, os.devnull, "true"]).returncode:
        pytest.skip("needs a network namespace and ptrace")
    command = [*traced, "calls", sys.executable, "-m", "metarl", *MAZE]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    calls = (folder / "calls").read_text()
    assert "AF_UNIX" in calls  # wandb's client, calling its own service
    assert "AF_INET" not in calls
    assert len(logs(folder)) == 1
    assert "wandb" not in done.stdout + done.stderr
    assert {path.name for path in folder.iterdir()} == {"calls", "results"}


needs_extra = pytest.mark.skipif(not find_spec("wandb_workspaces"), reason="needs the extra")


@needs_extra
def test_the_dashboard_has_a_panel_for_each_figure_and_curve(server, cli):
    done = cli("dashboard", "wandb.project=mazes")
    [view] = server.views
    assert (view["entityName"], view["projectName"]) == (ENTITY, "mazes")
    assert f"/{ENTITY}/mazes?nw=" in done.stdout
    sections = json.loads(view["spec"])["section"]["panelBankConfig"]["sections"]
    panels = [panel["config"] for section in sections for panel in section["panels"]]
    assert {key for panel in panels for key in panel.get("mediaKeys", ())} == {
        f"figures/{paper}_fig{number}"
        for paper in ("nguyen2018", "kobayashi2009")
        for number in (1, 2, 3)
    } | {"figures/kobayashi2009_table1", "figures/kobayashi2009_table2"}
    curves = [panel for panel in panels if panel.get("xAxis") == "episode"]
    assert "learn/return_low" in curves[0]["metrics"]


@needs_extra
@pytest.mark.parametrize(
    ("state", "key", "message"),
    [("up", "", "wandb login"), ("down", "a" * 40, "did not save")],
    ids=["no key", "outage"],
)
def test_the_dashboard_fails_in_one_line(server, cli, state, key, message):
    server.state = state
    [line] = cli(
        "dashboard", fails=True, env={"WANDB_API_KEY": key, "WANDB_HTTP_TIMEOUT": "1"}
    ).stderr.splitlines()
    assert message in line


def test_the_dashboard_names_its_extra_and_its_keys(monkeypatch):
    from metarl.cli import dashboard

    monkeypatch.setitem(sys.modules, "wandb_workspaces", None)
    with pytest.raises(UserError, match=r"pip install .*\[dashboard\]"):
        dashboard.main([])
    with pytest.raises(UserError, match=r"wandb\.project.*not project=x"):
        dashboard.main(["project=x"])
