"""`metarl prune [DIR]`: list what nothing needs any more, and remove it if asked."""

from argparse import ArgumentParser
from pathlib import Path

from metarl.store.pruning import KINDS, SUPERSEDED, find_clutter


def main(arguments: list[str]) -> None:
    parser = ArgumentParser(
        "metarl prune",
        description="List runs that newer code has superseded, leftovers of failed jobs, and old "
        "kernels. Nothing is removed without --remove.",
    )
    parser.add_argument("dir", nargs="?", default="results", help="a results folder")
    parser.add_argument(
        "--remove",
        action="append",
        default=[],
        choices=(*KINDS, "all"),
        help="remove what is listed under this kind, for good; repeatable",
    )
    options = parser.parse_args(arguments)
    kinds = KINDS if "all" in options.remove or not options.remove else options.remove
    clutter, total = find_clutter(Path(options.dir).expanduser(), kinds), 0
    for each in clutter:
        total += (size := each.size)
        print(f"{each.kind:<10} {_bytes(size):>8}  {each.place}\n{'':<21}{each.why}", flush=True)
        if options.remove:
            each.remove()
    if not clutter:
        print("There is nothing to remove.")
    elif options.remove:
        print(f"Removed {_bytes(total)}.")
    else:
        print(f"Nothing was removed. --remove all would free {_bytes(total)}; or name a kind.")
        if any(each.kind == SUPERSEDED for each in clutter):
            print("A superseded run is the only copy of the numbers that its code gave.")


def _bytes(size: int) -> str:
    power = min(max(len(str(size)) - 1, 3) // 3, 4)
    return f"{size / 1000**power:,.1f} {'kMGT'[power - 1]}B"
