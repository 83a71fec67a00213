import gzip
import hashlib
import threading
from contextlib import nullcontext
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from zipfile import ZipFile

import pytest

from nnm_core import runtime
from nnm_core.errors import UnreachableError
from nnm_core.sources.locate import datasets, download

TEXT = b"1\t10\t3\t900000003\n2\t10\t4\t900000001\n3\t10\t5\t900000002\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        answers = self.server.answers
        status, body, lost = answers.pop(0) if len(answers) > 1 else answers[0]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + lost))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Gives its `answers` in turn: a status, a body, and how many more bytes were promised."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NNM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def archive(server, monkeypatch):
    content = BytesIO()
    with ZipFile(content, "w") as archive:
        archive.writestr("ml/u.data", TEXT)
        archive.writestr("ml/u1.base", TEXT)
    dataset = replace(
        datasets.DATASETS["ml-100k"],
        address=f"http://{server.host}/ml.zip",
        sha256=hashlib.sha256(content.getvalue()).hexdigest(),
    )
    monkeypatch.setitem(datasets.DATASETS, "ml-100k", dataset)
    monkeypatch.setitem(datasets.DATASETS, "ml-100k-last-1m", replace(dataset, newest=2))
    return content.getvalue()


def test_an_address_is_retried_and_shows_progress(server, read):
    body, done = gzip.compress(TEXT), []
    server.answers = [(503, b"", 0), (200, body[:9], 5), (200, body, 0)]
    progress = runtime.Progress()
    progress.bar = lambda label, total: nullcontext(done.append)
    with runtime.using(progress):
        table = read(f"http://ann:hunter2@{server.host}/r?day=1&token=hunter3")
    assert (len(table), done[-1]) == (3, len(body))
    assert server.paths == ["/r?day=1&token=hunter3"] * 3
    assert table.name == f"http://{server.host}/…"


def test_failures_keep_secrets(server, read, refusal):
    address = f"http://{server.host}/r?token=hunter2"
    server.answers = [(404, b"", 0)]
    assert refusal(address) == f"http://{server.host}/… answered 404 Not Found."
    assert len(server.paths) == 1
    server.answers = [(200, b"1", 5)]
    with pytest.raises(UnreachableError) as caught:
        read(address)
    assert "hunter2" not in str(caught.value)
    assert "not a usable address" in refusal("http://")


def test_a_data_set_is_fetched_once(server, archive, read):
    server.answers = [(200, archive, 0)]
    table = read("ml-100k")
    assert (table.source_rows, "GroupLens" in table.notes[0]) == (3, True)
    assert read("ml-100k-last-1m").arrays().ids[0].to_pylist() == [1, 3]
    assert len(server.paths) == 1


@pytest.mark.parametrize("answer", [(200, b"other", 0), (200, b"PK", 99), (500, b"", 0)])
def test_a_broken_download_leaves_nothing_and_says_where_the_file_goes(
    answer, server, archive, read, tmp_path
):
    server.answers = [answer]
    place = tmp_path / "cache" / "ml-100k" / "ml.zip"
    with pytest.raises(UnreachableError) as caught:
        read("ml-100k")
    assert str(place) in str(caught.value)
    assert list((tmp_path / "cache").iterdir()) == []
    place.parent.mkdir()
    place.write_bytes(archive)
    assert len(read("ml-100k")) == 3


def test_a_damaged_copy_is_replaced(server, archive, read, tmp_path):
    server.answers = [(200, archive, 0)]
    read("ml-100k")
    (tmp_path / "cache" / "ml-100k" / "ml.zip").write_bytes(archive[:-1])
    assert (len(read("ml-100k")), len(server.paths)) == (3, 2)
