import gzip
import hashlib
import ssl
import threading
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from ipaddress import ip_address
from types import SimpleNamespace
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
        status, body, lost, *headers = answers.pop(0) if len(answers) > 1 else answers[0]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + lost))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Gives its `answers` in turn: a status, a body, how many bytes are lost, and headers."""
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


def test_part_of_a_table_is_never_taken_for_the_whole(server, read, refusal):
    address, packed = f"http://{server.host}/r.csv", ("Content-Encoding", "gzip")
    server.answers = [(200, gzip.compress(TEXT), 0, packed)]
    assert len(read(address)) == 3
    server.answers = [(200, gzip.compress(TEXT, 0)[:-25], 0, packed)]
    assert "ended before" in refusal(address)
    server.answers = [(200, TEXT, 0, ("Link", '</r.csv?page=2>; rel="next"'))]
    assert "one page of several" in refusal(address)


def test_the_server_says_how_long_to_wait(server, read, monkeypatch):
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=(pauses := []).append))
    server.answers = [(429, b"", 0, ("Retry-After", after)) for after in ("7", "soon")]
    server.answers.append((200, TEXT, 0))
    assert (len(read(f"http://{server.host}/r")), pauses) == (3, [7, 0])
    server.answers = [(503, b"", 0, ("Retry-After", "3600"))]
    with pytest.raises(UnreachableError, match="3,600 s"):
        read(f"http://{server.host}/r")
    assert len(server.paths) == 4


def test_an_expired_certificate_is_called_that(server, refusal, tmp_path, monkeypatch):
    x509 = pytest.importorskip("cryptography.x509")
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    period = datetime(2001, 1, 1), datetime(2002, 1, 1)
    host = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *period)
    signed = builder.add_extension(host, critical=False).sign(key, hashes.SHA256())
    pem, kind = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    private = key.private_bytes(pem, kind, serialization.NoEncryption())
    (path := tmp_path / "both.pem").write_bytes(signed.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(path))
    assert refusal(f"https://{server.host}/r").endswith("certificate has expired.")
