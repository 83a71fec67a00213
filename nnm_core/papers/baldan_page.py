"""Baldán's Tables 6 to 9 and Figures 4 to 9, beside our measurements."""

from collections.abc import Sequence

import pandas as pd

from nnm_core.papers import baldan, claims, claims_page, comparison, quoted
from nnm_core.papers.comparison import CHARTED, CLEANED, PRINTED, UNTOUCHED, side_by_side, span
from nnm_core.ratings import Ratings
from nnm_core.report import charts
from nnm_core.report.charts import Chart, Frame
from nnm_core.report.page import Block, Caveat, Page, Section

_CITATION = (
    "F. J. Baldán, R. Yera and L. Martínez (2024), Natural noise management in collaborative "
    "recommender systems over time-related information."
)
_GROUPS = {
    "Errors": ("rmse", "mae", "gain"),
    "NDCG and F1": ("ndcg", "f1"),
    "Precision and recall": ("precision", "recall"),
    "Changed ratings and time": ("changed", "seconds"),
}
_SET_UP = (
    "Each model re-predicts the noisy ratings and then recommends, over five folds. no: no "
    "cleaning. nn: Yera's method, once. seq: again after each week, on all ratings so far. seqk7, "
    f"seqk9 and seqk11: on the last 7, 9 or 11 weeks. Weekly cleaning starts after {baldan.WARMUP} "
    "weeks, a warm-up that we inferred from the paper's counts."
)
_NORMAL = " normal predicts at random, so it gains from anything that narrows the ratings' spread."
_PROTOCOL = (
    "The paper cleans all ratings and then splits them (section 4.1). The untouched columns clean "
    "only the training part of the same folds, so they count changes among four fifths of the "
    "ratings. Our time is the elapsed seconds for one cleaning and one fold, with other cells "
    "running beside it, and cannot be compared with the paper's."
)
_SEQK = (
    "The paper prints the same seqk counts for nearly all models. We could not reproduce them: "
    "here the count depends on the model that re-predicts. A dash under the paper's heading is a "
    "figure that we do not have."
)


def describe(
    name: str, ratings: Ratings, metrics: pd.DataFrame, left_out: Sequence[str] = ()
) -> comparison.Reproduction:
    dataset = quoted.recognise(ratings)
    index = ["model", "scheme"]
    ours = comparison.measured(metrics, index)
    columns = {PRINTED: quoted.printed("baldan2024-results", dataset).set_index(index), **ours}
    gains = {origin: comparison.gains("Gain", frame, origin) for origin, frame in ours.items()}
    results: list[Block] = [side_by_side(t, columns, each) for t, each in _GROUPS.items()]
    if len(columns[PRINTED]):
        results.insert(0, _SEQK)
    set_up = _SET_UP + _NORMAL if "normal" in set(metrics["model"]) else _SET_UP
    claimed = claims.of_baldan(metrics, dataset)
    sections = [
        claims_page.section(claimed, left_out),
        Section("How we measured", [set_up, _PROTOCOL, Caveat(comparison.CAVEAT)]),
        Section("Gain against no cleaning", [gains[UNTOUCHED], gains[CLEANED]]),
        Section("Errors, time and changed ratings (Figures 4 to 9)", _figures(ours)),
        Section("How much seq improves on nn (Tables 7 and 9)", _improvements(ours, dataset)),
        Section("All results (Tables 6 and 8)", results),
        Section("Source of the printed figures", [_CITATION]),
    ]
    subtitle = comparison.subtitle(name, ratings, has_printed=bool(len(columns[PRINTED])))
    lead = f"{_lead(ours[UNTOUCHED])} {claims_page.score(claimed)}"
    page = Page("Reproducing Baldán et al. 2024", lead, sections, subtitle)
    return comparison.Reproduction(metrics, page, comparison.summary(columns), gains[UNTOUCHED])


def _lead(untouched: pd.DataFrame) -> str:
    cases, aside = untouched.drop("no", level="scheme"), ""
    if "normal" in cases.index and len(cases.index.unique("model")) > 1:
        cases, aside = cases.drop("normal", level="model"), ", the random model normal aside"
    helped, hurt = (cases[cases["verdict"] == verdict] for verdict in ("helped", "hurt"))
    models = f" ({', '.join(helped.index.unique('model'))})" if len(helped) else ""
    return (
        f"On untouched test ratings, the gain in RMSE is {span(cases['gain'])}{aside}: of "
        f"{len(cases)} cases, cleaning hurt in {len(hurt)} and helped in {len(helped)}{models}."
    )


def _figures(ours: dict[str, pd.DataFrame]) -> list[Chart]:
    def bars(measure: str, label: str, origin: str) -> Chart:
        values = ours[origin][measure].unstack("scheme", sort=False)
        which, caveat = CHARTED[origin]
        frame = Frame(f"{label}, {which}", y_label=label, caveat=caveat, wide=True)
        return charts.bars(frame, list(values.index), values.to_dict("list"), measure == "seconds")

    return [
        bars("rmse", "RMSE", UNTOUCHED),
        bars("rmse", "RMSE", CLEANED),
        bars("seconds", "Seconds", CLEANED),
        bars("changed", "Changed ratings", CLEANED),
    ]


def _improvements(ours: dict[str, pd.DataFrame], dataset: str | None) -> list[Block]:
    printed = quoted.printed("baldan2024-improvements", dataset).set_index("model")
    columns = {PRINTED: printed} | {
        origin: comparison.improvement(frame, "seq", "nn", printed.columns)
        for origin, frame in ours.items()
    }
    return [
        "In per cent. More changed ratings and more time count as negative, as in the paper.",
        *(side_by_side(title, columns, measures, "+z,.2f") for title, measures in _GROUPS.items()),
    ]
