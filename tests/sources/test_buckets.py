import gzip
import os
from pathlib import Path

import pyarrow as pa
import pytest

from nnm_core import s3
from nnm_core.errors import InputError
from nnm_core.settings.source import SourceSettings
from tests.s3_server import SECRET, bucket, client, s3_endpoint  # noqa: F401

pytest.importorskip("boto3")


@pytest.fixture
def put(bucket, s3_endpoint):  # noqa: F811
    def put(objects):
        server = client(s3_endpoint)
        for key, content in objects.items():
            server.put_object(Bucket=bucket.removeprefix("s3://"), Key=key, Body=content)
        return bucket

    return put


def test_a_file_a_prefix_and_a_glob(put, read, rows, refusal):
    days = {f"in/shop=a/day-{n}.csv": b"user,item,rating\n%d,1,3\n" % n for n in (9, 10)}
    others = {"in/_SUCCESS": b"?", "in/_temporary/0.csv": b"?", "in2/x.gz": gzip.compress(b"7,1,2")}
    address = put(days | others)
    assert rows(f"{address}/in2/x.gz") == [(7, 1, 2)]
    for source in ("in", "in/", "in/**/*.csv"):
        assert read(f"{address}/{source}").rows.to_pydict() == {
            **{"user": [9, 10], "item": [1, 1], "rating": [3, 3], "shop": ["a", "a"]}
        }
    assert rows(f"{address}/in/*/day-1*") == [(10, 1, 3)]
    assert "no file or prefix" in refusal(f"{address}/nothing")
    assert "404" in refusal("s3://no-such-bucket/x.csv")


def test_a_delta_table(put, rows, refusal):
    deltalake = pytest.importorskip("deltalake")
    address, options = f"{put({})}/lake/t", s3.credentials(SourceSettings()).storage_options()
    for user in (1, 2):
        table = pa.table({"user": [user], "item": [1], "rating": [3], "shop": ["a"]})
        deltalake.write_deltalake(
            address, table, mode="overwrite", partition_by="shop", storage_options=options
        )
    assert rows(address) == rows(f"delta:{address}/") == [(2, 1, 3)]
    for part in (f"{address}/shop=a", address.removesuffix("/t"), f"{address}/*/*.parquet"):
        assert "a Delta table" in refusal(part)


def test_a_profile_and_a_wrong_key(put, rows, refusal, monkeypatch):
    address = put({"r.csv": b"1,1,3"}) + "/r.csv"
    key = os.environ["AWS_ACCESS_KEY_ID"]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{SECRET}x")
    message = refusal(address)
    assert ("403" in message, SECRET in message) == (True, False)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_PROFILE", "shop")
    profile = f"[shop]\naws_access_key_id={key}\naws_secret_access_key={SECRET}\n"
    Path(os.environ["AWS_SHARED_CREDENTIALS_FILE"]).write_text(profile)
    assert rows(address) == [(1, 1, 3)]


@pytest.mark.parametrize(
    "config",
    ["", "[default]\nrole_arn=arn:aws:iam::1:role/r\ncredential_source=Ec2InstanceMetadata"],
)
def test_without_keys_the_machine_is_not_asked(config, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    (tmp_path / "config").write_text(config)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    # With botocore's only way out replaced, nothing can leave even if the guard fails.
    monkeypatch.setattr(
        "botocore.httpsession.URLLib3Session.send", lambda *_: pytest.fail("A request was made.")
    )
    with pytest.raises(InputError, match="--machine-role"):
        s3.credentials(SourceSettings())
