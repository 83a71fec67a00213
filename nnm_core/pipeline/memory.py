"""The least memory limit that a cleaning can keep to. What grows with the ratings goes to disk."""

from nnm_core import machine, runtime
from nnm_core.errors import InputError
from nnm_core.settings.method import MethodSettings

_MB = 10**6
# The libraries, and a few blocks of rows on their way in or out.
_BASE = 500 * _MB
# numba, and the models that are fitted on a sample.
_MODELS = 200 * _MB
# For each user and item beyond those that the base allows for.
_PER_ID, _IDS_IN_BASE = 400, 200_000


def require_limit(
    limit: str | int | None, method: MethodSettings, is_checked: bool, ids: int = 0
) -> None:
    least = _BASE + _PER_ID * max(ids - _IDS_IN_BASE, 0)
    if is_checked or method.aims_at_models or method.fitted_models():
        least += _MODELS
    if limit and machine.in_bytes(limit) < least:
        cause = f" for its {ids:,} users and items" if ids > _IDS_IN_BASE else ""
        raise InputError(
            f"A memory limit of {machine.in_words(machine.in_bytes(limit))} is too small. "
            f"This run needs at least --memory-limit {machine.rounded_up(least)}{cause}."
        )


def require_room_for(ids: int, method: MethodSettings) -> None:
    """Once the users and items are counted."""
    if ids > _IDS_IN_BASE:
        require_limit(runtime.current().memory_limit, method, False, ids)
