"""The last stage: write a run into the scratch folder, and make it the latest in one step."""

from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nnm_core import runtime
from nnm_core.pipeline import guards, tables
from nnm_core.pipeline.cleaned import Cleaned
from nnm_core.pipeline.output import Output
from nnm_core.pipeline.run import Run
from nnm_core.report import run_page, tallies
from nnm_core.store import files, manifest, rules, state
from nnm_core.store.manifest import Manifest
from nnm_core.store.workspace import syncing


@runtime.stage
def publish(cleaned: Cleaned, output: Output) -> Run:
    folder, settings, findings = output.folder, output.settings, cleaned.findings
    refusals = guards.of_source(cleaned.table, output.last)
    refusals += guards.of_health(cleaned.summary.health)
    refusals += guards.of_result(cleaned.summary, settings)
    guards.enforce(refusals, settings)

    staged = output.scratch / folder.new_name(datetime.now(UTC))
    staged.mkdir()
    _write_tables(cleaned, staged)
    state.write(cleaned.state, staged)
    if findings.position:
        state.write_keys(cleaned.problem.ratings, staged)
    written = [path.name for path in staged.iterdir()]
    described = Manifest(
        **dict(cleaned.summary),
        format_version=manifest.FORMAT_VERSION,
        nnm_version=version("nnm"),
        run=staged.name,
        created=datetime.now(UTC),
        previous=folder.current_name(),
        fingerprint=cleaned.table.fingerprint,
        settings=output.recorded_settings(),
        rules=rules.of(output.method),
        position=findings.position,
        forced=refusals,
        timings=runtime.current().timings or {},
        files=sorted([*written, tallies.NAME, run_page.NAME, manifest.NAME]),
    )
    with syncing(*staged.iterdir()):
        tallies.write(staged, described, cleaned.table.core, findings.changes.rows)
        run_page.write(staged, described, folder)
    described.write(staged)
    folder.publish(staged, output.scratch)
    folder.prune(settings.keep, output.scratch)
    return Run.stored(folder, described, published=True)


def _write_tables(cleaned: Cleaned, run: Path) -> None:
    def write(name: str) -> None:
        batch = tables.STREAMED[name](piece)
        if name not in writers:
            writers[name] = stack.enter_context(files.writer(run / f"{name}.parquet", batch.schema))
        writers[name].write_batch(batch)

    writers: dict[str, pq.ParquetWriter] = {}
    with ExitStack() as stack, runtime.progress("Writing", len(cleaned.table)) as advance:
        for piece in tables.pieces(cleaned):
            list(runtime.in_threads(write, tables.STREAMED))
            advance(len(piece.source))

    small = {
        "users": tables.profiles(cleaned, "user"),
        "items": tables.profiles(cleaned, "item"),
        "rejected": cleaned.table.rejected,
        "metrics": pa.Table.from_pandas(cleaned.check.metrics, preserve_index=False),
    }
    for name, table in small.items():
        files.write_table(table, run / f"{name}.parquet")
