"""A throwaway S3 server on loopback. Import both fixtures into a test module or a conftest."""

import json
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack

import pytest

KEY, SECRET, REGION = "nnm-test-key", "nnm-test-secret-1f7c", "us-east-1"
START_SECONDS = 120
PORTS = [
    f"-{part}.{port}"
    for part in ("master", "volume", "filer", "s3")
    for port in ("port", "port.grpc")
]


def client(endpoint):
    """Always with keys: a client without them would ask a cloud's metadata address for some."""
    boto3 = pytest.importorskip("boto3")
    from botocore.config import Config

    return boto3.session.Session(KEY, SECRET, region_name=REGION).client(
        "s3", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 1}, proxies={})
    )


def free_ports(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (weed) is not installed")
    folder, ports = tmp_path_factory.mktemp("s3"), dict(zip(PORTS, free_ports(8), strict=True))
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    s3 = client(endpoint)
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        *("weed", "server", "-s3", "-s3.config=s3.json", "-dir=.", "-s3.port.iceberg=0"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=2000", "-volume.minFreeSpace=100MiB"),
        *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            _wait_until_writable(s3, server, folder / "log")
            yield endpoint
        finally:
            server.kill()


def _wait_until_writable(s3, server, log):
    from botocore.exceptions import BotoCoreError, ClientError

    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            name = uuid.uuid4().hex
            s3.create_bucket(Bucket=name)
            s3.put_object(Bucket=name, Key="ready", Body=b"yes")
            return
        except (BotoCoreError, ClientError):
            time.sleep(0.2)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


@pytest.fixture
def bucket(s3_endpoint, monkeypatch, tmp_path):
    """The address of an empty bucket, with the AWS variables set to reach it and nothing else."""
    for name in ("PROFILE", "DEFAULT_PROFILE", "SESSION_TOKEN", "ENDPOINT_URL_S3"):
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    variables = {
        "ACCESS_KEY_ID": KEY,
        "SECRET_ACCESS_KEY": SECRET,
        "REGION": REGION,
        "DEFAULT_REGION": REGION,
        "ENDPOINT_URL": s3_endpoint,
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "aws-config"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "aws-credentials"),
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    name = f"b-{uuid.uuid4().hex}"
    client(s3_endpoint).create_bucket(Bucket=name)
    return f"s3://{name}"
