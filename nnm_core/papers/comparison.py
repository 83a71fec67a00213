"""Printed figures beside ours under both protocols: what the two papers' pages share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from nnm_core.evaluation.table import over_all_folds
from nnm_core.ratings import Ratings
from nnm_core.report import charts
from nnm_core.report.charts import PALETTE, Chart, Frame
from nnm_core.report.page import Page, TextTable
from nnm_core.report.rendering import figure

PRINTED = "Printed in the paper"
CLEANED = "Ours, test ratings cleaned too (overstates the gain)"
UNTOUCHED = "Ours, test ratings untouched"
#: Names no paper, because only one of the two cleans its test ratings.
CAVEAT = (
    "Figures with the test ratings cleaned too overstate the gain: those are easier to predict."
)
#: How a chart's title names each of our two columns, and the caveat under it.
CHARTED = {
    UNTOUCHED: ("test ratings untouched", None),
    CLEANED: ("test ratings cleaned too", CAVEAT),
}
HEADINGS = {
    **{name: name.upper() for name in ("rmse", "mae", "ndcg", "f1")},
    "seconds": "time",
    "gain": "gain %",
}
_FORMATS = {"changed": ",.0f", "seconds": ",.2f", "gain": "+z.2f", "coverage": ".0%"}
_LESS_IS_BETTER = ("rmse", "mae", "changed", "seconds")


@dataclass(frozen=True)
class Reproduction:
    #: As `summaries.metrics` gives them, and `scheme`: the short name of each method.
    metrics: pd.DataFrame
    page: Page
    #: The main table and chart, for the terminal and the run history.
    summary: list[dict[str, str]]
    chart: Chart


def measured(metrics: pd.DataFrame, index: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Our two columns, over all folds."""
    ours = over_all_folds(metrics)
    ours = ours.assign(gain=ours["gain"].mask(ours["method"] == "none"))
    by_model = pd.factorize(ours["model"])[0].argsort(kind="stable")
    ours = ours.iloc[by_model].set_index(list(index))
    cleaned = ours["protocol"] == "paper"
    return {UNTOUCHED: ours[~cleaned], CLEANED: ours[cleaned]}


def improvement(
    results: pd.DataFrame, scheme: str, against: str, measures: Sequence[str]
) -> pd.DataFrame:
    """The percentage by which one scheme is better than another, as both papers reckon it."""
    new, old = (results.xs(name, level="scheme")[list(measures)] for name in (scheme, against))
    signs = [-1 if name in _LESS_IS_BETTER else 1 for name in measures]
    return 100 * (new - old) * signs / old.where(old != 0)


def side_by_side(
    title: str, columns: Mapping[str, pd.DataFrame], measures: Sequence[str], spec: str = ""
) -> TextTable:
    """A group of columns for each frame that has figures for the rows of our own."""
    index = columns[UNTOUCHED].index
    cells = {name: index.get_level_values(name).astype(str).tolist() for name in index.names}
    headings, texts, groups = list(cells), list(cells.values()), [("", len(cells))]
    for origin, frame in columns.items():
        shown = frame.reindex(index).filter(measures)
        if shown.notna().any(axis=None):
            groups.append((origin, shown.shape[1]))
            headings += [HEADINGS.get(name, name) for name in shown]
            for name, values in shown.items():
                texts.append([figure(v, spec or _FORMATS.get(name, ".4f")) for v in values])
    return TextTable(headings, list(zip(*texts, strict=True)), title, groups, names=len(cells))


def summary(columns: Mapping[str, pd.DataFrame]) -> list[dict[str, str]]:
    """RMSE in the three columns, and the verdict on untouched ratings."""
    ours = columns[UNTOUCHED]
    labels = {
        PRINTED: "printed RMSE",
        CLEANED: "test cleaned (overstates)",
        UNTOUCHED: "test untouched",
    }
    errors = {labels[name]: frame["rmse"].reindex(ours.index) for name, frame in columns.items()}
    return [
        {"model": model, "method": scheme}
        | {label: figure(rmse[model, scheme], ".4f") for label, rmse in errors.items()}
        | {"verdict": "" if row["method"] == "none" else row["verdict"]}
        for (model, scheme), row in ours.iterrows()
    ]


def gains(title: str, results: pd.DataFrame, origin: str) -> Chart:
    """Each scheme's gain with its interval, model by model."""
    judged = results[results["method"] != "none"]
    series = {
        scheme: [charts.Dot(r.gain, r.gain_low, r.gain_high, r.verdict) for r in rows.itertuples()]
        for scheme, rows in judged.groupby("scheme", sort=False)
    }
    which, caveat = CHARTED[origin]
    frame = Frame(f"{title}, {which}", "Fall in RMSE, with its 95% interval", "", caveat, "%")
    # The first colour is left out, because other charts give it to the uncleaned ratings.
    frame = replace(frame, colours=PALETTE[1:]) if len(series) > 1 else frame
    return charts.dots(frame, judged.index.unique("model").tolist(), series)


def span(gains: pd.Series) -> str:
    """The range of some gains, for a sentence."""
    return " to ".join(
        dict.fromkeys(figure(end, "+z.1f") + "%" for end in gains.agg(["min", "max"]))
    )


def subtitle(name: str, ratings: Ratings, has_printed: bool) -> str:
    unknown = " This is not one of the paper's data sets, so no printed figures are shown."
    return f"{name}: {len(ratings):,} ratings.{'' if has_printed else unknown}"
