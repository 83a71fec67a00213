"""A study's results as LaTeX tables that need no package."""

import re
import unicodedata
from collections.abc import Iterator

import pandas as pd

from nnm_core.evaluation.grid import OVERSTATED
from nnm_core.evaluation.significance import mean_ranks
from nnm_core.evaluation.table import blocks, deciding, over_all_folds
from nnm_core.settings.metric import lower_is_better, title

# LaTeX defines \@nodocument as \relax once a document has begun.
_FRAME = r"""% Compile this file by itself, or \input it into a paper.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\nnmend{}
\else
  \documentclass{article}\addtolength{\textwidth}{4cm}\addtolength{\oddsidemargin}{-2cm}
  \begin{document}\def\nnmend{\end{document}}
\fi
TABLES
\nnmend
"""
# What fits on a page, in characters and lines, and the room that a figure and a gap take.
_PAGE_WIDTH, _MOST_ROWS, _FIGURE, _GAP = 120, 40, 7, 3
_MARKS = {"helped": r"\rlap{$^{+}$}", "hurt": r"\rlap{$^{-}$}", "unclear": ""}
_KEY = "The best is bold; $+$ and $-$ mark a gain or a loss against none at the 95\\% level."


def document(metrics: pd.DataFrame, tests: pd.DataFrame) -> str:
    """Methods against models. With several sources, methods against sources for each model."""
    pooled = over_all_folds(metrics)
    across, by = ("source", ["variant", "model"]) if "source" in pooled else ("model", ["variant"])
    tables: list[str] = []
    for where, rows in blocks(pooled.assign(value=deciding(pooled)), by):
        first = rows.iloc[0]
        about = ", ".join(
            [title(first["metric"]), *where.values(), f"protocol {first['protocol']}"]
        )
        tested = OVERSTATED if first["protocol"] == "paper" else "Test ratings were left untouched."
        friedman = _friedman(tests, where) if across == "source" else ""
        tables += _tables(_cells(rows, across), f"{escape(about)}. {tested} {_KEY}{friedman}")
    return _FRAME.replace("TABLES", "\n".join(tables))


def escape(text: str) -> str:
    """Any text as ASCII that LaTeX prints as it is. Letters lose their accents."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    plain = "".join(letters).encode("unicode_escape").decode().replace("\\\\", "\\")
    return re.sub(r"[#$%&_{}\\^~<>|\[\]*\"]", lambda found: _symbol(found[0]), plain)


def _symbol(character: str) -> str:
    # Only the typewriter font has all of ASCII.
    return "\\" + character if character in "#$%&_{}" else rf"\texttt{{\char{ord(character)}}}"


def _friedman(tests: pd.DataFrame, where: dict[str, str]) -> str:
    wanted = pd.Series(where | {"over": "sources", "test": "friedman"})
    found = tests["p"][(tests[wanted.index] == wanted).all(axis=1)]
    return "".join(f" Friedman's test over the sources gives $p$ = {p:.2g}." for p in found)


def _cells(rows: pd.DataFrame, across: str) -> pd.DataFrame:
    metric, order = rows["metric"].iloc[0], [rows[name].unique() for name in ("method", across)]
    best = rows.groupby(across)["value"].transform("min" if lower_is_better(metric) else "max")
    texts = rows["value"].map("${:.4f}$".format).where(rows["value"].notna(), "--")
    texts = texts.mask(rows["value"] == best, rows["value"].map(r"$\mathbf{{{:.4f}}}$".format))
    rows = rows.assign(text=texts + rows["verdict"].map(_MARKS))
    cells = rows.pivot(index="method", columns=across, values="text").loc[order[0], order[1]]
    if across == "source":
        ranks = mean_ranks(rows.pivot(index=across, columns="method", values="value"), metric)
        cells = cells.assign(**{"Mean rank": ranks.map("{:.2f}".format)})
    return cells


def _tables(cells: pd.DataFrame, caption: str) -> Iterator[str]:
    """As many tables as it takes to stay within the page."""
    widths = pd.Series([max(len(name), _FIGURE) + _GAP for name in cells.columns])
    room = max(_PAGE_WIDTH - max(map(len, cells.index)), _PAGE_WIDTH // 3)
    for top in range(0, len(cells), _MOST_ROWS):
        for _, columns in widths.groupby(widths.cumsum() // room):
            part = cells.iloc[top : top + _MOST_ROWS, columns.index]
            heading = " & ".join(["Method", *map(escape, part.columns)])
            body = (" & ".join([escape(name), *row]) + r" \\" for name, *row in part.itertuples())
            yield "\n".join(
                [
                    rf"\begin{{table}}[htbp]\centering\footnotesize\caption{{{caption}}}\smallskip",
                    r"\setlength{\tabcolsep}{4pt}",
                    rf"\begin{{tabular}}{{l{'r' * part.shape[1]}}}\hline",
                    heading + r" \\ \hline",
                    *body,
                    r"\hline\end{tabular}\end{table}",
                ]
            )
