"""Small tables for the tests."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import nnm_core as nnm
from nnm_core.sources.demo import generate

# Each is: lowest, highest, step, k, v, delta.
SCALES = {
    "stars": (1, 5, 1, 2, 4, 1),
    "half stars": (0.5, 5, 0.5, 2, 3.5, 1),
    "zero to ten": (0, 10, 1, 3, 7, 2),
    "negative": (-3, 3, 1, -1, 1, 1),
    "continuous": (-10, 11, None, -3, 4, 5.25),
}
seeds = st.integers(0, 10_000)
scale_names = st.sampled_from(list(SCALES))


def demo(size=3000, seed=0, **options):
    return generate(size, seed=seed, **options).drop(columns="truth")


def on_scale(name, seed, size=400):
    """Ratings with strong user and item biases, so that all three classes occur."""
    low, high, step, *_ = SCALES[name]
    rng, frame = np.random.default_rng(seed), demo(size, seed, users=30, items=40, weeks=6)
    bias = rng.normal(0, 0.2, 31)[frame["user"]] + rng.normal(0, 0.2, 41)[frame["item"]]
    values = (high - low) * np.clip(0.5 + bias + rng.normal(0, 0.2, size), 0, 1)
    return frame.assign(rating=low + (np.rint(values / step) * step if step else values))


def latest(out, name="ratings"):
    return pd.read_parquet(out / "latest" / f"{name}.parquet")


def publish(frame, folder, **settings):
    """Save `frame` as the source in `folder`, and run `nnm clean` on it into `folder/out`."""
    frame.to_csv(folder / "ratings.csv", index=False)
    settings = {"method": "luo", "check": False, **settings}
    return nnm.run(folder / "ratings.csv", folder / "out", **settings)
