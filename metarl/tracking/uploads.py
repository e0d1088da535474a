"""A run in the wandb process, and the upload log that keeps reused results from making a second."""

import json
import os
import re
import shlex
import uuid
from pathlib import Path
from typing import Any

from metarl.config.schema import Options
from metarl.errors import UserError
from metarl.fingerprint import digest
from metarl.store.atomic import whole_file
from metarl.tracking.client import Message, client_for, running_client, warn

TAG_LENGTH = 64  # wandb refuses longer tags


def wandb_folder(options: Options) -> Path:
    return Path(options.results_dir).expanduser().resolve() / "wandb"


class WandbRun:
    """`contents` identify what it holds. For each server, the upload log names its file on disk."""

    def __init__(self, options: Options, *contents: Any) -> None:
        self.folder, self._keys, self.started = wandb_folder(options), options.wandb, False
        self._digest = digest(json.dumps([self._keys.project, self._keys.entity, *contents]))[:24]
        self.name = f"{self._keys.mode}-{self._digest}"
        self.online = self._keys.mode == "online"

    def is_logged(self) -> bool:
        """Whether logging would add nothing. A file on disk is enough for offline."""
        if (client := running_client(self.folder)) and client.awaits(self.name):
            return True
        if not self.online:
            return any(self.folder.glob(f"receipts/{self._digest}-*"))
        entry = self._entry(client_for(self.folder).account.get("server"))
        return bool((mark := self._sync_mark(entry)) and mark.exists())

    def start(self, tags: list[str], group: str, **about: Any) -> None:
        tags = [*tags, *os.environ.get("WANDB_TAGS", "").split(",")]
        about["tags"] = list(dict.fromkeys(tag[:TAG_LENGTH] for tag in tags if tag))
        about["group"] = os.environ.get("WANDB_RUN_GROUP") or group
        self._id, self._client = self.name + uuid.uuid4().hex, client_for(self.folder)
        self._client.send({"id": self._id, "init": about | self._keys._asdict()}, self._finished)
        self.started = True

    def send(self, **message: Any) -> None:
        """Takes `axes`, `rows`, `images`, `tables` and `summary`. An `exit_code` ends the run."""
        self._client.send(message | {"id": self._id})

    def _finished(self, answer: Message) -> None:
        if "error" in answer:
            raise UserError(answer["error"])
        if answer.get("outage"):
            warn(f"the server failed: {' '.join(answer['outage'].split())}")
        if "outage" in answer:
            runs = f"{shlex.quote(str(self.folder))}/*run-*"
            warn(f"some runs are kept here; to upload them: wandb sync --no-skip-online {runs}")
        if answer["complete"]:
            entry, file = self._entry(answer["server"]), Path(answer["file"])
            if (old := self._sync_mark(entry)) and old.parent.is_dir():
                old.touch()  # the new file replaces the old, which `wandb sync` should skip
            with whole_file(entry) as draft:
                draft.write_text(f"{file.parent.name}/{file.name}", encoding="utf-8")
            if answer["uploaded"]:
                Path(f"{file}.synced").touch()

    def _entry(self, server: Any) -> Path:
        return self.folder / "receipts" / f"{self._digest}-{digest(json.dumps(server))[:8]}"

    def _sync_mark(self, entry: Path) -> Path | None:
        """The file by which `wandb sync` knows that a run has been uploaded."""
        name = entry.read_text("utf-8", "replace") if entry.is_file() else ""
        whole = re.fullmatch(r"[\w-]+/[\w-]+\.wandb", name)  # it may be cut, or a stranger's
        return self.folder / f"{name}.synced" if whole else None
