"""Fetch one web address into a file. This is the only place where such a download is retried."""

import re
import time
from contextlib import suppress
from pathlib import Path

import requests
import urllib3

from nnm_core.errors import InputError, UnreachableError
from nnm_core.secrets import redact
from nnm_core.sources import limits
from nnm_core.sources.raw import progress

PAUSES = (0.5, 2.0)
_LONGEST_PAUSE = 300
_TIMEOUTS = (10, 60)
_PASSING_STATUSES = {408, 425, 429, *range(500, 600)}


class _BusyError(UnreachableError):
    #: How many seconds the server asked to be left alone.
    pause: float = 0


def download(address: str, target: Path) -> None:
    """Try again after each of `PAUSES`. A failure may leave part of the file at `target`."""
    for pause in PAUSES:
        try:
            return _attempt(address, target)
        except _BusyError as error:
            if error.pause > _LONGEST_PAUSE:
                raise UnreachableError(
                    f"{error} It asks for {error.pause:,.0f} s of rest."
                ) from None
            time.sleep(max(pause, error.pause))
    return _attempt(address, target)


def _attempt(address: str, target: Path) -> None:
    name, headers = redact(address), {"Accept-Encoding": "gzip"}
    # The library's messages repeat the address with its secrets, so only their kind is shown.
    try:
        with requests.get(address, headers=headers, stream=True, timeout=_TIMEOUTS) as response:
            _check(response, name)
            _save(response, target, name)
    except InputError:
        raise
    except requests.exceptions.SSLError as error:
        found = re.search(r"certificate verify failed: ([\w -]+)", str(error))
        cause = found[1].strip() if found else "the handshake failed"
        if re.search("self.signed|issuer", cause):
            cause += ". For a private certificate authority, set REQUESTS_CA_BUNDLE"
        raise InputError(f"No trusted connection to {name} could be made: {cause}.") from None
    except (ValueError, requests.TooManyRedirects) as error:
        raise InputError(f"{name} is not a usable address ({type(error).__name__}).") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise _BusyError(f"{name} could not be downloaded ({type(error).__name__}).") from None


def _check(response: requests.Response, name: str) -> None:
    answer = f"{name} answered {response.status_code} {response.reason}."
    if response.status_code in _PASSING_STATUSES:
        busy = _BusyError(answer)
        with suppress(urllib3.exceptions.InvalidHeader):
            busy.pause = urllib3.Retry().get_retry_after(response.raw) or 0
        raise busy
    if response.status_code != requests.codes.ok:
        raise InputError(answer)
    if any("next" in link.get("rel", "").lower().split() for link in response.links.values()):
        raise InputError(
            f'{name} sent only one page of several (Link: rel="next"). Name an address that gives '
            "the whole table, or save the pages in a folder and name that."
        )


def _save(response: requests.Response, target: Path, name: str) -> None:
    size = int(response.headers.get("Content-Length", 0))
    with target.open("wb") as file, progress(f"Downloading {name}", size, size > 0) as advance:
        # Saved as it was sent: our reader notices a gzip body that stops early, and urllib3 not.
        for block in response.raw.stream(2**18, decode_content=False):
            advance(file.write(block))
            if max(size, file.tell()) > limits.SOURCE_BYTES:
                raise InputError(f"{name} is over the limit of {limits.SOURCE_BYTES >> 30} GiB.")
