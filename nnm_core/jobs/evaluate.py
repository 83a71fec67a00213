"""`nnm evaluate`: compare methods across models, and write the metrics and a page."""

from pathlib import Path

from nnm_core import runtime
from nnm_core.evaluation import grid
from nnm_core.evaluation.table import readable
from nnm_core.jobs.study import study
from nnm_core.outcome import Outcome
from nnm_core.settings.commands import EvaluateSettings


def run(source: str, out: Path, settings: EvaluateSettings) -> Outcome:
    grid.require_valid(settings)
    with study(source, out, settings) as at:
        metrics = grid.evaluate(at.table.arrays(), settings, at.shelf)
        overall = grid.overall(metrics)
        caveat = grid.OVERSTATED if settings.protocol == "paper" else None

        def write() -> None:
            from nnm_core.report import evaluation_page

            noted = metrics.assign(note=caveat) if caveat else metrics
            noted.to_parquet(at.staged / "metrics.parquet", index=False)
            evaluation_page.write(at.staged, at.table.name, settings, metrics)

        runtime.current().runner.step("write results", write)

    def chart() -> bytes:
        from nnm_core.report.picture import gains_svg

        return gains_svg(overall)

    table, rejected = at.table, len(at.table.rejected)
    lines = [
        f"Read {table.source_rows:,} rows from {table.name}, and set aside {rejected:,}.",
        caveat or f"Protocol: {settings.protocol}. The test ratings were left untouched.",
        f"Test ratings with an unseen user or item: {overall['unseen'].iloc[0]:.1%}.",
        f"Wrote metrics.parquet and report.html in {out}",
    ]
    planted = ("average_precision", "recovered") if settings.plant else ("f1", "ndcg")
    return Outcome(lines, readable(overall, ("rmse", "mae", *planted)), chart)
