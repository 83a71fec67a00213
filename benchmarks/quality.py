"""Print the rows of docs/bayes.md: `python -m benchmarks.quality [ROWS...]`.

NNM_TEST_DATA names the folder of real ratings. The `speed` rows need the `bench` extra.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import nnm_core as nnm
from nnm_core import runtime

# Each is a file, and whether it has times.
DATA = {
    "ml-100k": ("ml-100k/u.data", True),
    "ml-1m": ("ml-1m/ratings.dat.gz", False),
    "ml-latest-small": ("ml-latest-small/ratings.csv", True),
    "movietweetings": ("movietweetings/ratings.dat", True),
    "amazon-music": ("amazon-music/ratings.csv.gz", True),
    "epinions": ("epinions/ratings_data.txt.gz", False),
}
OTHER_MODELS = ["nmf", "knn-basic", "svd:n_epochs=40,lr_all=0.01,reg_all=0.1", "baseline", "bayes"]


def path(name):
    return Path(os.environ["NNM_TEST_DATA"], name)


def rmse(estimates, truth):
    return np.sqrt(np.mean(np.square(estimates - truth)))


def in_words(gains):
    each = " / ".join(f"{gain:.2f}" for gain in gains)
    return f"**{gains.mean():.2f}%** ({each})" if len(gains) > 1 else f"**{each}%**"


def gains(name, label="", **settings):
    file, has_times = DATA[name]

    def evaluated(protocol):
        table = nnm.evaluate(path(file), methods=["auto"], protocol=protocol, **settings)
        return table[table["method"] == "auto"]

    results = [in_words(evaluated("kfold")["gain"]), "", ""]
    if has_times:
        later = evaluated("rolling")
        results[1:] = in_words(later["returning_gain"]), in_words(later["gain"])
    yield name + label, *results


def not_aimed_at():
    for name in "ml-100k", "ml-latest-small", "ml-1m":
        ratings = nnm.read(path(DATA[name][0]))
        test = ratings.sample(frac=0.2, random_state=0)
        train = ratings.drop(test.index)
        raw, cleaned = (
            nnm.evaluate(table, test=test, methods=["none"], models=OTHER_MODELS)["rmse"]
            for table in (train, nnm.clean(train, check=False).ratings)
        )
        each = " / ".join(f"{gain:+.2f}" for gain in 100 * (1 - cleaned / raw))
        yield f"Gain of the other models on {name}", f"{each}%"


def detection():
    table = nnm.evaluate(
        path("ml-100k/u.data"), methods=["bayes"], models=["baseline"], plant=0.1, noise="random"
    )
    found = table.set_index("method").loc["bayes", "average_precision"]
    yield "Average precision of the scores, ml-100k with 10% set at random", f"**{found:.3f}**"


def rerating():
    frame = pd.read_parquet(path("rerating/ratings.parquet"))
    second = frame.pop("rerating").dropna().astype(float)
    results = {name: nnm.clean(frame, method=name, check=False) for name in ("bayes", "auto")}
    tables = {name: result.ratings for name, result in results.items()}
    errors = [
        f"{name} **{rmse(table['rating'][second.index], second):.4f}**"
        for name, table in {"raw": frame, **tables}.items()
    ]
    yield "RMSE against people's second ratings", ", ".join(errors)
    moved = (second - frame["rating"][second.index]).abs() >= 2
    doubtful = results["bayes"].scores[second.index].nlargest(len(second) // 100).index
    shares = f"{moved[doubtful].mean():.0%} of the top 1% by score, {moved.mean():.0%} of all"
    yield "Second ratings that moved by two points or more", shares


def complaints():
    """Good films get one-star ratings in the last month, from users who had not rated them."""
    frame, rng = nnm.read(path("ml-100k/u.data")), np.random.default_rng(0)
    films = (
        frame.groupby("item")["rating"].agg(["mean", "size"]).query("size >= 100 and mean > 3.8")
    )
    planted = []
    for item, count in zip(films.sample(15, random_state=0).index, [8, 15, 30] * 5, strict=True):
        others = np.setdiff1d(frame["user"], frame["user"][frame["item"] == item])
        times = frame["timestamp"].max() - rng.integers(0, 30 * 86400, count)
        users = rng.choice(others, count, replace=False)
        planted.append(pd.DataFrame({"user": users, "item": item, "rating": 1, "timestamp": times}))
    after = nnm.clean(pd.concat([frame, *planted], ignore_index=True), check=False).ratings
    stayed = after["rating"][len(frame) :] == 1
    yield "Planted complaints that stay, on ml-100k", f"**{stayed.sum()}** of {len(stayed)}"


def u1():
    return (nnm.read(path(f"ml-100k/u1.{part}")) for part in ("base", "test"))


def accuracy():
    train, test = u1()
    timed, untimed = (
        rmse(nnm.predictor("bayes").fit(table).predict(test), test["rating"])
        for table in (train, train.drop(columns="timestamp"))
    )
    yield "The predictor's RMSE on ml-100k's u1", f"**{timed:.4f}** ({untimed:.4f} without times)"


def my_fm(train, test):
    """myFM with each user's items and each item's users as features, in relation blocks."""
    import myfm

    both = pd.concat([train, test])
    users, items = (pd.factorize(both[column])[0] for column in ("user", "item"))
    parts = slice(len(train)), slice(len(train), None)
    shape = users.max() + 1, items.max() + 1
    rated = sparse.csr_matrix((np.ones(len(train)), (users[parts[0]], items[parts[0]])), shape)

    def features(links):
        shares = sparse.diags(np.maximum(links.getnnz(axis=1), 1) ** -0.5)
        return sparse.hstack([sparse.identity(links.shape[0]), shares @ links], format="csr")

    sides = (users, features(rated)), (items, features(rated.T.tocsr()))
    known, asked = (
        [myfm.RelationBlock(codes[part], table) for codes, table in sides] for part in parts
    )
    model = myfm.MyFMRegressor(rank=16).fit(
        None,
        train["rating"].to_numpy(float),
        X_rel=known,
        n_iter=200,
        group_shapes=[*shape, *shape[::-1]],
    )
    return model.predict(None, asked).clip(1, 5)


def speed():
    train, test = u1()

    def best_of_three(predict):
        seconds = []
        for _ in range(3):
            started = time.perf_counter()
            with runtime.using(threads=1):  # myFM has only one
                estimates = predict()
            seconds.append(time.perf_counter() - started)
        return min(seconds), rmse(estimates, test["rating"])

    theirs, error = best_of_three(lambda: my_fm(train, test))
    yield "myFM on u1, rank 16, 200 sweeps", f"{theirs:.2f} s, RMSE {error:.4f}"
    for name in "bayes", "bayes:factors=16,sweeps=200":
        ours, error = best_of_three(lambda name=name: nnm.predictor(name).fit(train).predict(test))
        yield f"`{name}` on u1", f"{ours:.2f} s, RMSE {error:.4f}: **{theirs / ours:.1f}×** as fast"


def main():
    rows = {name: gains(name) for name in DATA}
    rows["amazon-knn"] = gains("amazon-music", ", `--model knn-means`", models=["knn-means"])
    measures = not_aimed_at, detection, rerating, complaints, accuracy, speed
    rows |= {measure.__name__: measure() for measure in measures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)}; all by default")
    chosen = parser.parse_args().rows or rows
    if unknown := set(chosen) - set(rows):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")
    if "NNM_TEST_DATA" not in os.environ:
        parser.error("set NNM_TEST_DATA to the folder of real ratings")
    for name in chosen:
        for cells in rows[name]:
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
