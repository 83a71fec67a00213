import pytest

from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import load


@pytest.fixture
def read(tmp_path):
    """Load a source. Bytes, and text with a line end, are first saved as a file."""

    def read(source, exclude=None, **settings):
        if isinstance(source, str) and "\n" in source:
            source = source.encode()
        if isinstance(source, bytes):
            (tmp_path / "ratings.csv").write_bytes(source)
            source = tmp_path / "ratings.csv"
        return load(source, SourceSettings(**settings), exclude)

    return read


@pytest.fixture
def rows(read):
    """The accepted rows as tuples: user, item, rating and, if there is one, time."""

    def rows(source, **settings):
        return [tuple(row.values()) for row in read(source, **settings).core.to_pylist()]

    return rows


@pytest.fixture
def refusal(read):
    """The message with which a source is refused."""

    def refusal(source, **settings):
        with pytest.raises(InputError) as caught:
            read(source, **settings)
        return str(caught.value)

    return refusal
