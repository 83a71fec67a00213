"""Luo's Figures 2 to 10 and Table 7, beside our measurements."""

from collections.abc import Sequence

import pandas as pd

from nnm_core.evaluation.table import over_all_folds
from nnm_core.methods.classes import NAMES
from nnm_core.papers import claims, claims_page, comparison, luo, quoted
from nnm_core.papers.comparison import CHARTED, CLEANED, PRINTED, UNTOUCHED, side_by_side, span
from nnm_core.ratings import Ratings
from nnm_core.report import charts
from nnm_core.report.charts import Chart, Frame
from nnm_core.report.page import Block, Caveat, Page, Section

_CITATION = (
    "C. Luo, Y. Wang, B. Li, H. Liu, P. Wang and L. Y. Zhang (2023), An Efficient Approach to "
    "Manage Natural Noises in Recommender Systems, Algorithms 16(5), 228."
)
_MEASURES = ("rmse", "mae", "f1")
_OF_PCC = {"Errors": ("rmse", "mae", "gain"), "F1 and coverage": ("f1", "coverage")}
_PAIRS = {"all": "all pairs", "covered": "covered pairs"}
_PROTOCOL = (
    "The paper counts noise in the training set, and its Table 7 shows almost no gain, so it "
    "appears to have left its test ratings untouched. Compare its figures with our untouched "
    "ones. The others show what cleaning before the split would do."
)
_COUNTS = (
    "Low, medium and high are the paper's Negative, Average and Positive users, and its "
    "No-Preferred, Av-Preferred and Preferred items; ties have no class. A corrected rating is "
    "counted under the class that it had. The untouched columns count the training ratings, as "
    "the paper does; the others count all. The paper's rules also correct medium ratings, but it "
    "counts only the low and the high."
)
_COVERAGE = (
    "yera is the paper's Repredict and bag its Threshold. A pair is covered when one of the user's "
    "neighbours rated the item; for the others pcc answers with the user's mean. Cleaning changes "
    "the neighbours, so each scheme covers somewhat different pairs. The paper does not say which "
    "pairs it counts, nor how it cuts its lists for F1."
)


def describe(
    name: str, ratings: Ratings, metrics: pd.DataFrame, seed: int, left_out: Sequence[str] = ()
) -> comparison.Reproduction:
    dataset = quoted.recognise(ratings)
    counts = luo.count(ratings.take(~luo.held_out(ratings, seed)))
    claimed = claims.of_luo(metrics, counts, dataset)
    index, by_neighbours = ["model", "scheme"], metrics["neighbours"].notna()
    printed = quoted.printed("luo2023-results", dataset).set_index(index)
    learning = {PRINTED: printed, **comparison.measured(metrics[~by_neighbours], index)}
    ours = comparison.measured(metrics[metrics["pairs"] == "all"], index)
    of_luo = {origin: frame[frame["method"] == "luo"] for origin, frame in ours.items()}
    gains = {o: comparison.gains("Gain from luo", frame, o) for o, frame in of_luo.items()}
    split = "GroupLens's split u1" if luo.has_publishers_split(ratings) else "a random split"
    set_up = f"Users with {luo.LEAST_RATINGS} or more ratings; {split}, 80/20. {_PROTOCOL}"
    table_7 = [] if by_neighbours.all() else [side_by_side("", learning, (*_MEASURES, "gain"))]
    sections = [
        claims_page.section(claimed, left_out),
        Section("How we measured", [set_up, Caveat(comparison.CAVEAT)]),
        Section("Gain against no cleaning, on all test pairs", [gains[UNTOUCHED], gains[CLEANED]]),
        Section("Classes and corrections (Figures 2 to 4)", _counts(ratings, counts, dataset)),
        Section("Learning models (Table 7)", table_7),
        *(_neighbours(metrics[by_neighbours], dataset) if by_neighbours.any() else ()),
        Section("Source of the printed figures", [_CITATION]),
    ]
    subtitle = comparison.subtitle(name, ratings, has_printed=bool(len(printed)))
    lead = f"{_lead(metrics)} {claims_page.score(claimed)}"
    page = Page("Reproducing Luo et al. 2023", lead, sections, subtitle)
    main = {origin: frame.query("scheme in ('original', 'luo')") for origin, frame in ours.items()}
    summary = comparison.summary({PRINTED: printed, **main})
    return comparison.Reproduction(metrics, page, summary, gains[UNTOUCHED])


def _lead(metrics: pd.DataFrame) -> str:
    results = over_all_folds(metrics).query("protocol != 'paper' and method == 'luo'")
    covered = results["pairs"].map({"all": "", "covered": " on the pairs that it can predict"})
    judges = results["model"].str.partition(":")[0] + covered
    gains = results["gain"].groupby(judges, sort=False).agg(span)
    listed = "; ".join(f"{gain} for {judge}" for judge, gain in gains.items())
    return (
        "On untouched test ratings, which the paper appears to use, the gain in RMSE from Luo's "
        f"method is {listed}."
    )


def _counts(ratings: Ratings, train: pd.DataFrame, dataset: str | None) -> list[Block]:
    printed = quoted.printed("luo2023-counts", dataset).set_index("counted")
    columns = {PRINTED: printed, UNTOUCHED: train, CLEANED: luo.count(ratings)}
    series = {"ours, training ratings": train, "printed": printed}
    bars = [
        charts.bars(
            Frame(f"{counted.capitalize()} by class"),
            NAMES,
            {name: each.loc[counted].tolist() for name, each in series.items() if len(each)},
        )
        for counted in train.index
    ]
    swapped = " It appears to print the low and the medium items the other way round."
    return [
        _COUNTS + swapped if dataset == quoted.ML_100K else _COUNTS,
        side_by_side("", columns, NAMES, ",.0f"),
        *bars,
    ]


def _neighbours(metrics: pd.DataFrame, dataset: str | None) -> list[Section]:
    ours = comparison.measured(metrics, ["pairs", "neighbours", "scheme"])
    ours = {o: f.sort_index(level=[0, 1], sort_remaining=False) for o, f in ours.items()}
    printed = quoted.printed("luo2023-improvements", dataset).set_index("against")
    improvements = {PRINTED: pd.concat(dict.fromkeys(_PAIRS, printed), names=["pairs"])} | {
        origin: _mean_improvements(frame) for origin, frame in ours.items()
    }
    title = "How much luo improves on other schemes: per cent, averaged over the neighbours"
    return [
        Section("pcc", [_COVERAGE, side_by_side(title, improvements, _MEASURES, "+z.1f")]),
        *(
            Section(f"pcc on {label} (Figures 5 to 10)", _curves(ours, pairs))
            for pairs, label in _PAIRS.items()
        ),
        Section("All results for pcc", [side_by_side(t, ours, of) for t, of in _OF_PCC.items()]),
    ]


def _mean_improvements(results: pd.DataFrame) -> pd.DataFrame:
    against = {
        other: comparison.improvement(results, "luo", other, _MEASURES)
        for other in ("original", "yera", "bag")
    }
    means = pd.concat(against, names=["against"]).groupby(["pairs", "against"], sort=False).mean()
    return means.loc[list(_PAIRS)]


def _curves(ours: dict[str, pd.DataFrame], pairs: str) -> list[Chart]:
    curves = []
    for measure in _MEASURES:
        for origin in ours:
            which, caveat = CHARTED[origin]
            values, label = ours[origin].loc[pairs, measure].unstack(sort=False), measure.upper()
            frame = Frame(f"{label} on {_PAIRS[pairs]}, {which}", "Neighbours", label, caveat)
            curves.append(charts.lines(frame, values.index.tolist(), values.to_dict("list")))
    return curves
