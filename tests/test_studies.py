import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nnm_core as nnm
from nnm_core.evaluation import cells, significance
from nnm_core.settings import ranges
from nnm_core.studies import page
from tests.samples import demo, publish

QUICK = {"methods": ["luo"], "models": ["baseline"], "protocol": "holdout"}
ODD_NAMES = ["=1+1", "50% of a_b & {c} #1 \\ ^~$", "[José] *评分*"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    frames = {name: demo(800, seed) for seed, name in enumerate(ODD_NAMES)}
    options = {"methods": ["luo", "bag"], "models": ["baseline"], "folds": 3, "seeds": "0..1"}
    return nnm.study(frames, tmp_path_factory.mktemp("study"), **options)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("bayes:budget=0.1..0.3..0.1", [f"bayes:budget=0.{n}" for n in (1, 2, 3)]),
        ("a:k=10..20..10,b=x|y", ["a:k=10,b=x", "a:k=10,b=y", "a:k=20,b=x", "a:k=20,b=y"]),
        ("yera:predictor=pcc:k=1..2", ["yera:predictor=pcc:k=1", "yera:predictor=pcc:k=2"]),
        ("my.f:path=../x,at=2020-01-01T10:00", ["my.f:path=../x,at=2020-01-01T10:00"]),
    ],
)
def test_ranges(spec, expected):
    assert ranges.expand(spec) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["bayes:budget=0.3..0.1"]}, "no range"),
        ({"models": ["svd:n_factors=1..1000000000"]}, "The most is 1,000"),
        ({"models": ["svd:n_factors=0|5"]}, "n_factors"),
        ({"vary": "budgte=0.1,0.2"}, "Did you mean 'budget'"),
        ({"vary": "budget=0.1,0.2", "methods": ["luo"]}, "no effect on luo"),
        ({"vary": "plant=0.1,7"}, "'plant' is '7'"),
        ({"seeds": [1, 2], "seed": 3}, "not both"),
        ({"tune": True, "protocol": "paper"}, "untouched"),
    ],
)
def test_a_bad_design_is_refused_before_any_source_is_read(options, message):
    with pytest.raises(nnm.InputError, match=message):
        nnm.evaluate("no-such-file.csv", **options)


def test_each_part_of_a_study_equals_an_evaluation_of_its_own(study):
    options = {"methods": ["luo", "bag"], "models": ["baseline"], "folds": 3}
    alone = [nnm.evaluate(demo(800, 2), seed=seed, **options)["rmse"] for seed in (0, 1)]
    pooled = study.metrics[study.metrics["fold"].isna()].set_index("source").loc[ODD_NAMES[2]]
    assert not alone[0].equals(alone[1])
    np.testing.assert_allclose(pooled["rmse"], np.sqrt(np.mean(np.square(alone), axis=0)))


def test_the_lead_counts_the_sources_with_a_clear_result():
    verdicts = {"luo": ["helped", "hurt", "hurt"], "bag": ["unclear"] * 3}
    rows = [
        {"source": str(source), "method": method, "verdict": verdict}
        for method, own in verdicts.items()
        for source, verdict in enumerate(own)
    ]
    lead = page._lead(pd.DataFrame(rows).assign(metric="rmse", protocol="kfold"))
    assert lead == "By RMSE: luo helped in 1 of 3 and hurt in 2 of 3; bag made no clear difference."


def test_varied_options_equal_separate_evaluations():
    options = {"methods": ["luo", "omahony"], "models": ["pcc:k=5|50"], "protocol": "holdout"}
    vary = {"threshold": [0.3, 0.5], "plant": [0, 0.2]}
    table = nnm.evaluate(demo(1000), vary=vary, **options).set_index(["variant", "method", "model"])
    assert len(table) == 2 * (4 + 5)
    options["models"] = ["pcc:k=50"]
    alone = nnm.evaluate(demo(1000), threshold=0.3, plant=0.2, **options).set_index("method")
    row = table.loc["plant=0.2", "omahony:threshold=0.3", "pcc:k=50"]
    assert row["gain"] == alone.loc["omahony", "gain"]


def test_pairs_compare_any_two_methods(study):
    pooled = study.metrics[study.metrics["fold"].isna()].set_index(["source", "method"])
    assert len(study.pairs) == 3 * 6
    for pair in study.pairs.itertuples():
        new, old = pooled.loc[pair.source, pair.method], pooled.loc[pair.source, pair.against]
        assert pair.gain == pytest.approx(100 * (1 - new["rmse"] / old["rmse"]))
        assert pair.gain_low < pair.gain < pair.gain_high
        assert pair.against != "none" or pair.gain_low == new["gain_low"]


@pytest.mark.parametrize("over", ["sources", "folds"])
def test_significance_is_scipys_on_the_stored_figures(study, over):
    stored, tests = pd.read_parquet(study.path / "metrics.parquet"), study.tests
    rows, tests = stored[stored["fold"].isna()], tests[tests["over"] == over]
    if over == "folds":
        rows, tests = (
            t[t["source"] == ODD_NAMES[0]] for t in (stored.dropna(subset="fold"), tests)
        )
    values = {method: own["rmse"].to_numpy() for method, own in rows.groupby("method")}
    friedman, *pairs = tests.itertuples()
    assert friedman.n == {"sources": 3, "folds": 6}[over]
    assert friedman.p == pytest.approx(stats.friedmanchisquare(*values.values()).pvalue)
    expected = [stats.wilcoxon(values[each.method], values[each.against]).pvalue for each in pairs]
    assert [each.p for each in pairs] == pytest.approx(expected)
    assert min(each.p_holm for each in pairs) == pytest.approx(min(1, 3 * min(expected)))


def test_holms_correction():
    adjusted = significance.holm(np.array([0.01, 0.04, 0.03, 0.005, 0.6]))
    assert adjusted.tolist() == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.6])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("main", ["table.tex", "paper.tex"])
def test_the_latex_table_compiles_alone_and_in_a_paper(study, tmp_path, main):
    shutil.copy(study.path / "table.tex", tmp_path)
    paper = r"\documentclass{article}\begin{document}\input{table}\typeout{goes on}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", main]
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert "Output written" in log
    assert ("goes on" in log) == (main == "paper.tex")
    assert f"{study.metrics['rmse'][0]:.4f}" in (tmp_path / "table.tex").read_text()


def test_csv_and_json_hold_the_figures_and_no_formula(study):
    stored = pd.read_csv(study.path / "metrics.csv")
    np.testing.assert_allclose(stored["gain"], study.metrics["gain"])
    assert stored["source"].unique().tolist() == ["'=1+1", *ODD_NAMES[1:]]
    document = json.loads(json.dumps(study.to_json(), allow_nan=False))
    assert [row["rmse"] for row in document["metrics"]] == pytest.approx(list(stored["rmse"][:9]))


class Constant:
    def __init__(self, value):
        self.value = value

    def fit(self, ratings):
        pass

    def predict(self, pairs):
        return np.full(len(pairs), self.value)


def test_tuning_goes_by_validation_ratings_that_were_neither_cleaned_nor_tested():
    frame, cleaned = demo(1000), []
    train, test = frame[:800], frame[800:].assign(rating=[1, 2] * 100)

    def lowest(ratings):
        cleaned.append(len(ratings))
        return ratings["rating"] * 0 + 1

    models = ["tests.test_studies.Constant:value=1|3.5|5"]
    table = nnm.evaluate(train, test=test, methods=[lowest], models=models, tune=True)
    assert table["tuned"].tolist() == ["tests.test_studies.Constant:value=3.5"] * 2
    assert cleaned == [640, 800]


def test_tuning_has_ranges_of_its_own_for_built_in_models():
    options = {"methods": [], "models": ["svd:n_factors=30"], "protocol": "holdout"}
    tuned = nnm.evaluate(demo(), tune=True, **options).iloc[0]
    options["models"] = [tuned["tuned"]]
    assert "reg_all=" in tuned["tuned"]
    assert tuned["tuned"].endswith("n_factors=30")
    assert tuned["rmse"] == nnm.evaluate(demo(), **options)["rmse"][0]


def test_a_study_resumes_with_more_seeds_and_sources(tmp_path, monkeypatch):
    ran, run = [], cells.Cell.run

    def interrupted_once(cell, ratings):
        ran.append(cell.name)
        if len(ran) == 4:
            raise KeyboardInterrupt
        return run(cell, ratings)

    monkeypatch.setattr(cells.Cell, "run", interrupted_once)
    frames = [demo(500), demo(600)]
    options = QUICK | {"models": ["baseline", "popular"], "metric": "top-ndcg", "threads": 1}
    with pytest.raises(KeyboardInterrupt):
        nnm.study(frames[0], tmp_path, seeds=[0, 1], **options)
    resumed = nnm.study(frames, tmp_path, seeds=[0, 1, 2], **options).metrics
    assert len(ran) == 2 * 2 * 3 + 1
    fresh = nnm.evaluate(frames, seeds=[0, 1, 2], **options)
    pd.testing.assert_series_equal(resumed["top-ndcg"][: len(fresh)], fresh["top-ndcg"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name", ["report.html", "metrics.parquet", "metrics.csv", "table.tex", "gain-in-each-fold.svg"]
)
def test_a_users_file_is_never_replaced(tmp_path, name):
    options = QUICK | {"protocol": "kfold", "folds": 2}
    if name == "metrics.parquet":
        nnm.evaluate(demo(500), **options).to_parquet(tmp_path / name)
    else:
        (tmp_path / name).write_text("mine")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(nnm.InputError, match=f"overwrite .*{name}"):
        nnm.study(demo(500), tmp_path, **options)
    assert [path.read_bytes() for path in tmp_path.glob("[!.]*")] == [before]


def test_only_unedited_results_are_replaced_or_removed(tmp_path):
    nnm.study(demo(500), tmp_path, plant=0.1, **QUICK)
    edited, stale = tmp_path / "accuracy-won-back.svg", tmp_path / "finding-the-planted-noise.svg"
    assert (edited.exists(), stale.exists()) == (True, True)
    edited.write_text("mine")
    nnm.study(demo(500), tmp_path, **QUICK)
    assert (edited.read_text(), stale.exists()) == ("mine", False)
    (tmp_path / "table.tex").write_text("mine")
    with pytest.raises(nnm.InputError, match="changed since"):
        nnm.study(demo(500), tmp_path, **QUICK)


def test_results_of_the_first_release_are_replaced(tmp_path):
    out = shutil.copytree(Path(__file__).parent / "stored" / "study-0.1.0", tmp_path / "out")
    study = nnm.study(demo(500), out, **QUICK)
    assert pd.read_parquet(out / "metrics.parquet")["rmse"].equals(study.metrics["rmse"])


@pytest.mark.parametrize("inside", ["latest", "latest/study"])
def test_nothing_is_written_inside_a_published_run(tmp_path, inside):
    publish(demo(500), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(nnm.InputError, match="published run"):
        nnm.study(demo(500), tmp_path / "out" / inside, **QUICK)
    assert contents(tmp_path) == before


def test_rows_that_are_set_aside_are_counted_by_reason(tmp_path):
    frame = demo(2000).astype({"rating": object, "user": object})
    frame.loc[:2, "rating"], frame.loc[10:16, "user"] = "good", None
    with pytest.warns(UserWarning, match="set aside") as caught:
        nnm.evaluate(frame, **QUICK)
    study = nnm.study(frame, tmp_path, **QUICK)
    reasons = study.sources[0]["set_aside"]
    assert sorted(reasons.values()) == [3, 7]
    for text in str(caught[0].message), " ".join(study.lines):
        assert all(reason.lower().rstrip(".") in text.lower() for reason in reasons)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("out", ["data", "data/study"])
def test_a_study_inside_its_source_folder_is_not_read_as_ratings(tmp_path, out):
    (tmp_path / "data").mkdir()
    demo(500).to_csv(tmp_path / "data" / "ratings.csv", index=False)
    first, second = (nnm.study(tmp_path / "data", tmp_path / out, **QUICK) for _ in range(2))
    assert first.sources == second.sources
    assert len(nnm.read(tmp_path / "data")) == 500
