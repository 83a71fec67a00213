"""Reports behind the links in the UI.

A run leaves a symbolic link to its report in Prefect's home, named by the run's id. The local
server follows only those, so neither an address nor anything in the history can name a file.
"""

import base64
import hmac
import re
from pathlib import Path
from uuid import UUID

from prefect.settings import get_current_settings
from starlette.responses import FileResponse, PlainTextResponse, Response

PREFIX = "/nnm/reports/"
_ADDRESS = re.compile(rf"{PREFIX}([0-9a-f-]{{36}})")
# In a sandbox, a page's scripts work and cannot call the API.
_HEADERS = {
    "Content-Security-Policy": "sandbox allow-scripts allow-modals",
    "Cache-Control": "no-store",
}


def _link(flow_run_id: UUID | str) -> Path:
    return get_current_settings().home / "nnm" / "reports" / str(flow_run_id)


def register(flow_run_id: UUID | str, report: Path) -> str:
    """The address of `report` on the local server, whatever its port."""
    link = _link(flow_run_id)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)  # A retry keeps the run's id.
    link.symlink_to(report.resolve())
    return f"{PREFIX}{flow_run_id}"


def respond(address: str, authorization: bytes) -> Response:
    if login := get_current_settings().server.api.auth_string:
        expected = b"Basic " + base64.b64encode(login.get_secret_value().encode())
        if not hmac.compare_digest(authorization, expected):
            return Response(status_code=401, headers={"WWW-Authenticate": 'Basic realm="nnm"'})
    match = _ADDRESS.fullmatch(address)
    if match and (link := _link(match[1])).is_file():
        report = link.readlink()
        # An evaluation writes over the report of the one before it.
        if not report.is_symlink() and report.stat().st_mtime <= link.lstat().st_mtime:
            return FileResponse(report, media_type="text/html", headers=_HEADERS)
    return PlainTextResponse("This run's report was removed, moved or replaced.", status_code=404)
