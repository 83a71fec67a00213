"""The table in docs/studies.md, from a study: python -m benchmarks.study_table OUT"""

import sys
from pathlib import Path

import pandas as pd

from nnm_core.evaluation.significance import mean_ranks
from nnm_core.evaluation.table import over_all_folds


def main(out):
    rows = over_all_folds(pd.read_parquet(out / "metrics.parquet"))
    gains = rows["gain"].map("{:+z.1f}".format).str.replace("-", "−")
    texts = gains.mask(rows["verdict"] == "unclear", "(" + gains + ")")
    texts = texts.mask(rows["method"] == "none", rows["rmse"].map("{:.3f}".format))
    cells = texts.groupby([rows["method"], rows["source"]], sort=False).agg(" / ".join)
    table = cells.unstack().loc[rows["method"].unique(), rows["source"].unique()]
    ranks = [
        mean_ranks(own.pivot(index="source", columns="method", values="rmse"), "rmse")
        for _, own in rows.groupby("model", sort=False)
    ]
    table["Mean rank"] = [" / ".join(f"{of[method]:.1f}" for of in ranks) for method in table.index]
    print("| Method |", " | ".join(table.columns), "|")
    print("|---" * (table.shape[1] + 1) + "|")
    for method, *row in table.itertuples():
        print(f"| `{method}` |", " | ".join(row), "|")

    tests = pd.read_csv(out / "tests.csv")
    print(tests[(tests["test"] == "friedman") | (tests["against"] == "none")].to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
