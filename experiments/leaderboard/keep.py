"""Train runs, and make them kept results: python -m experiments.leaderboard.keep FILE RUN...

A run is named as for --skip: `rl2_bandit`, or `rl2` for all of its families. Its rows in FILE are
replaced. The checkout must be clean, since the rows name its commit; so work on a copy of kept.csv.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

from metarl.api.jobs import carry_out
from metarl.studies.catalogue import select
from metarl.studies.request import Request

from .kept import read, trained_rows
from .measures import anchored


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("words", nargs="+", metavar="RUN|KEY=VALUE", help="such as workers=1")
    options = parser.parse_args()
    overrides = [word for word in options.words if "=" in word]
    selections = select(["leaderboard"])
    request = Request(overrides=overrides, added=list(selections[0].study.optional), fresh=True)
    if request.changes:
        parser.error(f"{request.changes[0]} would change the results")
    [planned], keys = request.plans(selections).values(), []
    for name in (word for word in options.words if word not in overrides):
        named = [key for key in planned.due if f"{key}_".startswith(f"{name}_")]
        keys += named or parser.error(planned.reasons.get(name, f"no run is named {name}"))
    for key in keys:
        [job] = carry_out([planned.due[key]], "reproduce")
        if job.error:
            raise job.error
        if not (commit := job.run.provenance["git_commit"]) or commit.endswith("-dirty"):
            sys.exit(f"{key} was not trained in a clean checkout")
        old = read(options.file)
        rows = anchored(trained_rows(key, job), job.plan, old).assign(commit=commit[:10])
        rows = pd.concat([old[old["run"] != key], rows]).sort_values(["run", "seed"])
        rows.round(4).to_csv(options.file, index=False)
        print(rows[rows["run"] == key].to_string(index=False))


if __name__ == "__main__":
    main()
