"""Each page's commands and Python run as printed, in order, with every job shrunk."""

import re
import shlex
import shutil
import signal
import sys
from importlib import import_module
from pathlib import Path

import nbformat
import pytest

import metarl
import metarl.cli
from metarl.config import plan
from metarl.execution import jobs
from metarl.studies.catalogue import PACKAGE, load
from metarl.studies.planner import Planner

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in PAGES if page.parent.name != "results"]
GUIDE = [ROOT / f"docs/guide/{name}.md" for name in ("first-run", "own-env", "own-method")]
# Each of these runs in one folder.
READINGS = [
    GUIDE,
    *([page] for page in PAGES if page not in GUIDE and BLOCK.search(page.read_text())),
]
# These need a server or a cluster. test_wandb.py and slurm.sh give them one.
ELSEWHERE = ["wandb.mode=online", "metarl dashboard", "launcher=slurm"]
# These are slow, and test_reproduce.py, test_initialisers.py and test_sweeps.py run their like.
ELSEWHERE += ["reproduce --quick", "reproduce initialisers", "submitit_local", "+search=maze"]


@pytest.fixture
def shrunk(monkeypatch):
    build, expand = plan.build_experiment, plan.expand_seeds

    def cap(section, key, most):
        if section.get(key):
            section[key] = min(section[key], most)

    def build_small(config, device):
        if "hidden" in config["algo"]:
            config["algo"]["hidden"] = [8]
            cap(config["algo"], "batch_size", 8)
            cap(config["trainer"], "episodes", 40)
            config["env"]["max_steps"] = 5
            cap(config["algo"], "warmup_steps", 10)
            cap(config["trainer"], "steps", 50)
            if not config["meta"]["checkpoints"] and "task_batch" not in config["meta"]:
                cap(config["meta"], "tasks", 4)
        elif "id" in config["env"] or config["trainer"]["trials"]:
            cap(config["trainer"], "episodes", 10)
        cap(config["meta"], "episodes_per_task", 2)
        cap(config["env"], "test_draws", 4)
        cap(config["meta"], "steps", 4000)
        if "id" in config["env"]:  # its steps are slow
            cap(config["meta"], "tasks", 4)
            cap(config["meta"], "task_batch", 8)
            cap(config["meta"], "steps", 200)
        return build(config, device)

    monkeypatch.setattr(jobs, "cpu_count", lambda: 1)  # these jobs end before workers would start
    monkeypatch.setattr(plan, "build_experiment", build_small)
    monkeypatch.setattr(plan, "expand_seeds", lambda entries: expand(entries)[:2])


def shrink_the_grid(monkeypatch):
    """The 27 cells of `controllers` share the three on the diagonal, and two settings race."""
    load("controllers")
    runs, search = (import_module(f"{PACKAGE}.controllers.{name}") for name in ("runs", "search"))
    diagonal = {cell.noise: cell for cell in runs.CELLS[::13]}
    for method, cell in runs.RUNS:
        monkeypatch.setitem(runs.RUNS, (method, cell), runs.RUNS[method, diagonal[cell.noise]])
    plan_with, known = Planner.plan_with, {}

    def plan_once(self, *lists):
        if repr(lists) not in known:
            known[repr(lists)] = plan_with(self, *lists)
        return known[repr(lists)]

    monkeypatch.setattr(Planner, "plan_with", plan_once)
    monkeypatch.setattr(search, "cache_folder", Path.cwd)
    for method, best in runs.BEST.items():
        monkeypatch.setitem(runs.CANDIDATES, method, [runs.CANDIDATES[method][-1], best])


def run_command(line, monkeypatch):
    words = shlex.split(line, comments=True)
    if words[1:3] == ["reproduce", "controllers"]:
        shrink_the_grid(monkeypatch)
    if re.search(r"\bRUN\b", line):
        run = metarl.run("meta=reptile", "meta.tasks=2").run.path
        words = [word.replace("RUN", str(run)) for word in words]
    for word in [word for word in words if word.startswith("results/") and "*" in word]:
        words[words.index(word) : words.index(word) + 1] = map(str, Path().glob(word))
    monkeypatch.setattr(sys, "argv", words)
    handler = signal.getsignal(signal.SIGTERM)
    try:
        metarl.cli.main()
    except SystemExit as stop:
        assert not stop.code, line
    finally:
        signal.signal(signal.SIGTERM, handler)


@pytest.mark.parametrize("pages", READINGS, ids=lambda pages: pages[0].name)
def test_pages_work_as_printed(pages, folder, monkeypatch, shrunk):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    loaded = set(sys.modules)
    for language, text in BLOCK.findall("".join(page.read_text() for page in pages)):
        if language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if line.startswith("metarl") and not any(each in line for each in ELSEWHERE):
                    run_command(line, monkeypatch)
        elif named := re.match(r"# ([\w/]+\.(py|yaml))\n", text):
            path = Path(named[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            monkeypatch.delitem(sys.modules, path.stem, raising=False)
        elif language == "python":
            exec(compile(text, pages[0].name, "exec"), {})
    for name in set(sys.modules) - loaded:  # another page may use the same names
        if str(folder) in str(getattr(sys.modules[name], "__file__", "")):
            del sys.modules[name]


def test_the_example_notebook_ranks_three_methods(folder, monkeypatch, shrunk, capsys):
    """As a module: test_notebooks.py pays for starting Jupyter."""
    cells = nbformat.read(ROOT / "examples/own_family.ipynb", as_version=4).cells
    assert not any(cell.get("outputs") for cell in cells)
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    Path("own_family.py").write_text(code.replace("seed=0,1,2", "seed=0"))
    monkeypatch.syspath_prepend(folder)
    assert set(import_module("own_family").rows["meta"]) == {"context", "rl2", "joint"}
    assert "easier" not in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"
