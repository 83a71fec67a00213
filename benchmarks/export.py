"""Time deliveries to a throwaway PostgreSQL against `DataFrame.to_sql`, and to the other targets.

    python -m benchmarks.export [--rows 10000000] [--others]

Each size is a tenth of the next, to show whether memory grows with the table.
"""

import argparse
import time
from contextlib import ExitStack
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from tempfile import TemporaryDirectory

from benchmarks import measure
from tests.postgres_server import PASSWORD, running_postgres


def publish(source, out):
    import nnm_core as nnm

    return nnm.run(source, out, method="luo", snap=True, check=False, rebuild=True).path


def deliver(run, address, table):
    from nnm_core import export
    from nnm_core.settings.commands import RunSettings

    settings = RunSettings(exports=[address], export_table=table)
    return _timed(lambda: export.deliver(export.check("demo", run.parents[1], settings), run))


def to_sql(run, address):
    """The frame is read before the clock starts."""
    import pandas as pd
    import sqlalchemy

    frame = pd.read_parquet(run / "ratings.parquet")
    engine = sqlalchemy.create_engine(address.replace("postgresql", "postgresql+psycopg", 1))
    # Without chunks, 10M rows would need many gigabytes.
    options = {"index": False, "if_exists": "replace", "chunksize": 100_000}
    return _timed(lambda: frame.to_sql("by_pandas", engine, **options))


def _timed(work):
    started = time.perf_counter()
    work()
    peak = getrusage(RUSAGE_SELF).ru_maxrss / measure._RSS_PER_GB
    return measure.Measured(time.perf_counter() - started, peak)


def compare(rows, others):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        address = f"postgresql://ann:{PASSWORD}@{stack.enter_context(running_postgres())}/postgres"
        source = measure.generated(rows)
        first, second = (measure.apart(publish, source, folder / "out") for _ in range(2))
        created, replaced = (measure.apart(deliver, run, address, "t") for run in (first, second))
        plain = measure.apart(to_sql, first, address)
        print(f"{rows:,} rows\n  to_sql: {plain}")
        for name, ours in ("new table", created), ("replacing it", replaced):
            print(f"  PostgreSQL, {name}: {ours}, {plain.seconds / ours.seconds:.1f} times as fast")
        for kind in ("{}.parquet", "{}.csv", "delta:{}", "sqlite:///{}.db", "duckdb:///{}.duckdb"):
            if others:
                table = "t" if "://" in kind else None
                ours = measure.apart(deliver, first, kind.format(folder / "t"), table)
                print(f"  {kind.format('t')}: {ours}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--others", action="store_true", help="also files, Delta, SQLite, DuckDB")
    arguments = parser.parse_args()
    for rows in (arguments.rows // 10, arguments.rows):
        compare(rows, arguments.others)
