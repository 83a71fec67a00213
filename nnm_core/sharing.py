"""Values for workers in other processes, through a file in the scratch folder."""

import mmap
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, TypeVar

from nnm_core import runtime

T = TypeVar("T")

_ALIGNMENT = 64


@dataclass(frozen=True)
class Shared(Generic[T]):
    """Small enough to send with a job."""

    path: Path
    #: Where in the file each array lies, and last the rest of the value.
    extents: list[slice]

    def load(self) -> T:
        """The arrays are mapped, so a worker reads only those parts of them that it uses."""
        with self.path.open("rb") as file:
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        *buffers, rest = (mapped[extent] for extent in self.extents)
        value: T = pickle.loads(rest, buffers=buffers)
        return value


@contextmanager
def shared(value: T) -> Iterator[Shared[T]]:
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    with TemporaryDirectory(dir=runtime.current().scratch, ignore_cleanup_errors=True) as folder:
        path, extents = Path(folder, "shared"), []
        with path.open("wb") as file:
            for part in [*(buffer.raw() for buffer in buffers), memoryview(rest)]:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                extents.append(slice(file.tell(), file.tell() + part.nbytes))
                file.write(part)
        yield Shared(path, extents)
