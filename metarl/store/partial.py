"""The rows that a run's unfinished seeds have so far. They are plain data, unlike checkpoints."""

import io
import zipfile
import zlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from metarl.store.checksums import Damage, tell
from metarl.store.rows import SeedResult
from metarl.store.run import DIVERGED, Run
from metarl.store.stage import stage_of
from metarl.store.unfinished import Unfinished
from metarl.store.writing import Files, row_files


def zipped_rows(results: Iterable[SeedResult]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for result in results:
            for name, data in row_files(result).items():
                archive.writestr(f"{result.seed}/{name}", data)
    return file.getvalue()


class Partial(Run):
    """Reads like a run, but its seeds are the unfinished ones, as at the first reading."""

    def stored(self) -> list[int]:
        return sorted(self._files)

    def sound(self, seeds: Iterable[int]) -> list[int]:
        return [seed for seed in seeds if seed in self._files]

    def diverged(self, seeds: Iterable[int]) -> list[int]:
        return [seed for seed in seeds if self._has(seed, DIVERGED)]

    def size(self, seed: int) -> int:
        return sum(map(len, self._files[seed].values()))

    def _has(self, seed: int, name: str) -> bool:
        return name in self._files[seed]

    def _seed_file(self, seed: int, name: str) -> bytes:
        return self._files[seed][name]

    @cached_property
    def _files(self) -> dict[int, Files]:
        """Each seed's furthest: of its testing, or else of its meta-training, ended or not."""
        store, stage = Unfinished(self), stage_of(self)
        wanted = {seed for seed in store.requested() if not self.seed_path(seed).exists()}
        found: dict[int, Files] = {}

        def take(store: Unfinished) -> None:
            for path, seeds in store.rows_so_far():
                if new := wanted.intersection(seeds).difference(found):
                    found.update({n: files for n, files in _unzipped(path).items() if n in new})

        take(store)
        if stage:
            for seed in wanted.difference(found):
                if not stage.seed_damage(seed) and (result := stage.result(seed)).episodes:
                    found[seed] = row_files(result)
            take(Unfinished(stage))
        return found


def _unzipped(path: Path) -> dict[int, Files]:
    found: dict[int, Files] = {}
    try:
        with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:  # it skips the first line
            for member in archive.namelist():
                seed, _, name = member.partition("/")
                found.setdefault(int(seed), {})[name] = archive.read(member)
    except FileNotFoundError:  # its seeds have just finished
        return {}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError):
        tell([Damage(path, "it is cut or altered")], "these unfinished seeds are left out")
        return {}
    return found
