"""The wandb process. It reads requests on stdin and answers on stdout, a JSON line each.

It is run by its path and imports nothing of metarl, so that it starts quickly.
"""

import json
import math
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import wandb

Message = dict[str, Any]
RUNS_AT_ONCE = 32
RETRY_SECONDS = 60.0  # after the server fails, new runs stay offline for this long
CLOSING_SECONDS = 15.0  # after the client's last request, a backlog may go online for this long
LOG_IN = "run `wandb login` or set WANDB_API_KEY"


def requests(client: int) -> Iterator[Message]:
    """Follows stdin, a growing file, until the client sends null or is gone."""
    line = b""
    while True:
        orphaned = os.getppid() != client
        line += sys.stdin.buffer.readline()
        if line.endswith(b"\n") and (message := json.loads(line)):
            line = b""
            yield message
        elif orphaned or line.endswith(b"\n"):
            return
        else:
            time.sleep(0.02)


def key_problem() -> str | None:
    """Why wandb has no usable key, if so. This uses no network."""
    try:
        found = wandb.login(prompt=False, verify=False)
    except wandb.Error as error:
        return f"{str(error).rstrip('.')}; {LOG_IN}"
    return None if found else f"wandb has no API key; {LOG_IN}"


class Server:
    def __init__(self) -> None:
        self._answers = os.dup(1)
        os.dup2(2, 1)  # whatever wandb prints must not pass for an answer
        self._retry_at, self._closed_at = 0.0, math.inf
        settings = wandb.setup().settings
        self._address = [settings.base_url, settings.entity]

    def serve(self, client: int) -> None:
        inboxes: dict[str, SimpleQueue[Message]] = {}
        with ThreadPoolExecutor(RUNS_AT_ONCE) as threads:
            try:
                for message in requests(client):
                    if "check_key" in message:
                        self._answer(id=message["id"], key_problem=key_problem())
                    elif "init" in message:
                        inboxes[message["id"]] = SimpleQueue()
                        threads.submit(self._serve_run, message, inboxes[message["id"]])
                    else:
                        inboxes[message["id"]].put(message)
            finally:
                self._closed_at = time.monotonic()
                for inbox in inboxes.values():
                    inbox.put({"exit_code": 255})  # only the interrupted runs still read this

    def _serve_run(self, opening: Message, inbox: SimpleQueue[Message]) -> None:
        answer: Message = {"id": opening["id"]}
        try:
            run = self._start(opening["init"], answer)
            answer |= {"file": run.settings.sync_file, "uploaded": not run.offline}
            message: Message = {}
            try:
                while "exit_code" not in message:
                    _log(run, message := inbox.get())
                answer["complete"] = not message["exit_code"]
            finally:
                run.finish(message["exit_code"] if "complete" in answer else 1)
        except TimeoutError:
            self._note_outage("it stopped answering", answer)
        except Exception as error:
            answer["error"] = f"{type(error).__name__}: {error}"
        self._answer(**answer)

    def _start(self, arguments: Message, answer: Message) -> wandb.Run:
        arguments = {"id": uuid.uuid4().hex[:12], "reinit": "create_new"} | arguments
        if arguments["mode"] == "online":
            if self._retry_at <= time.monotonic() < self._closed_at + CLOSING_SECONDS:
                try:
                    return wandb.init(**arguments)
                except (wandb.errors.CommError, TimeoutError) as error:
                    self._note_outage(str(error).partition(". ")[0], answer)
                for stub in Path(os.environ["WANDB_DIR"]).glob(f"wandb/run-*-{arguments['id']}"):
                    shutil.rmtree(stub, ignore_errors=True)  # or it would be synced as an empty run
            answer.setdefault("outage", None)
        arguments |= {"mode": "offline", "id": uuid.uuid4().hex[:12]}
        return wandb.init(**arguments)

    def _note_outage(self, cause: str, answer: Message) -> None:
        self._retry_at = time.monotonic() + RETRY_SECONDS
        answer |= {"outage": cause, "uploaded": False}

    def _answer(self, **answer: Any) -> None:
        """In one write to a file opened for appending, so that threads do not mix their lines."""
        os.write(self._answers, json.dumps(answer | {"server": self._address}).encode() + b"\n")


def _log(run: wandb.Run, message: Message) -> None:
    for section, axis in message.get("axes", {}).items():
        run.define_metric(axis, hidden=True, summary="none")
        run.define_metric(f"{section}/*", step_metric=axis, summary="none")
    for row in message.get("rows", ()):
        run.log(row)
    for key, path in message.get("images", {}).items():
        run.log({key: wandb.Image(path)})
    for key, table in message.get("tables", {}).items():
        run.log({key: wandb.Table(**table, allow_mixed_types=True)})
    if "summary" in message:
        run.summary.update(message["summary"])


if __name__ == "__main__":
    Server().serve(client=int(sys.argv[1]))
    wandb.teardown()
    os._exit(0)  # the client is waiting, and the interpreter is slow to wind down
