"""The docs quote the outputs kept in docs/results/, and those are current."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

from metarl.studies import NOT_RUN, catalogue
from metarl.studies.reproduction import reproduce
from metarl.studies.request import Request

refresh = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "docs/refresh.py")))


def test_docs_results_holds_just_what_the_pages_mention():
    kept = {path.name for path in refresh.KEPT.iterdir()}
    assert kept == {"claims.csv", *refresh.mentioned_files()}


def test_the_pages_quote_the_kept_tables():
    for path, page in refresh.pages().items():
        for _, name, _ in refresh.BLOCK.findall(page):
            assert refresh.table(name), f"{path.name} quotes {name}, which docs/results/ lacks"
        assert refresh.filled(page) == page, f"{path.name} is stale: run docs/refresh.py"


def test_a_page_gives_a_caption_once():
    block = "<!-- results: finn2017_table -->\n<!-- /results -->\n"
    page = refresh.filled(2 * block)
    assert (page.count("| Random |"), page.count("Means over")) == (2, 1)


def test_the_kept_claims_are_the_studies_own_with_the_verdicts_of_todays_conditions():
    for name, rows in refresh.read_claims(refresh.KEPT).groupby("paper"):
        claims = [claim for output in catalogue.load(name).outputs for claim in output.claims]
        assert list(rows["claim"]) == [claim.text for claim in claims]
        verdicts = [
            NOT_RUN if claim.runs and not row.seeds else claim.verdict(row)
            for claim, row in zip(claims, rows.itertuples(), strict=True)
        ]
        assert list(rows["verdict"]) == verdicts


def test_the_kept_maze_table_is_what_the_code_gives_in_full(folder):
    done = reproduce(["kobayashi2009_table1"], Request(overrides=["workers=1"]))
    fresh, kept = (
        pd.read_csv(place / "kobayashi2009_table1.csv", index_col="Method")
        for place in (done.folder / "figures", refresh.KEPT)
    )
    pd.testing.assert_frame_equal(fresh, kept)


def test_the_readmes_headlines_are_the_kept_figures():
    readme = " ".join((refresh.DOCS.parent / "README.md").read_text(encoding="utf-8").split())
    claims, speed = refresh.read_claims(refresh.KEPT), pd.read_csv(refresh.KEPT / "speed.csv")
    verdicts = claims.query("paper in ('nguyen2018', 'kobayashi2009')")["verdict"].value_counts()

    def measured(words):
        return claims.loc[claims["claim"].str.contains(words), "measured"].tolist()

    def ratio(start):
        return speed.loc[speed["case"].str.startswith(start), "ratio"].iloc[0]

    for headline in (
        "{reproduced} reproduce, {not reproduced} do not and {inconclusive} are".format(**verdicts),
        "gives {:.0%} of the gain".format(*measured("After one task")),
        "{:.1f}%, {:.1f}% and {:.1f}% |".format(*measured(r"in \d+\.\d% of trials")),
        "wastes {:.1%} of that rule's steps, and {:.0%} of".format(*measured("Adaptive wastes")),
        f"{ratio('DDPG'):.0f} times as fast as SBX",
        f"{ratio('TD3'):.1f} and {ratio('SAC'):.1f} times",
        f"DQN {ratio('DQN'):.1f} and PPO {ratio('PPO'):.1f}",
        f"{round(ratio('Q-learning'), -2):.0f} times as fast as MushroomRL",
    ):
        assert headline in readme
