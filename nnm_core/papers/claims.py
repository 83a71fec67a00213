"""What each paper claims, what we measure, and whether the claim came back."""

from dataclasses import dataclass

import pandas as pd

from nnm_core.papers import comparison, quoted
from nnm_core.papers.comparison import CLEANED, UNTOUCHED, span
from nnm_core.report.rendering import figure

# A count comes back within this share of the printed one, and a gain within a quarter.
_CLOSE, _CLOSE_GAIN = 0.05, 0.25
# The most, in per cent, that a gain may differ from the printed one where that is nearly zero.
_HARDLY = 1.0
# Smaller counts may be off by as much as this one.
_SMALL_COUNT = 100


@dataclass(frozen=True)
class Claim:
    text: str
    #: Empty where the paper prints no figure for these ratings.
    printed: str
    ours: str
    #: None where this run cannot tell.
    came_back: bool | None


def of_luo(metrics: pd.DataFrame, counts: pd.DataFrame, dataset: str | None) -> list[Claim]:
    """All on untouched test ratings. `counts` are those of the training ratings."""
    ours = comparison.measured(metrics, ["pairs", "model", "scheme"])[UNTOUCHED]
    pcc = ours[ours["neighbours"].notna()]
    gains = quoted.printed("luo2023-improvements", dataset).set_index("against")["rmse"]
    claims = []
    for against, text in (("original", "lowers pcc's RMSE"), ("bag", "beats Bag's for pcc")):
        text = f"Luo's method {text}, on the pairs that pcc can predict"
        if pcc.empty:
            claims.append(_not_run(text, gains.get(against)))
            continue
        lead = comparison.improvement(pcc.loc["covered"], "luo", against, ["rmse"])["rmse"].mean()
        claims.append(_gain(text, gains.get(against), lead))

    results = quoted.printed("luo2023-results", dataset).set_index(["model", "scheme"])
    learning = ours[ours["neighbours"].isna()].reset_index().query("scheme == 'luo'")
    for model in ("mf", "consisrec"):
        text = f"Luo's method hardly changes {model}'s RMSE"
        found = learning[learning["model"].str.split(":").str[0] == model]["gain"]
        printed = None
        if model in results.index:
            printed = comparison.improvement(results, "luo", "original", ["rmse"])["rmse"][model]
        if found.empty:
            claims.append(_not_run(text, printed))
            continue
        is_close = abs(found.mean() - (printed or 0)) <= _HARDLY
        claims.append(Claim(text, _percent(printed), span(found), bool(is_close)))

    printed_counts = quoted.printed("luo2023-counts", dataset).set_index("counted")
    if len(printed_counts):
        text, ends = (
            "Low and high ratings that are corrected",
            ("corrected ratings", ["low", "high"]),
        )
        claims.append(_counts(text, printed_counts.loc[ends], counts.loc[ends]))
    return claims


def of_baldan(metrics: pd.DataFrame, dataset: str | None) -> list[Claim]:
    """The claim on untouched test ratings, and then those under the paper's own protocol."""
    ours = comparison.measured(metrics, ["model", "scheme"])
    # A model that predicts at random gains from anything that narrows the ratings.
    if len(ours[CLEANED].index.unique("model")) > 1:
        ours = {k: v[v.index.get_level_values("model") != "normal"] for k, v in ours.items()}
    untouched, cleaned = (ours[each].drop("no", level="scheme") for each in (UNTOUCHED, CLEANED))
    results = quoted.printed("baldan2024-results", dataset).set_index(["model", "scheme"])
    results = results[results.index.isin(ours[CLEANED].index)]
    raw = results["rmse"][results.index.get_level_values("scheme") == "no"].droplevel("scheme")
    gains = 100 * (1 - results["rmse"].div(raw, level="model")).reindex(cleaned.index).dropna()
    printed = span(gains) if len(gains) else ""

    def lowers(text: str, rows: pd.DataFrame) -> Claim:
        mostly = (rows["verdict"] == "helped").mean() > 0.5
        return Claim(f"Cleaning lowers RMSE, {text}", printed, span(rows["gain"]), bool(mostly))

    leads = comparison.improvement(ours[CLEANED], "seq", "nn", ["rmse"])["rmse"]
    table_7 = quoted.printed("baldan2024-improvements", dataset).set_index("model")["rmse"]
    printed_lead = table_7.reindex(leads.index).mean()
    overstated = "with the test ratings cleaned too (overstates the gain)"
    claims = [
        lowers("on untouched test ratings", untouched),
        lowers(overstated, cleaned),
        _gain(f"Weekly cleaning beats one cleaning, {overstated}", printed_lead, leads.mean()),
    ]
    for text, schemes in (("nn and seq", "nn|seq"), ("the seqk schemes", r"seqk\d+")):
        rows = results.index[results.index.get_level_values("scheme").str.fullmatch(schemes)]
        if len(rows):
            counts = results["changed"][rows], ours[CLEANED]["changed"][rows]
            claims.append(_counts(f"Ratings changed by {text}", *counts))
    return claims


def _not_run(text: str, printed: float | None) -> Claim:
    return Claim(text, _percent(printed), "not run", None)


def _percent(gain: float | None) -> str:
    return "" if gain is None or pd.isna(gain) else figure(gain / 100, "+z.1%")


def _gain(text: str, printed: float | None, ours: float) -> Claim:
    """Without a printed figure, only the direction is claimed."""
    least = 0 if printed is None or pd.isna(printed) else printed * (1 - _CLOSE_GAIN)
    return Claim(text, _percent(printed), _percent(ours), bool(ours > least))


def _counts(text: str, printed: pd.Series, ours: pd.Series) -> Claim:
    def shown(figures: pd.Series) -> str:
        if len(figures) > 2:
            return f"{figures.min():,.0f} to {figures.max():,.0f}"
        return " and ".join(f"{each:,.0f}" for each in figures)

    is_close = (ours - printed).abs() <= _CLOSE * printed.clip(lower=_SMALL_COUNT)
    return Claim(text, shown(printed), shown(ours), bool(is_close.all()))
