"""One pass of a built-in method, or of a user's own function."""

from dataclasses import replace
from typing import Any

from nnm_core.findings import Findings
from nnm_core.methods.own_function import OwnFunction
from nnm_core.methods.problem import Problem
from nnm_core.methods.protocol import Method
from nnm_core.ratings import Mask
from nnm_core.settings.names import METHODS, resolve


def method_named(name: str) -> Method[Any, Any]:
    method: Method[Any, Any] = resolve(name, METHODS)() if name in METHODS else OwnFunction()
    return method


def correct(problem: Problem) -> Findings:
    """The method's three stages in one call."""
    method = method_named(problem.settings.method)
    classified = method.classify(problem)
    findings = method.correct(problem, classified, method.repredict(problem, classified))
    return sparing(problem.data.protected, findings)


def sparing(protected: Mask | None, findings: Findings) -> Findings:
    if protected is None:
        return findings
    return replace(findings, changes=findings.changes.take(~protected[findings.changes.rows]))
