"""Fetch a file, a prefix or a glob from S3-compatible storage."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from nnm_core import runtime, s3
from nnm_core.errors import InputError, UnreachableError
from nnm_core.settings.source import SourceSettings
from nnm_core.sources import limits
from nnm_core.sources.locate.folders import WILDCARD, data_members
from nnm_core.sources.raw import progress


def download_objects(
    address: str, name: str, folder: Path, settings: SourceSettings
) -> dict[str, Path] | None:
    """The copy of each object by its key below `address`, or None for a Delta table."""
    bucket, key = s3.split(address)
    client = s3.credentials(settings).client()
    from boto3.s3.transfer import TransferConfig

    # The client retries already.
    transfer = TransferConfig(num_download_attempts=1, preferred_transfer_client="classic")
    with s3.errors(name):
        if (objects := _find(client, bucket, key, name)) is None:
            return None
        size = sum(found["Size"] for found in objects.values())
        if size > limits.SOURCE_BYTES:
            raise InputError(f"{name} is over the limit of {limits.SOURCE_BYTES >> 30} GiB.")
        # Numbered, because a key such as ../x must not choose where its copy goes.
        copies = {own: folder / str(number) for number, own in enumerate(objects)}

        def download(own: str) -> int:
            client.download_file(bucket, objects[own]["Key"], str(copies[own]), Config=transfer)
            return int(objects[own]["Size"])

        with progress(f"Downloading {name}", size, size > 0) as advance:
            for done in runtime.in_threads(download, objects):
                advance(done)
        now = _find(client, bucket, key, name) or {}
    if any(found["ETag"] != now.get(own, {}).get("ETag") for own, found in objects.items()):
        raise UnreachableError(f"{name} changed while it was being downloaded. Try again.")
    return copies


def _find(client: Any, bucket: str, key: str, name: str) -> dict[str, dict[str, Any]] | None:
    from botocore.exceptions import ClientError

    if key and not key.endswith("/"):
        try:  # Reading one file needs no right to list its bucket.
            head = client.head_object(Bucket=bucket, Key=key)
            if head["ContentLength"]:  # Some tools mark a folder with an empty object.
                return {"": {"Key": key, "Size": head["ContentLength"], "ETag": head["ETag"]}}
        except ClientError as error:
            if error.response["Error"]["Code"] not in ("403", "404"):
                raise
    is_glob = bool(WILDCARD.search(key))
    root = WILDCARD.split(key)[0].rpartition("/")[0] if is_glob else key.rstrip("/")
    prefix = f"{root}/" if root else ""
    if not is_glob and any(_listed(client, bucket, f"{prefix}_delta_log/")):
        return None
    listed = list(islice(_listed(client, bucket, prefix), limits.FILES + 1))
    if len(listed) > limits.FILES:
        raise InputError(f"{name} has more than {limits.FILES:,} files, which is the limit.")
    for outer in PurePosixPath(root).parents:  # A part of a table is as misleading as all of it.
        for log in ("_delta_log/", ".hoodie/", "metadata/"):
            try:
                beside = islice(_listed(client, bucket, f"{outer}/{log}".removeprefix("./")), 10)
                data_members((found["Key"] for found in beside), name)
            except ClientError:
                break  # The keys' rights may end at the prefix.
    below = {found["Key"].removeprefix(prefix): found for found in listed}
    wanted = [
        own for own in data_members(below, name) if not is_glob or _matches(prefix + own, key)
    ]
    if not wanted:
        raise InputError(f"There is no file or prefix with data at {name}.")
    return {own: below[own] for own in wanted}


def _listed(client: Any, bucket: str, prefix: str) -> Iterator[dict[str, Any]]:
    for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
        yield from page.get("Contents", [])


def _matches(key: str, pattern: str) -> bool:
    """As in a folder: * stays within one name, ** does not, and a folder brings all below it."""
    if "**" in pattern:
        return fnmatchcase(key, pattern.replace("**/", "*"))
    names, wanted = key.split("/"), pattern.rstrip("/").split("/")
    return len(names) >= len(wanted) and all(map(fnmatchcase, names, wanted))
