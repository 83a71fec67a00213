"""A file beside `runs/` that says where a folder exports to, so that a rollback can follow."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from nnm_core.errors import ExportError
from nnm_core.export.target import Target
from nnm_core.secrets import connectable
from nnm_core.store.folder import number
from nnm_core.store.workspace import sync

NAME = ".nnm-exports.json"


class Export(BaseModel):
    #: Without secrets.
    address: str
    table: str | None
    machine_role: bool
    #: The number of the newest run that was meant for it.
    newest_run: int


class Exports(BaseModel):
    folder: str
    exports: list[Export] = []


def folder_of(run: Path) -> str:
    return str(run.resolve().parents[1])


def without_secrets(address: str) -> str:
    return connectable(address) if address.lower().startswith("postgres") else address


def read(run: Path) -> Exports:
    path = Path(folder_of(run), NAME)
    try:
        return Exports.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return Exports(folder=folder_of(run))
    except ValueError:
        raise ExportError(
            f"`latest` is {run.name}, but no export went back: {path} is damaged. "
            "The next `nnm clean` delivers and writes it anew."
        ) from None


def add(targets: Sequence[Target], run: Path) -> None:
    folder, earlier = folder_of(run), []
    with suppress(ExportError):  # A damaged record must not hold up a delivery.
        recorded = read(run)
        earlier = recorded.exports if recorded.folder == folder else []
    exports = {(entry.address, entry.table): entry for entry in earlier}
    for target in targets:
        key = without_secrets(target.address), target.table
        exports[key] = Export(
            address=key[0],
            table=target.table,
            machine_role=target.machine_role,
            newest_run=max(number(run.name), exports[key].newest_run if key in exports else 0),
        )
    partial = Path(folder, f"{NAME}.partial")
    text = Exports(folder=folder, exports=list(exports.values())).model_dump_json(indent=2)
    partial.write_text(text + "\n", encoding="utf-8")
    sync(partial)
    partial.replace(Path(folder, NAME))
