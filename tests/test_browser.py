"""The pages in a real browser: on a phone in dark mode, on a desk, and printed on A4."""

import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

import nnm_core as nnm
from nnm_core.report.charts import Frame, bars
from nnm_core.report.page import Page, Section
from nnm_core.report.tables import TextTable
from nnm_core.settings.evaluate import EvaluateSettings, ReproduceSettings
from nnm_core.studies import evaluate, reproduce
from tests.pages import SCRIPT, generated

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SCREENS = {"phone": (390, "dark"), "desk": (1200, "light")}
A4_CONTENT = 703
SMALLEST_TEXT, LEAST_CONTRAST = 11, 4.5

# Every piece of visible text that is too small, too faint, or not wholly within its card.
FAULTS = """([smallest, leastContrast]) => {
  const luminance = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((c) => (c / 255) ** 2.2);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const faults = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const paper = getComputedStyle(document.querySelector(".card")).backgroundColor;
  while (walker.nextNode()) {
    const text = walker.currentNode.data.trim(), element = walker.currentNode.parentElement;
    if (!text || !element.checkVisibility({ opacityProperty: true })) continue;
    const style = getComputedStyle(element), svg = element.closest("svg");
    const scale = svg ? svg.getBoundingClientRect().width / svg.viewBox.baseVal.width : 1;
    if (parseFloat(style.fontSize) * scale < smallest) faults.push(`tiny: ${text}`);
    const ink = svg && style.fill.startsWith("rgb") ? style.fill : style.color;
    const ratio = luminance(ink) / luminance(paper);
    if (Math.max(ratio, 1 / ratio) < leastContrast) faults.push(`faint: ${text}`);
    const range = document.createRange();
    range.selectNode(walker.currentNode);
    const box = range.getBoundingClientRect();
    const card = (svg ?? element.closest(".card") ?? document.body).getBoundingClientRect();
    if (box.left < card.left - 2 || box.right > Math.min(card.right, innerWidth) + 2)
      faults.push(`clipped: ${text}`);
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = (os.environ.get("NNM_TEST_BROWSER"), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not path:
        pytest.skip("needs Chromium on PATH, or its path in NNM_TEST_BROWSER")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def visit(browser):
    problems, tabs = [], []

    def visit(folder, screen="desk"):
        (width, scheme), address = SCREENS[screen], (folder / "report.html").as_uri()
        tab = browser.new_page(viewport={"width": width, "height": 844}, color_scheme=scheme)
        tabs.append(tab)
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("pageerror", problems.append)
        tab.on("request", lambda sent: sent.url == address or problems.append(sent.url))
        tab.goto(address)
        tab.locator(".chart:not(:has(svg g))").first.wait_for(state="detached")
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert not problems


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("pages"), generated()
    frame["item"] = frame.item.replace({0: SCRIPT + "x" * 80}).astype(str)
    source = str(folder / "in.csv")
    frame.to_csv(source, index=False)
    for as_of in ("2020-09-19", "2020-09-22"):
        timed = {"mode": "seq-p", "period": "1d", "last": 2, "warmup": 3, "as_of": as_of}
        run = nnm.run(source, out=folder / "run", method="luo", models=["baseline"], **timed)
    compared = {"methods": ["luo", "bag"], "models": ["baseline"], "folds": 2}
    settings = EvaluateSettings(**compared, plant=0.1, control=True)
    evaluate.run(source, folder / "evaluation", settings)
    reproduce.run("luo2023", source, folder / "paper", ReproduceSettings(models=["pcc"]))
    return {"run": run.path, "evaluation": folder / "evaluation", "paper": folder / "paper"}


def faults(tab):
    return tab.evaluate(FAULTS, [SMALLEST_TEXT, LEAST_CONTRAST])


@pytest.mark.parametrize("name", ["run", "evaluation", "paper"])
def test_a_page_reads_on_a_phone_in_the_dark(visit, pages, name):
    tab = visit(pages[name], "phone")
    assert faults(tab) == []
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    background = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 60


@pytest.mark.parametrize("name", ["run", "evaluation", "paper"])
def test_a_page_reads_on_a_desk_and_prints_whole(visit, pages, name, tmp_path):
    tab = visit(pages[name])
    assert faults(tab) == []
    cells = tab.locator("section:not(.screen-only) td.number").all_text_contents()
    tab.pdf(path=tmp_path / "page.pdf", format="A4")
    tab.set_viewport_size({"width": A4_CONTENT, "height": 1000})
    tab.emulate_media(media="print")
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert faults(tab) == []
    if not shutil.which("pdftotext"):
        pytest.skip("reading the PDF needs poppler's pdftotext")
    printed = subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True)
    assert set(cells) - {""} <= set(printed.split())


def test_the_checks_notice_tiny_faint_and_clipped_text(visit, tmp_path):
    blocks = [bars(Frame("A chart"), "ab", {"s": [1, 2]}), TextTable(["Name"], [["cell"]])]
    Page("Title", "Lead", [Section("", blocks)]).write(tmp_path)
    tab = visit(tmp_path, "phone")
    tab.add_style_tag(content="svg { width: 50% } table { width: 900px } td { color: #222 }")
    tab.add_style_tag(content="td { text-align: right }")
    assert {"tiny: a", "faint: cell", "clipped: cell"} <= set(faults(tab))


def test_hovering_shows_a_value_and_any_id_can_be_looked_up(visit, pages):
    tab, changes = visit(pages["run"]), pd.read_parquet(pages["run"] / "changes.parquet")
    tab.locator("[aria-label^='before, 5']").hover()
    fives = (generated().rating == 5).sum()
    assert tab.locator("#vg-tooltip-element").inner_text() == f"before, 5: {fives}"

    def look_up(user="", item=""):
        tab.get_by_label("User", exact=True).fill(str(user))
        tab.get_by_label("Item", exact=True).fill(item)
        rows = tab.locator("#found tbody tr").all_inner_texts()
        return tab.locator("#found p").inner_text(), [row.split("\t") for row in rows]

    user = changes.user.mode()[0]
    own = changes[changes.user == user]
    status, rows = look_up(f" {user}")
    up, rated = (own.corrected > own.original).sum(), (generated().user == user).sum()
    assert f"{len(own)} of {rated} ratings changed ({up} up, {len(own) - up} down)" in status
    assert {(*row[:3], row[4]): float(row[3]) for row in rows} == pytest.approx(
        {(str(user), r.item, f"{r.original:g}", r.reason): r.corrected for r in own.itertuples()},
        abs=1e-3,
    )
    hostile = SCRIPT + "x" * 80
    assert len(look_up(item=hostile)[1]) == (changes.item == hostile).sum() > 0
    assert len(look_up(user, own.item.iloc[0])[1]) == 1
    assert look_up("nobody") == ("There is no user “nobody”.", [])
    look_up(user)
    tab.set_viewport_size({"width": 390, "height": 844})
    assert not [fault for fault in faults(tab) if fault.startswith("clipped: A ")]
