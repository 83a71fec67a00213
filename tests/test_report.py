import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core.pipeline import order
from nnm_core.report import run_page, tallies
from nnm_core.report.picture import gains_svg
from nnm_core.settings.commands import JobSettings
from tests.pages import SCRIPT, Parsed, generated, words
from tests.samples import demo


@pytest.fixture
def publish(tmp_path):
    def publish(source, **settings):
        path = tmp_path / "in.csv"
        path.write_text(source if isinstance(source, str) else source.to_csv(index=False))
        order.run(str(path), tmp_path / "out", JobSettings(**{"check": False} | settings))
        return Parsed((tmp_path / "out/latest/report.html").read_text("utf-8"))

    publish.read = lambda name: pd.read_parquet(tmp_path / f"out/latest/{name}.parquet")
    return publish


def assert_averages(page, source, published, decimals):
    moved = published.groupby("item").rating.mean() - source.groupby("item").rating.mean()
    rows = next(table for table in page.every_table if table[0][-1] == "Moved by")[1:]
    assert [float(row[-1].replace("−", "-")) for row in rows] == [
        round(moved[int(row[0])], decimals) for row in rows
    ]
    assert rows[0][0] == str(moved.abs().idxmax())
    assert f"moved by {moved.abs().mean():.{decimals}f} on average" in page.text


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

    up = (after > frame.rating).sum()
    assert page.figures["Up / down"] == f"{up} / {(after < frame.rating).sum()}"
    assert page.figures["Average rating"] == f"{frame.rating.mean():.3f} → {after.mean():.3f}"
    assert_averages(page, frame, publish.read("ratings"), 2)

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
    assert [
        (*row[:2], row[-1]) for row in next(t for t in page.every_table if "Score" in t[0])[1:]
    ] == [(str(row.user), str(row.item), row.reason) for row in top.itertuples()]
    gain = publish.read("metrics").query("method == 'yera'").iloc[0]
    marks = page.marks("Gain for each model, with its 95% interval").values()
    drawn = [(mark["x"], mark.get("low"), mark.get("high")) for mark in marks]
    assert drawn[0] == (gain.gain, gain.gain_low, gain.gain_high)
    assert f"RMSE is {gain.gain:+.2f}% for baseline" in page.lead.replace("−", "-")
    verdicts = {"helped": "Cleaning helped", "hurt": "Cleaning hurt", "unclear": "It is unclear"}
    assert page.text.index(verdicts[gain.verdict]) < page.text.index("Gain for each")


def test_shares_over_time_and_across_runs(publish):
    frame, shares = generated(), {}
    for run, day in enumerate((17, 20, 25), 1):
        page = publish(frame, method="luo", mode="seq", period="2d", as_of=f"2020-09-{day}")
        shares[f"share changed, {run}"] = 100 * len(publish.read("changes")) / len(frame)
    assert page.numbers("Share changed in each run") == pytest.approx(shares, rel=1e-3)

    frame["timestamp"] = 1_600_041_600 + frame.item // 20 * 400 * 86400
    page = publish(frame, method="luo", rebuild=True)
    by_day = (publish.read("ratings").rating != frame.rating).groupby(frame.timestamp).mean()
    drawn = [mark["share"] for mark in page.marks("Share changed over time").values()]
    assert drawn == pytest.approx((100 * by_day).tolist(), rel=1e-3)


def test_a_run_that_hurt_says_how_to_go_back(publish, tmp_path):
    harmful = {"method": "omahony:threshold=0.1", "check": True, "models": ["svd"]}
    first = publish(generated(), **harmful, predictor="normal").lead
    assert "Cleaning hurt" in first
    assert "was published all the same. There is no earlier run" in first
    assert "--method none" in first
    assert "forced" not in first
    second = publish(generated(), **harmful, predictor="normal", max_changed=0.01, force=True).lead
    assert f"nnm rollback {tmp_path / 'out'} 1." in second
    assert "This run was forced" in second


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"method": "none"}, "The method is none"),
        (
            {"method": "yera:delta=9", "check": True, "models": ["baseline"]},
            "yera:delta=9 found no",
        ),
        ({"method": "luo", "mode": "seq", "as_of": "2020-09-15"}, "No sequence has closed yet"),
    ],
)
def test_a_run_that_changed_nothing_leads_with_that(publish, settings, why):
    assert publish(generated(), **settings).lead.startswith(f"No rating was changed. {why}")


def test_a_time_aware_run_charts_its_sequences(publish):
    frame = generated()
    frame["sequence"] = (frame.timestamp - 1_600_041_600) // 86400
    frame = frame[frame.sequence != 5].reset_index(drop=True)
    timed = {"mode": "seq-p", "period": "1d", "last": 2, "warmup": 3, "as_of": "2020-09-22"}
    page = publish(frame, method="luo", **timed)
    assert "time-aware run (seq-p)" in page.text
    shares = 100 * (publish.read("ratings").rating != frame.rating).groupby(frame.sequence).mean()
    marks = page.marks("Share changed in each sequence")
    drawn = {
        int(re.match(r"Sequence (\d+),", tip)[1]): mark.get("share") for tip, mark in marks.items()
    }
    examined = {sequence: pytest.approx(shares[sequence]) for sequence in (2, 3, 4, 6, 7)}
    assert drawn == examined | dict.fromkeys([0, 1, 8, 9])


@pytest.mark.parametrize("stray", [0, 86400, 4_000_000_000])
@pytest.mark.parametrize("mode", ["batch", "seq"])
def test_a_stray_time_does_not_flatten_the_chart(publish, stray, mode):
    frame = generated()
    frame.loc[7, "timestamp"] = stray
    page = publish(frame, method="luo", mode=mode)
    marks = page.marks(next(title for title in page.charts if title.startswith("Share"))).values()
    assert max(m["end"] for m in marks) - min(m["start"] for m in marks) <= 21 * 86400_000
    assert "far from all others: 1 rating." in page.text


def test_health_and_an_alarm_that_was_overruled(publish):
    frame = demo(20_000).sort_values("timestamp")
    assert publish(frame[:17_000], method="none").figures["Health"] == "No alarm"
    frame.iloc[17_000:, 2] = 6 - frame.iloc[17_000:, 2]
    page = publish(frame, method="none", force=True)
    assert page.figures["Health"] == "Alarm"
    assert "reversed" in page.lead
    assert len(page.tips("Noise in each run")) == 2


def test_the_default_method_shows_its_checks_and_changes_of_course(publish):
    frame = demo(6000)
    item = frame.groupby("item").rating.sum().idxmax()
    complaints = frame[frame.item == item].nlargest(15, "timestamp")
    frame.loc[complaints.index, "rating"] = 1
    page = publish(frame, method="bayes", check=True, models=["baseline"])
    stretch = next(table for table in page.every_table if "Course" in table[0])[1]
    assert stretch[:2] == [str(item), "fell"]
    metrics = publish.read("metrics").set_index(["method", "model"])
    held_out, later, _ = (table for table in page.every_table if table[0][0] == "Model")
    assert held_out[-1][:2] == ["bayes (nnm's own)", f"{metrics.rmse['none', 'bayes']:.4f}"]
    assert later[1][2] == f"{metrics.later_rmse['bayes', 'baseline']:.4f}"


def test_past_its_limit_the_page_points_to_explain(publish, monkeypatch):
    monkeypatch.setattr(run_page, "MOST_CHANGES", 10)
    page = publish(generated(), method="luo")
    assert "input" not in page.tags
    assert f"up to 10 changes, and this run has {len(publish.read('changes'))}" in page.text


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
    worst = publish.read("changes").nlargest(1, "score").iloc[0]
    listed = next(table for table in page.every_table if "Score" in table[0])[1]
    assert [*listed[:2], listed[4]] == [str(worst["user"]), str(worst["item"]), "removed"]
    assert "Share changed over time" not in page.charts
    assert page.figures["Average rating"].replace("−", "-") == (
        f"{frame.rating.mean():.2f} → {publish.read('ratings').rating.mean():.2f}"
    )
    assert_averages(page, frame, publish.read("ratings"), 1)


@pytest.mark.parametrize(
    ("rows", "method"),
    [
        ("a,b,3,1600000000", "auto"),
        ("a,b,0,1600000000\nc,b,100,-2000000000", "none"),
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
    assert not page.tags & {"script", "img"}
    assert "default-src 'none'" in page.html
    assert page.tables["User"][0][0].startswith(SCRIPT)
    assert SCRIPT not in page.source
    assert len(page.source) < 1_500_000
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


def test_the_notebook_view_keeps_to_itself():
    frame = generated().assign(user=lambda f: SCRIPT + f.user.astype(str))
    result = nnm.clean(frame, method="luo", models=["baseline"])
    view = Parsed(result._repr_html_())
    largest = result.changes.loc[result.changes.eval("abs(corrected - original)").idxmax()]
    assert view.tables["User"][0][:2] == [largest["user"], str(largest["item"])]
    assert f"{result.metrics.set_index('method').rmse['luo']:.4f}" in view.every_table[0][1]
    assert not view.tags & {"script", "html", "body"}
    style = re.search("<style>(.*)</style>", view.html, re.S)[1]
    selectors = ",".join(re.findall(r"^(.*?)\{", style, re.M)).split(",")
    assert all(selector.strip().startswith(".nnm-result") for selector in selectors)
    assert not re.search(r"[ {]color: #", style)
    assert "baseline" in words(ElementTree.fromstring(gains_svg(result.metrics)))
