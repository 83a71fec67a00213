"""`nnm reproduce`: repeat a paper's experiments, and write the metrics, a page and its charts."""

from pathlib import Path
from typing import Literal

from nnm_core import predictors, runtime
from nnm_core.jobs.study import study
from nnm_core.outcome import Outcome
from nnm_core.papers import baldan, baldan_page, comparison, luo, luo_page
from nnm_core.predictors import consisrec
from nnm_core.settings.commands import ReproduceSettings

_PAPERS = {
    "luo2023": (luo.MODELS, luo_page.reproduce),
    "baldan2024": (baldan.MODELS, baldan_page.reproduce),
}


def run(
    paper: Literal["luo2023", "baldan2024"], source: str, out: Path, settings: ReproduceSettings
) -> Outcome:
    of_paper, reproduce = _PAPERS[paper]
    models, notes = comparison.chosen(settings.models, of_paper), []
    if not settings.models and "consisrec" in models and not consisrec.is_installed():
        models.remove("consisrec")
        notes.append(f"One model is left out: {consisrec.MISSING}")
    for model in models:
        predictors.build(model)

    with study(source, out, settings) as at:
        result = reproduce(at.table.name, at.table.arrays(), models, settings.seed, at.shelf)
        runtime.current().runner.step("write results", lambda: result.write(at.staged, notes))

    lines = [
        result.page.subtitle,
        *notes,
        result.page.lead,
        comparison.CAVEAT,
        f"Wrote metrics.parquet, report.html and the charts in {out}",
    ]
    return Outcome(lines, result.summary, lambda: result.chart.svg().encode())
