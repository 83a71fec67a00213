"""Fetch one address into a file. This is the only place where a download is retried."""

import time
from pathlib import Path

import requests

from nnm_core.errors import InputError, UnreachableError
from nnm_core.secrets import redact
from nnm_core.sources import limits
from nnm_core.sources.raw import progress

PAUSES = (0.5, 2.0)
_TIMEOUTS = (10, 60)
_PASSING_STATUSES = {408, 425, 429, *range(500, 600)}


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
    # The library's messages repeat the address with its secrets, so only their kind is shown.
    try:
        with requests.get(address, stream=True, timeout=_TIMEOUTS) as response:
            if (status := response.status_code) != 200:
                fault = UnreachableError if status in _PASSING_STATUSES else InputError
                raise fault(f"{name} answered {status} {response.reason}.")
            size = int(response.headers.get("Content-Length", 0))
            with (
                target.open("wb") as file,
                progress(f"Downloading {name}", size, size > 0) as advance,
            ):
                for block in response.iter_content(2**18):
                    advance(file.write(block))
                    if max(size, file.tell()) > limits.SOURCE_BYTES:
                        raise InputError(
                            f"{name} is over the limit of {limits.SOURCE_BYTES >> 30} GiB."
                        )
    except InputError:
        raise
    except requests.exceptions.SSLError:
        raise InputError(
            f"No trusted connection to {name} could be made. For a private certificate "
            "authority, set REQUESTS_CA_BUNDLE."
        ) from None
    except (ValueError, requests.TooManyRedirects) as error:
        raise InputError(f"{name} is not a usable address ({type(error).__name__}).") from None
    except requests.RequestException as error:
        raise UnreachableError(f"{name} did not download ({type(error).__name__}).") from None
