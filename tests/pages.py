"""Reading a report.html back, and ratings to make one from."""

import json
import re
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pandas as pd

SCRIPT = "<script>alert(1)</script>"


class Parsed(HTMLParser):
    """A page's tags, text, tables (by first header) and charts (by title)."""

    def __init__(self, html):
        super().__init__()
        self.source = html
        figures = re.findall(
            r'<figure.*?<b>(.*?)</b>(.*?)json">(.*?)</script>(.*?)</fig', html, re.S
        )
        self.charts = {title: json.loads(spec) for title, _, spec, _ in figures}
        self.captions = {title: before + after for title, before, _, after in figures}
        html = re.sub(r'<script type="(module|application/json)".*?</script>', "", html, flags=re.S)
        self.html, self.tags, self.text, self.every_table, self._cell = html, set(), "", [], False
        self.feed(html)
        plain = (
            re.sub("<.*?>", "", part)
            for part in re.findall(r'class="lead.*?>(.*?)</div', html, re.S)
        )
        self.lead = unescape(" ".join("".join(plain).split()))
        self.figures = dict(re.findall("<dt>(.*?)</dt><dd>(.*?) <small>", html))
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

    def marks(self, title):
        layers = self.charts[title].get("layer", [self.charts[title]])
        values = (value for layer in layers for value in layer["data"]["values"])
        return {value["tip"]: value for value in values if "tip" in value}

    def tips(self, title):
        return list(self.marks(title))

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
