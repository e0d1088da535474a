"""What a Hydra launcher's task does, and the files by which it talks to the command."""

import os
import pickle
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig

from metarl.execution.division import Batch
from metarl.execution.progress import REPORT_SECONDS, Report
from metarl.execution.shard import Outcome, portable
from metarl.execution.workers import Workers

_REPORT = struct.Struct("dqqd")
_WORKERS = Workers()  # they serve all the tasks that this process is given


@dataclass
class LauncherTask:
    """Hydra's task function. Task n trains the batch that was left for it in `folder`.

    The folder is new and open to this user alone, so its pickles are the command's own.
    """

    folder: Path
    cores: int
    isolated: bool  # by training in workers, which may die without harm to this process

    def leave(self, number: int, batch: Batch, first_slot: int) -> None:
        (self.folder / f"batch-{number}").write_bytes(pickle.dumps((batch, first_slot)))

    def __call__(self, _: object) -> list[Outcome]:
        path = self.folder / f"batch-{HydraConfig.get().job.num}"
        batch, first_slot = pickle.loads(path.read_bytes())

        def post(index: int, report: Report) -> None:
            with suppress(OSError), (self.folder / "progress").open("r+b") as file:
                slot = first_slot + index
                os.pwrite(file.fileno(), _REPORT.pack(*report), slot * _REPORT.size)

        workers = self.cores if self.isolated or self.cores > 1 else 0
        try:
            return list(map(portable, _WORKERS.run(batch, workers, post)))
        except BaseException:
            _WORKERS.close()
            raise

    @contextmanager
    def relaying(
        self, batches: Sequence[Batch], to: Callable[[int, Report], None]
    ) -> Iterator[None]:
        """Pass the tasks' reports on from a thread, since a launcher blocks until they end."""
        path, ended = self.folder / "progress", threading.Event()
        path.write_bytes(_REPORT.pack(*Report()) * sum(map(len, batches)))

        def relay() -> None:
            last = False
            while not last:
                last = ended.wait(REPORT_SECONDS)
                with suppress(OSError):
                    for slot, fields in enumerate(_REPORT.iter_unpack(path.read_bytes())):
                        to(slot, Report(*fields))

        thread = threading.Thread(target=relay, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
