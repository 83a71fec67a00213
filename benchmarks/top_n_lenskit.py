"""LensKit's side of `benchmarks.top_n`. It imports nothing of nnm, to run in another venv."""

import json
import sys
import time

import pandas as pd
from lenskit import batch, topn_pipeline
from lenskit.als import ImplicitMFScorer
from lenskit.data import ItemListCollection, from_interactions_df
from lenskit.knn import EASEScorer
from lenskit.metrics import NDCG, Recall, RunAnalysis


def main(model, train_path, test_path):
    names = {"user": "user_id", "item": "item_id"}
    train, test = (pd.read_parquet(path).rename(columns=names) for path in (train_path, test_path))
    if model == "ease":
        scorer = EASEScorer(regularization=400)
    else:
        scorer = ImplicitMFScorer(embedding_size=32, regularization=30, weight=4, epochs=15)
    pipeline = topn_pipeline(scorer, n=10)
    pipeline.train(from_interactions_df(train[["user_id", "item_id"]]))
    relevant = ItemListCollection.from_df(test[["user_id", "item_id"]], "user_id")
    users, seconds = test["user_id"].unique().tolist(), []
    # Its worker processes can cost more than they save, so take the quicker way.
    for processes in 1, None:
        started = time.perf_counter()
        lists = batch.recommend(pipeline, users, 10, n_jobs=processes)
        measured = RunAnalysis(NDCG(n=10), Recall(n=10)).measure(lists, relevant)
        seconds.append(time.perf_counter() - started)
    print(json.dumps([min(seconds), float(measured.list_metrics().iloc[:, 0].mean())]))


if __name__ == "__main__":
    main(*sys.argv[1:])
