import json
import math
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core.evaluation.grid import OVERSTATED
from nnm_core.pipeline import order
from nnm_core.report import tallies
from nnm_core.report.charts import Dot, Frame, bars, dots, lines
from nnm_core.report.page import Page, Section
from nnm_core.report.picture import gains_svg
from nnm_core.settings.commands import JobSettings
from nnm_core.settings.evaluate import EvaluateSettings
from nnm_core.studies import evaluate

SCRIPT = "<script>alert(1)</script>"


class Parsed(HTMLParser):
    """A page's tags, text, tables (by first header) and charts (by title)."""

    def __init__(self, html):
        super().__init__()
        figures = re.findall(
            r'<figure.*?<b>(.*?)</b>(.*?)json">(.*?)</script>(.*?)</fig', html, re.S
        )
        self.charts = {title: json.loads(spec) for title, _, spec, _ in figures}
        self.captions = {title: before + after for title, before, _, after in figures}
        html = re.sub(r'<script type="(module|application/json)".*?</script>', "", html, flags=re.S)
        self.html, self.tags, self.text, self.every_table, self._cell = html, set(), "", [], False
        self.feed(html)
        self.tables = {rows[0][0] or rows[1][0]: rows[1:] for rows in self.every_table}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._cell = tag in ("td", "th")
        if tag == "table":
            self.every_table.append([])
        elif tag == "tr":
            self.every_table[-1].append([])
        elif self._cell:
            self.every_table[-1][-1].append("")

    def handle_endtag(self, tag):
        self._cell = False

    def handle_data(self, data):
        self.text += data
        if self._cell:
            self.every_table[-1][-1][-1] += data

    def tips(self, title):
        layers = self.charts[title].get("layer", [self.charts[title]])
        values = (value for layer in layers for value in layer["data"]["values"])
        return list(dict.fromkeys(value["tip"] for value in values if "tip" in value))

    def numbers(self, title):
        pairs = (tip.split(": ") for tip in self.tips(title) if ": " in tip)
        return {name: float(value.replace(",", "").rstrip("%")) for name, value in pairs}


def words(svg):
    return " ".join(svg.itertext())


def generated(users=60, items=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.argwhere(rng.random((users, items)) < 0.7), columns=["user", "item"])
    taste = rng.normal(3.7, 0.6, users)[frame.user] + rng.normal(0, 0.6, items)[frame.item]
    frame["rating"] = np.rint(taste + rng.normal(0, 1, len(frame))).clip(1, 5).astype(int)
    return frame.assign(timestamp=1_600_041_600 + rng.integers(0, 10 * 86400, len(frame)))


@pytest.fixture
def publish(tmp_path):
    def publish(source, **settings):
        path = tmp_path / "in.csv"
        path.write_text(source if isinstance(source, str) else source.to_csv(index=False))
        order.run(str(path), tmp_path / "out", JobSettings(**{"check": False} | settings))
        return Parsed((tmp_path / "out/latest/report.html").read_text("utf-8"))

    publish.read = lambda name: pd.read_parquet(tmp_path / f"out/latest/{name}.parquet")
    return publish


def test_the_page_agrees_with_the_published_files(publish, monkeypatch):
    monkeypatch.setattr(tallies, "THREAD_ROWS", 100)
    frame = generated()
    page = publish(frame, method="yera", predictor="baseline", check=True, models=["baseline"])
    changes, after = publish.read("changes"), publish.read("ratings").rating

    sides = {"before": frame.rating, "after": after.round()}
    assert page.numbers("Ratings by value") == {
        f"{side}, {value}": (ratings == value).sum()
        for side, ratings in sides.items()
        for value in range(1, 6)
    }
    moves = changes.groupby([changes.original, changes.corrected.round()]).size()
    assert page.numbers("Which values became which") == {
        f"From {old:g} to {new:g}": count for (old, new), count in moves.items()
    }

    for role in ("user", "item"):
        ratings, changed = frame[role].value_counts(), changes[role].value_counts()
        n, p = ratings, changed / ratings
        wilson = (p + 4.5 / n - 3 * np.sqrt(p * (1 - p) / n + 2.25 / n**2)) / (1 + 9 / n)
        listed = next(t for t in page.every_table if t[0][:2] == [role.title(), "Class"])[1:]
        assert [(row[0], row[2], row[3]) for row in listed] == [
            (str(key), str(ratings[key]), str(changed[key])) for key in wilson.nlargest(10).index
        ]
        title = f"{role.title()}s by class"
        assert sum(int(tip.split()[0]) for tip in page.tips(title)) == len(ratings)
        high = (frame.rating > 4).groupby(frame[role]).mean() > 0.5
        assert f"high ({high.sum()})" in page.captions[title]

    top = publish.read("scores").nlargest(20, "score").merge(changes)
    assert [(*row[:2], row[-1]) for row in page.tables["User"]] == [
        (str(row.user), str(row.item), row.reason) for row in top.itertuples()
    ]
    gain = publish.read("metrics").iloc[-1]
    shown = str(page.charts["Gain for each model, with its 95% interval"]).replace("−", "-")
    assert f"{gain.gain:+.2f}% ({gain.gain_low:+.2f}% to {gain.gain_high:+.2f}%)" in shown
    verdicts = {"helped": "Cleaning helped", "hurt": "Cleaning hurt", "unclear": "It is unclear"}
    assert page.text.index(verdicts[gain.verdict]) < page.text.index("Gain for each")


def test_shares_over_time_and_across_runs(publish):
    frame, shares = generated(), {}
    for run, day in enumerate((17, 20, 25), 1):
        page = publish(frame, method="luo", mode="seq", period="2d", as_of=f"2020-09-{day}")
        shares[f"changed, {run}"] = 100 * len(publish.read("changes")) / len(frame)
    assert page.numbers("Across runs") == pytest.approx(shares, rel=1e-3)

    frame["timestamp"] = 1_600_041_600 + frame.item // 20 * 400 * 86400
    page = publish(frame, method="luo", rebuild=True)
    by_day = (publish.read("ratings").rating != frame.rating).groupby(frame.timestamp).mean()
    drawn = [value["share"] for value in page.charts["Over time"]["data"]["values"]]
    assert drawn == pytest.approx((100 * by_day).tolist(), rel=1e-3)


def test_removals_on_a_continuous_negative_scale_without_times(publish):
    frame = generated().drop(columns="timestamp")
    frame["rating"] = 4 * (frame.rating - 3) + np.random.default_rng(1).uniform(-2, 2, len(frame))
    page = publish(frame, method="omahony:threshold=0.3", predictor="baseline", scale=(-10, 10))
    kept, _ = np.histogram(publish.read("ratings").rating, 10, (-10, 10))
    counts = page.numbers("Ratings by value")
    assert [count for name, count in counts.items() if "after" in name] == kept.tolist()
    assert "before, −10 to −8" in counts
    removed = page.numbers("Which values became which")
    assert sum(removed.values()) == len(frame) - kept.sum() > 0
    assert all(name.endswith("removed") for name in removed)
    assert "Over time" not in page.charts


@pytest.mark.parametrize(
    ("rows", "method"),
    [
        ("a,b,3,1600000000", "auto"),
        ("a,b,0,1600000000\nc,b,100,-90000000000", "none"),
        ("a,b,0.001,1\nc,b,0.002,2\nc,d,0.003,99999999999", "luo"),
    ],
)
def test_tiny_tables(publish, rows, method):
    page = publish(f"user,item,rating,timestamp\n{rows}\n", method=method, check=True)
    assert sum(page.numbers("Ratings by value").values()) == 2 * len(rows.splitlines())
    assert "too few ratings" in page.text
    assert "No rating was changed." in page.text
    assert not re.search(r"\b(nan|inf)\b", page.html)


def test_hostile_text_stays_text_and_small(publish):
    frame = generated()
    frame["user"] = SCRIPT + frame.user.astype(str) + "&" * 5000
    frame["item"] = "{{7*7}}\u202e\x01" + frame.item.astype(str)
    unreadable = f"u,i,{SCRIPT}{'<' * 100_000},1600000000\n" * 15
    page = publish(frame.to_csv(index=False) + unreadable, method="luo")
    assert not page.tags & {"script", "a", "img", "link"}
    assert "default-src 'none'" in page.html
    assert page.tables["User"][0][0].startswith(SCRIPT)
    assert page.tables["Item"][0][0].startswith(r"{{7*7}}\u202e\x01")
    assert page.tables["File"][0][2].startswith(f"u,i,{SCRIPT}")
    assert page.tables["Reason"][0][1] == "15"
    assert len(page.html.encode()) < 200_000


def test_luo_on_movielens(data, tmp_path):
    order.run(str(data / "ml-100k/u1.base"), tmp_path, JobSettings(method="luo", check=False))
    page = Parsed((tmp_path / "latest/report.html").read_text("utf-8"))
    assert "low (58)medium (84)high (783)none (18)" in page.text
    assert "low (388)medium (285)high (813)" in page.text
    assert "16,819 (21.0%)" in page.text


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
    assert {row[0]: row[1:7] for row in table} == {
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


def test_the_notebook_view_keeps_to_itself():
    frame = generated().assign(user=lambda f: SCRIPT + f.user.astype(str))
    result = nnm.clean(frame, method="luo", models=["baseline"])
    view = Parsed(result._repr_html_())
    largest = result.changes.loc[result.changes.eval("abs(corrected - original)").idxmax()]
    assert view.tables["user"][0][:2] == [largest["user"], str(largest["item"])]
    assert f"{result.metrics.rmse.iloc[-1]:.4f}" in view.tables["model"][-1]
    assert not view.tags & {"script", "html", "body"}
    style = re.search("<style>(.*)</style>", view.html, re.S)[1]
    selectors = ",".join(re.findall(r"^(.*?)\{", style, re.M)).split(",")
    assert all(selector.strip().startswith(".nnm-result") for selector in selectors)
    assert not re.search(r"[ {]color: #", style)
    assert "baseline: " in words(ElementTree.fromstring(gains_svg(result.metrics)))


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
