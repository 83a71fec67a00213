"""What the tables in all three databases share. Names and DDL take no bound parameters."""

from pathlib import Path

from nnm_core.database import quote
from nnm_core.export.target import Target, require_writable_path, source_place
from nnm_core.secrets import redact
from nnm_core.settings.source import SourceSettings
from nnm_core.sources.formats.selection import selection


class DatabaseTable(Target):
    table: str

    def __init__(self, address: str, table: str) -> None:
        self.address, self.table, self.name = address, table, f"{redact(address)} ({table})"

    @property
    def quoted(self) -> str:
        return _qualified(self.table)

    def create(self, types: dict[str, str]) -> str:
        columns = ", ".join(f"{quote(name)} {kind}" for name, kind in types.items())
        return f"CREATE TABLE {self.quoted} ({columns})"


class TableInFile(DatabaseTable):
    def __init__(self, scheme: str, file: Path, table: str) -> None:
        super().__init__(f"{scheme}:///{file}", table)
        self._file, self.name = file, f"{file} ({table})"

    @property
    def path(self) -> Path:
        return self._file

    def require_writable(self) -> None:
        require_writable_path(self._file)

    def shares_file_with(self, source: str) -> bool:
        place = Path(source_place(source))
        return self._file.exists() and place.exists() and self._file.samefile(place)


def source_selects(settings: SourceSettings) -> list[str]:
    """Statements that read the source. A table's name can be meant in several ways."""
    if settings.query:
        return [selection([], "", settings)]
    names = [settings.table, settings.table.lower()] if settings.table else []
    return [f"SELECT * FROM {spell(name)}" for name in names for spell in (quote, _qualified)]


def text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _qualified(name: str) -> str:
    return ".".join(map(quote, name.split(".")))
