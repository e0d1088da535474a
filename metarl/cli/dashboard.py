"""`metarl dashboard`: save a wandb workspace whose panels are the papers' figures."""

import os
import tempfile
from argparse import ArgumentParser
from importlib.util import find_spec
from pathlib import Path

from metarl.errors import UserError

KEYS = ("wandb.project", "wandb.entity")


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(
        "metarl dashboard",
        description="Save a workspace in your wandb project, with the papers' figures, the claims "
        "and the runs' curves. This needs the network and a wandb key.",
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=" or ".join(KEYS))
    overrides = parser.parse_args(arguments).overrides
    for override in overrides:
        if override.partition("=")[0] not in KEYS:
            raise UserError(f"dashboard takes {'=... and '.join(KEYS)}=..., not {override}")
    if not find_spec("wandb_workspaces"):
        raise UserError(
            "dashboard needs metarl's dashboard extra; from its folder: pip install '.[dashboard]'"
        )
    from metarl.config.compose import compose
    from metarl.config.schema import WandbKeys
    from metarl.ranges.validate import construct
    from metarl.tracking.client import wandb_environment

    keys, _ = construct(WandbKeys, compose([*overrides, "wandb.mode=online"])["wandb"], "wandb")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        environment = wandb_environment(Path(scratch) / "wandb")
        os.environ.clear()
        os.environ.update(environment)
        url = save(keys.entity, keys.project)
    print(f"The workspace is at {url}")
    print("Its figures and claims come from: metarl reproduce wandb.mode=online", *overrides)


def save(entity: str | None, project: str) -> str:
    """The URL of the new workspace."""
    import wandb

    from metarl.tracking.process import key_problem

    if problem := key_problem():
        raise UserError(problem)
    try:
        api = wandb.Api()
        entity = entity or api.settings["entity"] or api.default_entity
        if not entity:
            raise UserError("your wandb account has no default entity; add wandb.entity=NAME")
        from metarl.studies.catalogue import catalogue  # these are slow, so after the checks
        from metarl.tracking.workspace import papers_workspace

        papers = [study for study in catalogue().values() if study.paper]
        return papers_workspace(entity, project, papers).save().url
    except wandb.Error as error:
        raise UserError(f"wandb did not save the workspace: {error}") from None
