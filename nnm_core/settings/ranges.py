"""Several values for one option: `10|20|40`, `1..5`, or `0.05..0.2..0.05` with a step."""

import math
import re
from decimal import Decimal
from itertools import product

from nnm_core.errors import InputError
from nnm_core.settings.names import Supplied

MOST_VALUES = 1000
_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?:\.\.{_NUMBER})?")
_OPTION_VALUE = re.compile(r"(?<==)([^,=:]+)(?=,|$)")


def values(text: str) -> list[str]:
    return list(dict.fromkeys(value for part in text.split("|") for value in _steps(part)))


def expand(spec: str) -> list[str]:
    """A method or a model for each combination of its options' values."""
    if isinstance(spec, Supplied):
        return [spec]
    # With one group in the pattern, every second piece is a value.
    pieces = _OPTION_VALUE.split(spec)
    choices = [values(piece) if n % 2 else [piece] for n, piece in enumerate(pieces)]
    require_few(math.prod(map(len, choices)), spec)
    return ["".join(chosen) for chosen in product(*choices)]


def with_option(spec: str, name: str, value: str) -> str:
    """It goes first, because options after a nested predictor belong to that predictor."""
    head, _, options = spec.partition(":")
    return f"{head}:{name}={value},{options}" if options else f"{head}:{name}={value}"


def require_few(count: int, what: str) -> None:
    if count > MOST_VALUES:
        raise InputError(f"{what} has {count:,} values. The most is {MOST_VALUES:,}.")


def _steps(text: str) -> list[str]:
    if not (found := _RANGE.fullmatch(text)):
        return [text.strip()]
    first, last, step = (Decimal(number or 1) for number in found.groups())
    if step <= 0 or (last - first) < step:
        raise InputError(f"{text} is no range. Write FIRST..LAST..STEP, such as 0.05..0.2..0.05.")
    count = int((last - first) / step) + 1
    require_few(count, text)
    return [f"{(first + n * step).normalize():f}" for n in range(count)]
