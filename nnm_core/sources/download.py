"""Fetch one address into a file."""

import time
from pathlib import Path

import requests

from nnm_core.errors import InputError, UnreachableError
from nnm_core.secrets import redact
from nnm_core.sources import limits
from nnm_core.sources.raw import progress

PAUSES = (0.5, 2.0)
_TIMEOUTS = (10, 60)
_PASSING = {408, 425, 429}


def download(address: str, target: Path) -> None:
    """Try again after each of `PAUSES`. A failure may leave part of the file at `target`."""
    for pause in PAUSES:
        try:
            return _attempt(address, target)
        except UnreachableError:
            time.sleep(pause)
    return _attempt(address, target)


def _attempt(address: str, target: Path) -> None:
    name = redact(address)
    too_large = InputError(f"{name} is larger than the limit of {limits.SOURCE_BYTES >> 30} GiB.")
    # The library's messages repeat the address with its secrets, so only their kind is shown.
    try:
        with requests.get(address, stream=True, timeout=_TIMEOUTS) as response:
            if (status := response.status_code) != 200:
                fault = UnreachableError if status >= 500 or status in _PASSING else InputError
                raise fault(f"{name} answered {status} {response.reason}.")
            size = int(response.headers.get("Content-Length", 0))
            if size > limits.SOURCE_BYTES:
                raise too_large
            with (
                target.open("wb") as file,
                progress(f"Downloading {name}", size, size > 0) as advance,
            ):
                for block in response.iter_content(2**18):
                    advance(file.write(block))
                    if file.tell() > limits.SOURCE_BYTES:
                        raise too_large
    except requests.exceptions.SSLError:
        raise InputError(
            f"No trusted connection to {name} could be made. For a private certificate "
            "authority, set REQUESTS_CA_BUNDLE."
        ) from None
    except (ValueError, requests.TooManyRedirects) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{name} is not a usable address ({type(error).__name__}).") from None
    except requests.RequestException as error:
        raise UnreachableError(
            f"{name} could not be downloaded ({type(error).__name__})."
        ) from None
