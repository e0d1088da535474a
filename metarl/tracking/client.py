"""The wandb client: it starts the wandb process, and sends it requests.

In a process of its own, wandb starts while training runs, cannot block or crash it, and shares no
state with the user's own runs. No thread is started here, since workers are forked only from a
process without any.
"""

import atexit
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, BinaryIO

from metarl.errors import one_line

Message = dict[str, Any]
SPARE_SECONDS = 20.0  # beyond wandb's own time limits, before its process counts as stuck
QUIET_SECONDS = 5.0  # a longer wait is explained
TIME_LIMITS = {"WANDB_INIT_TIMEOUT": "15", "WANDB_FINISH_TIMEOUT": "20"}  # users may set their own
# These would tie every run to one of the user's own. A run that should have them is given them.
_NOT_INHERITED = "CONFIG_PATHS FORK_FROM LAUNCH RESUME RUN_ID SERVICE SWEEP_ TAGS"
# Even offline, error reports and system metrics would reach for the network. The rest would
# describe the wandb process, or only cost time.
_OFF = "ERROR_REPORTING _SAVE_REQUIREMENTS SYMLINK USE_DOT_WANDB"
_ON = """_DISABLE_STATS _DISABLE_MACHINE_INFO _DISABLE_META _DISABLE_VIEWER DISABLE_CODE DISABLE_GIT
    SAGEMAKER_DISABLE SILENT FINISH_TIMEOUT_RAISES"""
_current: dict[int, "Client"] = {}  # by process, so that a fork leaves its parent's alone


@cache
def warn(text: str) -> None:
    """Once, since a sweep would meet the same trouble in every job."""
    print(f"wandb: {text}", file=sys.stderr)


@contextmanager
def harmless() -> Iterator[None]:
    """Turns any failure to log into a warning."""
    try:
        yield
    except Exception as error:
        warn(f"a run was not logged, and the results are unharmed: {one_line(error)}")


def wandb_environment(folder: Path) -> dict[str, str]:
    """This process's variables and ours, which keep all of wandb's files in `folder`."""
    dropped = tuple(f"WANDB_{name}" for name in _NOT_INHERITED.split())
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    ours = dict.fromkeys(_OFF.split(), "false") | dict.fromkeys(_ON.split(), "true")
    ours |= {"CONSOLE": "off", "DIR": str(folder.parent), "MODE": "online"}  # each run has its own
    ours |= {"CACHE_DIR": str(folder / "cache"), "DATA_DIR": str(folder / "data")}
    return TIME_LIMITS | inherited | {f"WANDB_{name}": value for name, value in ours.items()}


class Client:
    def __init__(self, folder: Path) -> None:
        self.folder, self.variables = folder, _own_variables(folder)
        self._patience = sum(float(self.variables[name]) for name in TIME_LIMITS) + SPARE_SECONDS
        self._awaited: dict[str, Callable[[Message], None]] = {}
        folder.mkdir(parents=True, exist_ok=True)
        (requests, self._requests), (self._answers, answers) = _spool(), _spool()
        with requests, answers, (folder / "errors.log").open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("process.py"), str(os.getpid())],
                stdin=requests,
                stdout=answers,
                stderr=log,
                env=wandb_environment(folder),
                start_new_session=True,  # so that it can close the runs after Ctrl-C
            )

    @cached_property
    def account(self) -> Message:
        """The `server` that online runs go to, and any `key_problem`."""
        answer: Message = {}
        self.send({"id": "key", "check_key": True}, answer.update)
        self.wait("key")
        return answer

    def send(self, message: Message | None, then: Callable[[Message], None] | None = None) -> None:
        self._requests.write(json.dumps(message, default=str).encode() + b"\n")
        self._requests.flush()
        if message and then:
            self._awaited[message["id"]] = then
        self.awaits()

    def awaits(self, prefix: str = "") -> bool:
        """Acts on the answers so far, and says if a request whose id starts so still has none."""
        for line in self._answers.readlines():
            if not line.endswith(b"\n"):  # it is still being written
                self._answers.seek(-len(line), os.SEEK_CUR)
                break
            with harmless():
                answer = json.loads(line)
                self._awaited.pop(answer["id"])(answer)
        return any(key.startswith(prefix) for key in self._awaited)

    def wait(self, prefix: str = "") -> None:
        """Until those requests are answered, or the process has died or is stuck."""
        started = heard = time.monotonic()
        while True:
            dead, awaited = self.process.poll() is not None, len(self._awaited)
            if not self.awaits(prefix):
                return
            now = time.monotonic()
            heard = now if len(self._awaited) < awaited else heard
            if dead or now > heard + self._patience:
                warn(f"logging stopped, and the results are unharmed; see {self.folder}/errors.log")
                self._kill()
            elif now > started + QUIET_SECONDS and not prefix:
                warn("still logging; the results are saved, and Ctrl-C loses none of them")
            time.sleep(0.005)

    def close(self, hurry: bool) -> None:
        with suppress(KeyboardInterrupt, subprocess.TimeoutExpired), self._answers:
            with harmless(), self._requests:
                self.send(None)
            if not hurry:
                self.wait()
            self.process.wait(timeout=1)
            self.awaits()
        self._kill()

    def _kill(self) -> None:
        self._awaited.clear()
        self.process.kill()  # wandb's own service ends with it
        self.process.wait()


def _own_variables(folder: Path) -> dict[str, str]:
    return {k: v for k, v in wandb_environment(folder).items() if k.startswith("WANDB_")}


def _spool() -> tuple[BinaryIO, BinaryIO]:
    """The reading and writing ends of a nameless file. Unlike a pipe, it never blocks a writer."""
    with tempfile.NamedTemporaryFile(prefix="metarl-wandb-") as file:
        return Path(file.name).open("rb"), Path(file.name).open("ab")


def running_client(folder: Path) -> Client | None:
    """This process's client, if it is alive and still fits the folder and the environment."""
    client = _current.get(os.getpid())
    fits = client and client.process.poll() is None and client.variables == _own_variables(folder)
    return client if fits else None


def client_for(folder: Path) -> Client:
    if not running_client(folder):
        wait()
        _current[os.getpid()] = Client(folder)
    return _current[os.getpid()]


@atexit.register
def wait(hurry: bool = False) -> None:
    """Let wandb finish what it was given, and end its process."""
    if client := _current.pop(os.getpid(), None):
        client.close(hurry)


def wait_for_files() -> None:
    """Until the offline runs are written, after which the results folder may be moved."""
    if client := _current.get(os.getpid()):
        client.wait("offline")
