"""Word of a failure, a refusal, an alarm or a verdict of hurt, sent through Apprise.

An address is a secret from its scheme on, so messages name it by its scheme and its position.
"""

import logging
import os
import re
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from nnm_core.errors import ExportError, GuardError, InputError, NnmError
from nnm_core.secrets import redact

if TYPE_CHECKING:
    from apprise import Apprise

#: Flows pass addresses in environment variables whose names start like this.
ADDRESS_VARIABLE = "NNM_NOTIFY_"
BLOCK_NAME, VARIABLE = "[a-z0-9-]+/[a-z0-9-]+", r"\$[A-Za-z_]\w*"


@dataclass(frozen=True)
class Notice:
    #: What happened, in a few words.
    event: str
    details: str

    def title(self, out: str | Path) -> str:
        return f"nnm: {self.event} ({_folder(out).name})"

    def body(self, out: str | Path) -> str:
        return f"{self.details}\n\nOutput folder: {_folder(out)} on {socket.gethostname()}"


def _folder(out: str | Path) -> Path:
    """Also where `out` was refused, which an address with a password is."""
    return Path(os.path.expanduser(redact(str(out).strip()))).absolute()  # noqa: PTH111


class Finished(Protocol):
    """What a notice needs of a `Run`."""

    @property
    def published(self) -> bool: ...
    @property
    def verdict(self) -> str | None: ...
    @property
    def health(self) -> Any: ...
    @property
    def lines(self) -> list[str]: ...


def of_error(error: BaseException) -> Notice:
    match error:
        case GuardError():
            return Notice("refused to publish", str(error))
        case ExportError():
            return Notice("delivery failed", str(error))
        case NnmError():
            return Notice("run failed", str(error))
        case OSError(strerror=str(cause)):
            return Notice("run failed", f"{cause}.")
        case KeyboardInterrupt():
            return Notice("run crashed", "It was interrupted. The last whole run still stands.")
    # Another library's message may repeat a password or a rating.
    return Notice("run crashed", f"{type(error).__name__}. The run's output has the details.")


def of_run(run: Finished) -> Notice | None:
    """What is wrong with a run that was published all the same."""
    events = []
    if run.health and run.health.alarm:
        events.append("an alarm")
    if run.verdict == "hurt":
        events.append("the verdict hurt")
    if not (run.published and events):
        return None
    return Notice(f"published despite {' and '.join(events)}", "\n".join(run.lines))


def is_block_name(target: str) -> bool:
    """Whether `target` names a Prefect block, as slack-webhook/team does."""
    return bool(re.fullmatch(BLOCK_NAME, target))


def is_variable(target: str) -> bool:
    """Whether `target` names an environment variable that holds the address, as $HOOK does."""
    return bool(re.fullmatch(VARIABLE, target))


def _address(target: str) -> str:
    return os.environ.get(target[1:], "") if is_variable(target) else target


def _shown(target: str) -> str:
    match = re.match(r"[a-z][a-z0-9]{1,19}://", _address(target))
    if match:
        return f"{match[0]}***"
    return target if is_variable(target) else "***"


@contextmanager
def apprise_unlogged() -> Iterator[None]:
    """Apprise logs parts of addresses."""
    log = logging.getLogger("apprise")
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled


def _services(target: str) -> "Apprise":
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(app_id="nnm", app_desc="nnm", image_url_mask="", image_url_logo="")
    return Apprise(_address(target), asset=asset)


def check(targets: Sequence[str], blocks: bool = False) -> None:
    """Refuse a mistyped address before the work, and not on the night that it is needed."""
    for position, target in enumerate(targets, start=1):
        if is_block_name(target):
            if not blocks:
                raise InputError(
                    f"Notify target {position} names a Prefect block, which only a flow can load. "
                    "Give an Apprise address, or run with history."
                )
            continue
        with apprise_unlogged():
            if not len(_services(target)):
                raise InputError(
                    f"Notify target {position} ({_shown(target)}) is not an Apprise address, such "
                    "as slack://…, mailtos://… or, for a webhook, jsons://HOST/PATH."
                )


def _to_stderr(text: str) -> None:
    # Not `warnings.warn`, which a filter can turn into an exception.
    print(text, file=sys.stderr)


def send(
    notice: Notice, address: str, out: str | Path, warn: Callable[[str], Any] = _to_stderr
) -> None:
    """A notice that cannot be sent is a warning, never an error."""
    try:
        with apprise_unlogged():
            title, body = notice.title(out), notice.body(out)
            is_sent = bool(_services(address).notify(body, title, "failure", body_format="text"))
    except Exception:
        is_sent = False
    if not is_sent:
        warn(f"Warning: the notice to {_shown(address)} could not be sent.")


@contextmanager
def reporting(addresses: Sequence[str], out: str | Path) -> Iterator[Callable[[Finished], None]]:
    """Send word of an error inside. Call what this gives with the finished run."""

    def send_all(notice: Notice | None) -> None:
        if notice:
            for address in addresses:
                send(notice, address, out)

    check(addresses)
    try:
        yield lambda run: send_all(of_run(run))
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, ExportError) and error.run:
            send_all(of_run(error.run))
        send_all(of_error(error))
        raise
