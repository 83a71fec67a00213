"""Does any cleaning help EASE or ALS rank later ratings? `python -m benchmarks.top_n_cleaning`.

`attempts [NAME...]` compares cleanings made for top-N with the best encoding of the raw ratings.
`shipped [NAME...]` evaluates auto and bayes.
"""

import sys
from itertools import pairwise, product

import numpy as np
import pandas as pd

import nnm_core as nnm
from benchmarks import measure
from nnm_core import predictors, sources
from nnm_core.evaluation import top_n
from nnm_core.settings.source import SourceSettings

DATA = {
    "ml-100k": "ml-100k/u.data",
    "ml-latest-small": "ml-latest-small/ratings.csv",
    "movietweetings": "movietweetings/ratings.dat",
    "amazon-music": "amazon-music/ratings.csv.gz",
}
LEAST_RATINGS_OF_ITEM = 10
#: From each rating's height on the scale, 0 to 1, to the weight of its interaction.
ENCODINGS = {
    "ones": np.ones_like,
    "rating": lambda height: 0.2 + 0.8 * height,
    "squared": lambda height: height**2,
    "good": lambda height: 1.0 * (height >= 0.625),
    "very good": lambda height: 1.0 * (height > 0.75),
}


def load(name):
    frame = pd.read_parquet(measure.real(DATA[name]))
    ratings = sources.load(frame, SourceSettings()).arrays()
    return ratings.take(np.bincount(ratings.items)[ratings.items] >= LEAST_RATINGS_OF_ITEM)


def rolling(ratings):
    """Before the 70th, 80th and 90th percentile of time, and returning users in the next tenth."""
    cuts = [*np.quantile(ratings.times, [0.7, 0.8, 0.9]), np.inf]
    for start, stop in pairwise(cuts):
        train = ratings.take(ratings.times < start)
        later = (ratings.times >= start) & (ratings.times < stop)
        yield train, ratings.take(later & np.isin(ratings.users, train.users))


def cleanings(train):
    """Each cleaning's values, and the share of its weight that each interaction keeps."""
    values, frame = train.values, train.to_frame()
    expected = predictors.build("bayes:sweeps=40").fit(train).predict(train.pairs)
    surprise = np.abs(values - expected)
    # EASE's score of a rated item leaves that item out, so it says how well the item fits the rest.
    fit = predictors.build(f"ease:threshold={train.scale.minimum}").fit(train).score(train.pairs)
    that_day = frame.groupby(["user", frame["timestamp"] // 86400])["rating"].transform("size")
    return {
        "raw": (values, 1),
        "blend": ((values + expected) / 2, 1),
        "surprising": (values, surprise <= np.quantile(surprise, 0.9)),
        "stray": (values, pd.Series(fit).groupby(train.users).rank(pct=True).to_numpy() > 0.1),
        "bulk": (values, np.minimum(1, 10 / that_day.to_numpy()) ** 0.25),
    }


def measured(ratings):
    """For each model, use of time, cleaning and encoding: NDCG summed over folds, by user."""
    totals = {}
    for train, test in rolling(ratings):
        age = {False: 1, True: 0.3 + 0.7 * pd.Series(train.times).rank(pct=True).to_numpy() ** 2}
        for (cleaning, (values, kept)), encoding, recent in product(
            cleanings(train).items(), ENCODINGS, age
        ):
            height = (values - train.scale.minimum) / train.scale.span
            table = train.with_values(ENCODINGS[encoding](height) * kept * age[recent])
            for model in "ease", "als":
                ndcg = top_n.by_user(predictors.build(model).fit(table), train, test)["top-ndcg"]
                key = model, recent, cleaning, encoding
                totals[key] = totals.get(key, 0) + ndcg
    return totals


def attempts(name):
    """Each side gets the encoding that did best for it, so both are equally flattered."""
    totals = measured(load(name))
    best = {}
    for (*key, encoding), (counts, sums) in totals.items():
        if tuple(key) not in best or sums.sum() > best[tuple(key)][1].sum():
            best[tuple(key)] = encoding, sums[counts > 0]
    for model, recent in product(("ease", "als"), (False, True)):
        encoding, raw = best[model, recent, "raw"]
        cells = [name, model, f"{encoding}, by age" if recent else encoding]
        cells.append(f"{raw.sum() / counts.sum():.4f}")
        for cleaning in "blend", "surprising", "stray", "bulk":
            gains = 100 * (best[model, recent, cleaning][1] - raw) / raw.mean()
            cells.append(f"{gains.mean():+.1f} ± {1.96 * gains.std() / len(gains) ** 0.5:.1f}")
        print("|", " | ".join(cells), "|", flush=True)


def shipped(name):
    table = nnm.evaluate(
        load(name).to_frame(),
        methods=["auto", "bayes"],
        models=["ease", "als"],
        metric="top-ndcg",
        protocol="rolling",
    )
    for model, rows in table.groupby("model", sort=False):
        raw, auto, bayes = rows.to_dict("records")
        cells = [name, model, f"{raw['top-ndcg']:.4f}", f"{auto['changed']:,}"]
        for row in auto, bayes:
            cells.append("{gain:+.1f} ({gain_low:+.1f} to {gain_high:+.1f})".format(**row))
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    cases = {"attempts": attempts, "shipped": shipped}
    for case, name in product(sys.argv[1:2] or cases, sys.argv[2:] or DATA):
        cases[case](name)
