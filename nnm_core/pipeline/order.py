"""The order of the stages without Prefect. The `clean` flow makes the same calls as tasks."""

import os

from nnm_core import notices
from nnm_core.health import Watched
from nnm_core.pipeline.cleaned import Cleaned
from nnm_core.pipeline.delivering import check_exports, export
from nnm_core.pipeline.judge import choose, evaluate
from nnm_core.pipeline.output import compare, opened, recall, watch
from nnm_core.pipeline.publishing import publish
from nnm_core.pipeline.run import Run
from nnm_core.pipeline.stages import (
    classify,
    correct,
    decide,
    download,
    profile,
    read,
    replay,
    repredict,
    window,
)
from nnm_core.previous import Previous
from nnm_core.review.decisions import Decisions
from nnm_core.settings.commands import CleanSettings, RunSettings
from nnm_core.settings.method import MethodSettings
from nnm_core.sources import Source, Table
from nnm_core.workers import Workers


def run(source: Source, out: str | os.PathLike[str], settings: RunSettings) -> Run:
    with notices.reporting(settings.notify, os.fspath(out)) as report:
        finished = _run(source, out, settings)
        report(finished)
    return finished


def _run(source: Source, out: str | os.PathLike[str], settings: RunSettings) -> Run:
    with opened(out, settings) as output:
        targets = check_exports(source, output)
        table = read(download(source, settings), settings, output.folder.path)
        if standing := compare(table, output):
            return export(standing, targets)
        previous = recall(table, output)
        watched = watch(table, previous, output)
        cleaned = clean(table, settings, output.method, output.decisions, previous, watched)
        return export(publish(cleaned, output), targets)


def clean(
    table: Table,
    settings: CleanSettings,
    method: MethodSettings,
    decisions: Decisions | None,
    previous: Previous | None = None,
    watched: Watched | None = None,
) -> Cleaned:
    choice = choose(table, method, previous, Workers(), settings.check)
    problem = profile(choice)
    if method.mode == "batch":
        candidates = classify(problem)
        expected = repredict(problem, candidates)
        findings = correct(problem, candidates, expected)
    else:
        findings = replay(problem, window(problem))
    check = evaluate(choice, findings, settings)
    if decisions:
        findings = decide(problem, findings, decisions)
    return Cleaned(table, settings, previous, choice, findings, check, watched)
