import math
from xml.etree import ElementTree

import pandas as pd
import pytest

from nnm_core.evaluation.grid import OVERSTATED
from nnm_core.report import evaluation_lead
from nnm_core.report.charts import Dot, Frame, bars, dots, lines
from nnm_core.report.page import Page, Section
from nnm_core.settings.evaluate import EvaluateSettings, ReproduceSettings
from nnm_core.studies import evaluate, reproduce
from tests.pages import Parsed, generated, words


def evaluated(folder, **settings):
    generated().to_csv(folder / "in.csv", index=False)
    settings = EvaluateSettings(**{"methods": ["luo"], "models": ["baseline"]} | settings)
    outcome = evaluate.run(str(folder / "in.csv"), folder / "out", settings)
    page = Parsed((folder / "out/report.html").read_text("utf-8"))
    files = [ElementTree.parse(path).getroot() for path in (folder / "out").glob("*.svg")]
    assert len(files) == len(page.charts)
    assert all(any(title in words(svg) for svg in files) for title in page.charts)
    return page, [*files, ElementTree.fromstring(outcome.chart())]


def test_the_evaluation_page_agrees_with_the_metrics(tmp_path):
    page, images = evaluated(tmp_path, folds=3, plant=0.2, control=True)
    metrics = pd.read_parquet(tmp_path / "out/metrics.parquet")
    pooled = metrics[metrics.fold.isna()].set_index("method")
    table = next(rows for rows in page.every_table if "RMSE" in rows[1])[2:]
    measures = pooled[["rmse", "mae", "precision", "recall", "f1", "ndcg"]]
    assert {row[0]: row[4:10] for row in table} == {
        method: [f"{value:.4f}" for value in row] for method, row in measures.iterrows()
    }
    found = page.numbers("Finding the planted noise")
    assert found["luo, Recall"] == pytest.approx(100 * pooled.noise_recall["luo"], rel=1e-3)
    rings = [tip for tip in page.tips("Gain in each fold") if tip.startswith("luo")][:-1]
    assert [float(tip.split(": ")[1][:-1].replace("−", "-")) for tip in rings] == pytest.approx(
        metrics[metrics.fold.notna() & (metrics.method == "luo")].gain.tolist(), rel=1e-3
    )
    assert "random(luo)" in words(images[-1])
    assert "overstate" not in page.text + "".join(map(words, images))


def test_every_output_of_the_paper_protocol_says_that_it_overstates(tmp_path):
    page, images = evaluated(tmp_path, folds=2, protocol="paper")
    assert "which overstate the gain, luo helped." in page.text
    assert len(images) == 3
    assert all(OVERSTATED in words(svg) for svg in images)
    assert all(OVERSTATED in caption for caption in page.captions.values())


def test_an_evaluation_with_no_method(tmp_path):
    page, _ = evaluated(tmp_path, methods=["none"], protocol="holdout", plant=0.1)
    assert "No cleaning method was given" in page.text


def verdicts(*rows):
    columns = ["method", "model", "gain", "verdict"]
    return pd.DataFrame(rows, columns=columns).assign(protocol="kfold", metric="mae")


def test_the_lead_names_the_metric_the_best_methods_and_mixed_results():
    pooled = verdicts(
        *[("none", model, 0, "unclear") for model in "abc"],
        *[("luo", "a", 2, "helped"), ("luo", "b", -1, "hurt"), ("luo", "c", -2, "hurt")],
        *[("bag", "a", 1, "helped"), ("bag", "b", 0.1, "unclear"), ("bag", "c", -0.1, "unclear")],
        *[("unplanted", model, 9, "helped") for model in "abc"],
    )
    assert evaluation_lead.sentences(pooled, 0.05) == [
        "Noise was planted in 5% of the training ratings. By MAE on untouched test ratings, luo "
        "had a mixed result (helped a, but hurt b and c); bag helped a (no clear difference for b "
        "and c).",
        "Best for a: luo (+2.00%). Best for b: bag (+0.10%, not clearly better than no cleaning). "
        "Best for c: none (no cleaning).",
    ]


def test_a_top_n_metric_and_returning_users(tmp_path):
    page, _ = evaluated(tmp_path, models=["popular"], metric="top-ndcg", protocol="rolling")
    luo = pd.read_parquet(tmp_path / "out/metrics.parquet").query("fold.isna()").iloc[-1]
    assert page.lead.startswith("By top-10 NDCG on untouched test ratings")
    assert f"{luo['top-ndcg']:.4f}" in page.tables["Method"][-1]
    returning = next(table for table in page.every_table if table[0][:2] == ["Model", "Method"])
    assert returning[-1][2] == f"{luo['returning_top-ndcg']:.4f}"
    assert "RMSE" not in page.text


def test_a_reproduction_opens_with_the_claims_and_the_honest_figures(tmp_path):
    generated().to_csv(tmp_path / "in.csv", index=False)
    settings = ReproduceSettings(models=["pcc"])
    reproduce.run("luo2023", str(tmp_path / "in.csv"), tmp_path / "out", settings)
    page = Parsed((tmp_path / "out/report.html").read_text("utf-8"))
    header, *claims = page.every_table[0]
    assert header == ["Claim", "Printed", "Ours", "Came back"]
    assert [row[-1] for row in claims if "consisrec" in row[0]] == ["not tested"]
    assert page.lead.startswith("On untouched test ratings")
    assert "untouched" in next(iter(page.charts))


def test_every_value_is_drawn_and_no_missing_one():
    def drawn(chart):
        labels = (mark.get("aria-label", "") for mark in ElementTree.fromstring(chart.svg()).iter())
        return {label for label in labels if label.startswith("s, ")}

    frame, values = Frame("A chart"), {"s": [1, math.nan, -3]}
    assert drawn(bars(frame, "abc", values)) == {"s, a: 1", "s, c: −3"}
    assert drawn(bars(frame, "abc", values, log=True)) == {"s, a: 1"}
    assert drawn(lines(frame, [1, 2, 3], values)) == {"s, 1: 1", "s, 3: −3"}
    assert drawn(dots(frame, "ab", {"s": [Dot(2, 1, 4), Dot(math.nan)]})) == {"s, a: 2 (1 to 4)"}


def test_charts_with_one_title_get_a_file_each(tmp_path):
    chart = bars(Frame("../Same <title>"), "a", {"s": [1]})
    Page("Title", "Lead", [Section("Charts", [chart, chart])]).write_charts(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"same-title.svg", "same-title_2.svg"}
