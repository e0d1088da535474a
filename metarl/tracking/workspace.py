"""The wandb workspace that `metarl dashboard` saves. It needs the `dashboard` extra."""

from collections.abc import Sequence
from typing import Any

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from metarl.tracking.mirror import CLAIMS, FIGURES, FRACTION

NAME = "metarl: the papers"
MOST_RUNS = 100  # that a panel draws; wandb's own default of 10 would hide most of a sweep
CURVES = {
    "learn/return": "Return",
    "learn/eval_return": "Return of the greedy policy",
    "learn/steps": "Steps in the episode",
    "learn/alpha": "α",
    "learn/gamma": "γ",
    "learn/temperature": "Temperature",
}


def papers_workspace(entity: str, project: str, papers: Sequence[Any]) -> workspaces.Workspace:
    """A section for each paper, with a panel for each figure and table; then claims and curves."""
    sections: dict[str, list[Any]] = {
        study.title: [
            panels.MediaBrowser(
                title=output.title, media_keys=[f"{FIGURES}/{output.name}"], num_columns=1
            )
            for output in study.outputs
        ]
        for study in papers
    }
    sections["Claims"] = [panels.WeavePanelSummaryTable(table_name=CLAIMS)]
    sections["Curves: means over seeds, with 95% intervals"] = [
        panels.LinePlot(title=title, x="episode", y=[key, f"{key}_low", f"{key}_high"])
        for key, title in CURVES.items()
    ]
    sections["Progress"] = [
        panels.LinePlot(title="Share of the job done", x="RelativeTime(Process)", y=[FRACTION]),
        panels.LinePlot(
            title="Return so far", x="episode", y=["live_meta_train/return", "live_learn/return"]
        ),
    ]
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=NAME,
        sections=[
            workspaces.Section(name=name, panels=own, is_open=True)
            for name, own in sections.items()
        ],
        settings=workspaces.WorkspaceSettings(max_runs=MOST_RUNS),
    )
