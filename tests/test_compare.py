import json
import shutil
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb, to_rgba_array
from PIL import Image
from scipy import stats
from scipy.spatial.distance import pdist
from sweeping import rewrite

import metarl
from metarl.analysis import plots
from metarl.cli import compare as command
from metarl.errors import UserError
from metarl.inspection import comparison, comparison_figures
from metarl.inspection.comparison_curves import curves, lines_of
from metarl.inspection.folders import select
from metarl.inspection.settings import legend_labels
from metarl.store.checksums import sums_of
from metarl.store.pruning import SUPERSEDED, find_clutter
from metarl.store.run import UPDATE_KEYS, UPDATES, Run
from metarl.studies.catalogue import PACKAGE, load

MAZE, SEEDS = ("env=maze", "trainer.episodes=30"), "seed=range(6)"
EXAMPLES = Path(__file__).parents[1] / "examples"


def run(*overrides):
    seeds = () if any(each.startswith("seed=") for each in overrides) else [SEEDS]
    return metarl.run(*MAZE, *seeds, *overrides)


def compare(folders, metric, baseline=None, lower_wins=None):
    named = comparison.baseline_in(baseline)
    [only] = comparison.compare(named | select(folders), metric.split(","), named, lower_wins)
    return only


def test_a_sweep_is_ranked_on_its_own_seeds_and_drawn(cli, folder):
    run("algo.alpha=0.5", "seed=9")
    cli("-m", *MAZE, SEEDS, "algo.alpha=0.01,0.5,0.1", "workers=1")
    [sweep] = folder.glob("results/sweeps/*")
    shown = cli("compare", sweep, "--metric", "total_steps").stdout
    [out] = folder.glob("results/comparisons/*")
    ranking = pd.read_csv(out / "ranking.csv")
    steps = pd.read_csv(sweep / "summary.csv").groupby("algo.alpha")["total_steps"]
    expected = steps.agg(stats.trim_mean, 0.25).sort_values()
    assert ranking["label"].tolist() == [f"alpha={alpha}" for alpha in expected.index]
    assert ranking["total_steps"].tolist() == pytest.approx(expected.tolist())
    assert ranking["P(improvement)"].iloc[-1] < 0.5
    assert "Warning" not in shown
    for name in ("curves", "ranking", "sweep"):
        assert (out / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    assert r"total\_steps" in (out / "ranking.tex").read_text()


def test_more_steps_rank_higher_where_the_task_is_to_survive(folder):
    for temperature in (0.1, 5):
        metarl.run("env=balance", f"algo.temperature={temperature}", "trainer.episodes=30", SEEDS)
    first, second = compare(["results"], "total_steps").entries
    assert first.score.value > second.score.value


def test_runs_of_two_directions_are_ranked_apart(folder, capsys):
    for value in (0.1, 5):
        metarl.run("env=balance", f"algo.temperature={value}", "trainer.episodes=30", SEEDS)
        run(f"algo.temperature={value}")
    command.main(["results", "--metric=total_steps", "--out=out"])
    lower, higher = (pd.read_csv(f"out/{way}_is_better/ranking.csv") for way in ("lower", "higher"))
    assert lower["run"].str.contains("maze").tolist() == [True, True]
    assert higher["run"].str.contains("balance").tolist() == [True, True]
    assert lower["total_steps"].is_monotonic_increasing
    assert higher["total_steps"].is_monotonic_decreasing


def test_an_env_that_names_no_direction_is_ranked_only_if_its_rows_or_the_user_say(folder):
    for alpha in (0.05, 0.5):
        overrides = "env=corridor", f"algo.alpha={alpha}", "seed=0,1"
        metarl.run(*overrides, "results_dir=corridor", config_dir=EXAMPLES)
    assert compare(["corridor"], "total_steps").lower_wins  # every step costs 1
    lake = "env=gym", "env.id=FrozenLake-v1", "algo=q_learning", "trainer.episodes=5"
    metarl.run(*lake)
    with pytest.raises(UserError, match=r"env\.longer_is_better.*--better"):
        compare(["results"], "total_steps")
    assert not compare(["results"], "total_steps", None, False).lower_wins
    metarl.run(*lake, "env.longer_is_better=true")
    found = compare(["results"], "total_steps")
    assert (found.lower_wins, len(found.entries)) == (False, 1)
    assert "Left out: 1 run where the env does not say" in found.warnings[0]


def test_what_a_method_changed_is_in_its_label_and_is_not_blamed_on_the_env(folder):
    (folder / "meta").mkdir()
    (folder / "meta/scaled.yaml").write_text(
        "# @package _global_\n"
        "meta: {controller: {td_error: metarl.meta.td_error.TDError}, tau: 9}\n"
        "env: {reward_scale: 0.1}\n"
        "trainer: {test_algo: {gamma: 0.5}}\n"
    )
    run()
    metarl.run(*MAZE, SEEDS, "meta=scaled", config_dir=folder)
    found = compare(["results"], "total_steps")
    assert {entry.label for entry in found.entries} == {
        "none, reward_scale=1",
        "td_error, reward_scale=0.1, test_algo.gamma=0.5",
    }
    assert {line.label for line in lines_of(found, {})} == {"none", "td_error"}
    assert not found.warnings
    assert comparison_figures.sweep(found) is None


def test_maze_files_are_labelled_by_name_and_keys_that_follow_from_env_are_not(folder):
    for name, drawing in {"near.txt": "S.G", "far.txt": "S...G"}.items():
        (folder / name).write_text(drawing)
        run(f"env.layout={name}", "env.change_episode=null")
    metarl.run("env=balance", "trainer.episodes=2", SEEDS)
    assert {entry.label for entry in compare(["results"], "final_return").entries} == {
        "q_learning, maze, layout=near.txt",
        "q_learning, maze, layout=far.txt",
        "actor_critic, balance",
    }


def test_two_swept_numbers_give_a_heat_map(folder):
    jobs = [
        [run(f"algo.alpha={a}", f"algo.gamma={g}") for g in (0.5, 0.7, 0.9)] for a in (0.1, 0.5)
    ]
    axes = comparison_figures.sweep(compare(["results"], "total_steps")).axes[0]
    expected = [[stats.trim_mean(job.metrics["total_steps"], 0.25) for job in row] for row in jobs]
    np.testing.assert_allclose(axes.images[0].get_array(), expected)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("algo.gamma", "algo.alpha")


def test_labels_name_what_was_varied_and_improvement_is_over_the_plain_run(folder):
    for overrides in ([], ["meta=td_error", "meta.tau=10"], ["meta=td_error"], ["meta=reward"]):
        run(*overrides)
    found = compare(["results"], "total_steps")
    labels = {entry.label for entry in found.entries}
    assert labels == {"none", "td_error, tau=10", "td_error, tau=300", "reward"}
    assert {line.label for line in lines_of(found, {})} == labels
    assert found.reference.label == "none"
    other = run("meta=reward").run.path
    assert compare(["results"], "total_steps", other).reference.label == "reward"


def test_whatever_makes_a_comparison_unfair_is_flagged(folder):
    first = run().run.path
    run("trainer.episodes=10", "seed=0", "env.slip=0.1")
    shutil.rmtree(run("algo.alpha=0.9", "seed=0").run.seed_path(0))
    old = shutil.copytree(first, first.with_name("old"))
    about = json.loads((old / "provenance.json").read_text())
    about["modules"]["metarl.trainer.training"] = about["code_id"] = "=1+$x^$"
    rewrite(old / "provenance.json", json.dumps(about))
    found = compare(["results"], "final_return")
    for words in (
        "metarl.trainer.training changed",
        "seeds, from 1 to 6",
        "unequal lengths",
        "their env or test tasks (env.slip)",
        "1 run with no finished",
    ):
        assert words in " ".join(found.warnings)
    assert len({entry.label for entry in found.entries}) == 3
    command.main(["results", "--out=out"])
    assert "'=1+$x^$" in pd.read_csv("out/ranking.csv")["code"].tolist()


def test_a_run_whose_seeds_mostly_diverged_ranks_last(folder):
    run("algo.alpha=0.01")
    good = Run(run("algo.alpha=0.5").run.path.resolve())
    assert compare(["results"], "total_steps").entries[0].run == good
    for seed in range(3):
        path = good.seed_path(seed) / "episodes.csv"
        rewrite(path, pd.read_csv(path).assign(diverged=1).to_csv(index=False))
    last = compare(["results"], "total_steps").entries[-1]
    assert (last.run, last.diverged, last.score.seeds) == (good, 3, 3)
    assert compare(["results"], "total_steps").best() == []


def test_bad_input_is_named(folder):
    with pytest.raises(UserError, match="holds no runs"):
        compare(["."], "total_steps")
    run()
    with pytest.raises(UserError, match="no metric regret; they have total_steps"):
        compare(["results"], "regret")
    with pytest.raises(UserError, match="--curve loss is not a column"):
        command.main(["results", "--curve=loss"])
    with pytest.raises(UserError, match=r"--name best must be one run's .* q_learning, maze, none"):
        command.main(["results", "--name", "best", "Ours"])
    with pytest.raises(UserError, match="--size takes inches"):
        command.main(["results", "--size", "800", "600"])


def test_load_gives_each_runs_rows_with_its_settings(folder):
    jobs = {tau: run("meta=td_error", f"meta.tau={tau}", f"seed=3,{tau}") for tau in (10, 100)}
    run()
    episodes = metarl.load("results", settings=["algo.gamma"])
    metrics = metarl.load("results", metrics=True)
    assert set(episodes["algo.gamma"]) == {0.95}
    assert episodes.loc[episodes["meta"] == "none", "meta.tau"].isna().all()
    for tau, job in jobs.items():
        own = episodes[episodes["meta.tau"] == tau].reset_index(drop=True)
        pd.testing.assert_frame_equal(own[job.episodes().columns], job.episodes())
        own = metrics[metrics["meta.tau"] == tau].set_index("seed")
        pd.testing.assert_frame_equal(own[job.metrics.columns], job.metrics)


def test_a_sweep_ranks_each_direction_apart_and_a_tuner_does_not_guess(cli):
    common = "objective=total_steps", "trainer.episodes=30", "workers=1"
    shown = cli("-m", "env=maze,balance", "algo.temperature=0.1,5", *common).stdout.splitlines()
    assert "lower is better" in shown[1] and "higher is better" in shown[4]
    steps = [float(line.split()[-1].replace(",", "")) for line in shown if "#" in line]
    assert steps[0] < steps[1] and steps[2] > steps[3]
    search = "-m", "hydra/sweeper=optuna", "algo.gamma=interval(0.5,0.9)", *common
    [line] = cli(*search, "env=gym", "env.id=FrozenLake-v1", fails=True).stderr.splitlines()
    assert "env.longer_is_better" in line


def test_what_a_sweep_lists_and_is_gone_is_named_and_the_rest_is_read(folder, capsys):
    runs = [run(f"algo.alpha={alpha}", "seed=0,1").run for alpha in (0.1, 0.5)]
    rows = [f"{each.path},{seed},trained\n" for each in runs for seed in (0, 1)]
    for name, text in {"whole": "".join(["run,seed,status\n", *rows]), "cut": "run,se"}.items():
        (folder / name).mkdir()
        (folder / name / "summary.csv").write_text(text)
    shutil.rmtree(runs[0].path)
    shutil.rmtree(runs[1].seed_path(0))
    assert metarl.load("whole", "cut", metrics=True)["seed"].tolist() == [1]
    named = capsys.readouterr().err
    assert all(part in named for part in (runs[0].path.name, "seed_0", "cut/summary.csv"))


def test_the_columns_of_updates_are_loaded_and_drawn_for_the_runs_that_have_them(folder):
    run("seed=0,1")
    stored = run("algo.alpha=0.5", "seed=0,1").run
    for seed in (0, 1):
        text = ",".join([*UPDATE_KEYS, "critic_loss", "model_loss"]) + "\n"
        text += f"{seed},meta_train,0,0,1,50,50,,3\n"
        text += "".join(f"{seed},learn,0,0,{n},{n}0,{n}0,{n + 2 * seed},\n" for n in (1, 2))
        (stored.seed_path(seed) / UPDATES).write_text(text)
        with (stored.seed_path(seed) / "SHA256SUMS").open("ab") as sums:
            sums.write(sums_of({UPDATES: text.encode()}))
    losses = metarl.load("results", updates=True).dropna(subset="critic_loss")
    assert losses[["algo.alpha", "critic_loss"]].to_numpy().T.tolist() == [[0.5] * 4, [1, 2, 3, 4]]
    lines = lines_of(compare(["results"], "total_steps"), {})
    _, numbers = curves(lines, "critic_loss")
    assert numbers[["episode", "value"]].to_numpy().tolist() == [[1, 2], [2, 3]]
    _, numbers = curves(lines, "model_loss", "meta_train")
    assert numbers[["env_steps", "value"]].to_numpy().tolist() == [[50, 3]]


def test_a_figure_and_a_table_for_a_paper(folder):
    slow, fast = run("algo.alpha=0.01", "seed=0,1"), run("algo.alpha=0.5", "seed=0,1")
    names = "--name", "alpha=0.5", "Fast & ours", "--name", str(slow.run.path), "Slow"
    look = "--size", "3", "2", "--x=env_steps", "--no-warnings"
    command.main(["results", "--metric=total_steps,total_return", "--out=out", *names, *look])
    assert Image.open("out/curves.png").size == (390, 260)
    ranking = pd.read_csv("out/ranking.csv", index_col="label")
    assert ranking.loc["Slow", "total_return"] == pytest.approx(slow.metrics["total_return"].mean())
    first, second = Path("out/ranking.tex").read_text().split("midrule\n")[1].splitlines()[:2]
    assert r"Fast \& ours" in first and [row.count("textbf") for row in (first, second)] == [2, 0]

    # Seeds end their episodes at different steps, and no point may be of the luckier ones alone.
    points = pd.read_csv("out/curves.csv").query("curve == 'Fast & ours'")
    ends, width = fast.episodes().groupby("seed")["env_steps"], points["bin"].iloc[0]
    assert set(points["seeds"]) == {2}
    assert 0 <= points["env_steps"].min() - ends.min().max() < width
    assert 0 <= points["env_steps"].max() - ends.max().min() < width


def test_names_say_which_tasks_a_key_is_for_and_are_cut_between_words():
    tasks = "env.train_tasks.length=[1,2]", "env.test_tasks.length=1.5"
    name = "ddpg-pendulum-reptile-train_tasks.length=1_2-test_tasks.length=1.5"
    assert metarl.plan("meta=reptile", *tasks).name == name
    more = "algo.learning_rate=0.000125", "meta.episodes_per_task=7"
    assert metarl.plan("meta=reptile", *tasks, *more).name == f"{name}-learning_rate=0.000125-etc"


def test_a_legend_shows_only_what_differs(folder):
    runs = [run("meta=td_error", f"meta.tau={tau}", "env.slip=0.1", "seed=0").run for tau in (5, 9)]
    assert legend_labels(runs) == ["tau=5", "tau=9"]
    assert legend_labels([runs[0], run("env.slip=0.1", "seed=0").run]) == ["td_error", "none"]


def test_a_warm_up_counts_in_env_steps_and_is_flagged_where_a_total_omits_it(folder):
    small = "algo.hidden=[8]", "algo.batch_size=8", "env.max_steps=5", "env.optimum=null"
    for steps in (10, 30):
        metarl.run(*small, "trainer.episodes=2", f"algo.warmup_steps={steps}", "workers=1")
    flag = "from 10 to 30 random steps before a test task's first episode"
    assert flag in " ".join(compare(["results"], "total_return").warnings)
    found = compare(["results"], "final_return")
    assert flag not in " ".join(found.warnings)
    _, points = curves(lines_of(found, {}), "return", x="env_steps")
    assert points.groupby("curve")["env_steps"].max().tolist() == [20, 40]


def test_load_gives_the_run_last_used_of_those_with_the_same_settings(cli, folder, capsys):
    mine = shutil.copytree(EXAMPLES, folder / "mine")
    source = (mine / "averaging.py").read_text()

    def train(text):
        (mine / "averaging.py").write_text(text)
        said = cli("--config-dir", mine, *MAZE, "meta=averaging", "meta.tasks=2", "workers=1")
        return Path(said.stdout.split()[-1])

    def loaded(*folders, **options):
        return metarl.load(*folders, metrics=True, **options).set_index("run")

    first, edited = train(source), train(source.replace("/ lesson", "* 0 / lesson"))
    assert list(loaded("results").index) == [edited.name]
    assert "replaced (1): left out" in capsys.readouterr().err
    assert train(source) == first
    assert list(loaded("results").index) == [first.name]
    marks = loaded("results", replaced=True)["replaced"]
    assert marks.to_dict() == {first.name: False, edited.name: True}
    assert len(loaded("results", edited)) == 2
    assert first not in [each.place for each in find_clutter(Path("results"), [SUPERSEDED])]


def test_a_retrained_seed_is_loaded_once_even_with_no_mark(folder):
    run("seed=0")
    again = run("seed=0", "retrain=true").run
    shutil.rmtree("results/latest")
    assert metarl.load("results", metrics=True)["run"].tolist() == [again.path.name]


def test_two_classes_of_one_name_are_told_apart(folder):
    path = run("meta=td_error", "seed=0").run.path
    other = shutil.copytree(path, path.with_name("other"))
    config = (other / "config.yaml").read_text()
    rewrite(other / "config.yaml", config.replace("metarl.meta.td_error.", "mine."))
    names = set(metarl.load(path, other, metrics=True)["meta"])
    assert {name.split(".")[0] for name in names} == {"metarl", "mine"}


def test_the_nine_checkpoints_of_nguyens_figure_have_colours_far_apart():
    load("nguyen2018")
    colours = import_module(f"{PACKAGE}.nguyen2018.figures").COLOURS
    assert len(colours) == 9
    assert pdist(to_rgba_array(list(colours.values()))).min() > 0.2  # nine blues are 0.1 apart


def test_a_run_is_named_by_a_part_of_its_label_that_no_other_has():
    labels = [(Path("a"), "ppo, rl2, steps=5"), (Path("b"), "ppo, mine"), (Path("c"), "mine")]
    named = [command._path_of(given, labels).name for given in ("rl2", "mine, ppo", "mine")]
    assert named == ["a", "b", "c"]
    for given in ("ppo", "rl"):
        with pytest.raises(UserError, match="must be one run's"):
            command._path_of(given, labels)


def test_unequal_evaluations_are_flagged_only_for_a_metric_that_they_give(folder):
    for starts in (1, 2):
        keys = "env.id=FrozenLake-v1", f"env.evaluation_starts={starts}", "trainer.episodes=2"
        metarl.run("env=gym", *keys, "workers=1")
    for metric, flagged in {"total_return": False, "final_eval_return": True}.items():
        warnings = " ".join(compare(["results"], metric).warnings)
        assert ("env.evaluation_starts" in warnings) == flagged


def test_a_warning_hangs_below_a_narrow_figures_legend(folder):
    run("seed=0")
    command.main(["results", "--size", "3", "2", "--out=out"])
    pixels = np.asarray(Image.open("out/curves.png").convert("RGB")) / 255
    [line] = lines_of(compare(["results"], "final_return"), {})
    warning, curve = (
        np.flatnonzero(np.isclose(pixels, to_rgb(colour), atol=0.01).all(axis=2).any(axis=1))
        for colour in (plots.WARNING, line.colour)
    )
    assert curve.max() < warning.min()


def test_a_narrow_sweeps_labels_fit(folder):
    for temperature in (0.01, 1):
        run(f"algo.temperature={temperature}", "trainer.episodes=2", "seed=0")
    with plots.style():
        figure = comparison_figures.sweep(compare(["results"], "total_steps"), (3.3, 2.2))
        figure.draw_without_rendering()
    [axes] = figure.axes
    ticks = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(ticks))
    assert axes.yaxis.label.get_window_extent().height < figure.bbox.height


def test_returns_of_episodes_and_of_whole_tasks_share_no_axis(folder):
    lessons = "meta.tasks=2", "meta.episodes_per_task=2", "seed=0"
    run("meta=reptile", *lessons)
    summed = run("meta=joint", *lessons).run.seed_path(0)
    text = ",".join([*UPDATE_KEYS, "return"]) + "\n0,meta_train,0,0,1,50,50,7\n"
    (summed / UPDATES).write_text(text)
    with (summed / "SHA256SUMS").open("ab") as sums:
        sums.write(sums_of({UPDATES: text.encode()}))
    figure, _ = curves(lines_of(compare(["results"], "total_steps"), {}), "return", "meta_train")
    drawn = {axes.get_ylabel(): axes.get_legend_handles_labels()[1] for axes in figure.axes}
    assert drawn == {"Return": ["reptile"], "Task's return": ["joint"]}
