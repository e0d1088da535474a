"""What a Hydra launcher's job does, and the files by which it talks to the command."""

import os
import pickle
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig

from metarl.execution.division import Share
from metarl.execution.progress import REPORT_SECONDS, Report
from metarl.execution.shard import Outcome, portable, train_shard
from metarl.execution.workers import Workers

_REPORT = struct.Struct("dqqd")
_WORKERS = Workers()  # they serve all the jobs that this process is given


@dataclass
class Errand:
    """Hydra's task function. Job n trains the share that was left for it in `folder`."""

    folder: Path
    cores: int
    shielded: bool  # by training in workers, which may die without harm to this process

    def leave(self, number: int, share: Share, first_slot: int) -> None:
        (self.folder / f"share-{number}").write_bytes(pickle.dumps((share, first_slot)))

    def __call__(self, _: object) -> list[Outcome]:
        path = self.folder / f"share-{HydraConfig.get().job.num}"
        share, first_slot = pickle.loads(path.read_bytes())

        def post(index: int, report: Report) -> None:
            with suppress(OSError), (self.folder / "progress").open("r+b") as file:
                slot = first_slot + index
                os.pwrite(file.fileno(), _REPORT.pack(*report), slot * _REPORT.size)

        if not self.shielded and self.cores == 1:
            return [portable(train_shard(shard, partial(post, i))) for i, shard in enumerate(share)]
        try:
            return _WORKERS.run(share, self.cores, post)
        except BaseException:
            _WORKERS.close()
            raise

    @contextmanager
    def relaying(
        self, shares: Sequence[Share], to: Callable[[int, Report], None]
    ) -> Iterator[None]:
        """Pass the jobs' reports on from a thread, since a launcher blocks until they end."""
        path, ended = self.folder / "progress", threading.Event()
        path.write_bytes(_REPORT.pack(*Report()) * sum(map(len, shares)))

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
