import json

import pandas as pd

import nnm_core
from tests.samples import demo


def test_the_flow_equals_the_library_and_stores_no_password(nnm, website):
    other = demo(2000, seed=1)
    other.to_csv(nnm.folder / "other.csv", index=False)
    sources, tests = (
        [website.source, "other.csv"],
        ["--test", "other.csv", "--test", website.source],
    )
    flags = ["--method", "luo", "--model", "baseline", "--seeds", "0..1", "--vary", "plant=0,0.1"]
    run = nnm("evaluate", *sources, *tests, *flags, "--out", "out", "--json")

    expected = nnm_core.study(
        [nnm.ratings, other],
        nnm.folder / "library",
        test=[other, nnm.ratings],
        methods=["luo"],
        models=["baseline"],
        seeds=[0, 1],
        vary={"plant": [0, 0.1]},
    ).to_json()
    for name in "metrics", "pairs", "tests":
        ours, theirs = (
            pd.DataFrame(each[name]).drop(columns=["source", "seconds"], errors="ignore")
            for each in (json.loads(run.out), expected)
        )
        pd.testing.assert_frame_equal(ours, theirs)
    written = b"".join(path.read_bytes() for path in (nnm.folder / "out").iterdir())
    everything = written + nnm.all_that_prefect_stored() + (run.out + run.err).encode()
    assert website.password.encode() not in everything
