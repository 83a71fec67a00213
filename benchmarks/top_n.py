"""Top-10 lists and their NDCG for every user, from a fitted model: `python -m benchmarks.top_n`.

Arguments: a file of NNM_TEST_DATA (ml-1m by default). LensKit runs under NNM_LENSKIT_PYTHON.
"""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from implicit.evaluation import ranking_metrics_at_k
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks import measure
from nnm_core import predictors, sources
from nnm_core.evaluation import top_n
from nnm_core.settings.source import SourceSettings

SPECS = {"als": "als:threshold=1,alpha=5", "ease": "ease:threshold=1"}
RELEVANT_FROM = 4


def best_of(repeats, work):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        ndcg = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), ndcg


def ours(model, train, test):
    def work():
        counted, ndcg = top_n.by_user(model, train, test)["top-ndcg"]
        return ndcg.sum() / counted.sum()

    timing = best_of(5, work)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return timing, peak


def by_implicit(model, train, test):
    """The very same fitted object, with BLAS on one thread and on all."""
    dense, user_codes, item_codes = train.renumber()
    users, items = user_codes[test.users], item_codes[test.items]
    seen, shape = (users >= 0) & (items >= 0), (dense.n_users, dense.n_items)
    rated = csr_matrix((np.ones(len(dense), np.float32), (dense.users, dense.items)), shape)
    relevant = csr_matrix((np.ones(seen.sum(), np.float32), (users[seen], items[seen])), shape)

    def work():
        return ranking_metrics_at_k(model.algorithm, rated, relevant, 10, False, 0)["ndcg"]

    with threadpool_limits(1, "blas"):
        alone = best_of(5, work)
    return min(alone, best_of(5, work))


def by_lenskit(name, train, test):
    with TemporaryDirectory() as folder:
        paths = Path(folder, "train.parquet"), Path(folder, "test.parquet")
        for ratings, path in zip((train, test), paths, strict=True):
            ratings.to_frame().to_parquet(path)
        python = os.environ.get("NNM_LENSKIT_PYTHON", sys.executable)
        script = Path(__file__).with_name("top_n_lenskit.py")
        return json.loads(subprocess.check_output([python, "-P", script, name, *paths]))


def main(source="ml-1m/ratings.dat.gz"):
    ratings = sources.load(measure.real(source), SourceSettings()).arrays()
    tested = np.random.default_rng(0).random(len(ratings)) < 0.2
    train, test = ratings.take(~tested), ratings.take(tested & (ratings.values >= RELEVANT_FROM))
    print(f"users × items in float32: {4 * ratings.n_users * ratings.n_items / 1e6:.0f} MB")
    for name, spec in SPECS.items():
        model = predictors.build(spec).fit(train)
        timing, peak = ours(model, train, test)
        peers = {"implicit": by_implicit(model, train, test)} if name == "als" else {}
        peers["LensKit"] = by_lenskit(name, train, test)
        for who, (seconds, ndcg) in {"nnm": timing, **peers}.items():
            print(f"{name}, {who}: {seconds:.3f} s, NDCG@10 {ndcg:.4f}")
        lead = min(seconds for seconds, _ in peers.values()) / timing[0]
        print(f"{name}: {lead:.1f} times as fast as the faster peer, in {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
