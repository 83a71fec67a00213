"""Find and correct natural noise in recommender ratings, and check whether it helped.

import nnm_core as nnm

result = nnm.clean("ratings.csv")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nnm_core.errors import GuardError, InputError, NnmError

if TYPE_CHECKING:
    from nnm_core.api import clean, evaluate, read, run, study
    from nnm_core.estimator import predictor
    from nnm_core.pipeline.run import Run
    from nnm_core.result import Result
    from nnm_core.studies.output import Study

__all__ = ["GuardError", "InputError", "NnmError", "Result", "Run", "Study"]
__all__ += ["clean", "evaluate", "predictor", "read", "run", "study"]
_MODULES = {
    **dict.fromkeys(("clean", "evaluate", "read", "run", "study"), "api"),
    "Study": "studies.output",
    "Run": "pipeline.run",
    "Result": "result",
    "predictor": "estimator",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command can start without pandas.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
