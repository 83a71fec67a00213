"""Credentials for S3-compatible storage. Every client is handed keys, so none goes looking."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from nnm_core.errors import InputError, UnreachableError
from nnm_core.settings.source import SourceSettings

_MACHINE_PROVIDERS = ("iam-role", "container-role")
_MACHINE_SOURCES = ("ec2instancemetadata", "ecscontainer")
_ATTEMPTS, _CONNECT_SECONDS = 3, 10


@dataclass(frozen=True)
class Credentials:
    session: Any = field(repr=False)
    region: str
    endpoint: str | None = field(repr=False)

    def client(self) -> Any:
        """A boto3 client. It makes its own retries."""
        import boto3
        from botocore.config import Config

        retries = {"total_max_attempts": _ATTEMPTS, "mode": "standard"}
        config = Config(retries=retries, connect_timeout=_CONNECT_SECONDS)
        return boto3.Session(botocore_session=self.session).client(
            "s3", self.region, endpoint_url=self.endpoint, config=config
        )

    def storage_options(self) -> dict[str, str]:
        """For deltalake, which without keys would ask a cloud's metadata address for some."""
        keys = self.session.get_credentials().get_frozen_credentials()
        options = {
            "AWS_ACCESS_KEY_ID": keys.access_key,
            "AWS_SECRET_ACCESS_KEY": keys.secret_key,
            "AWS_SESSION_TOKEN": keys.token,
            "AWS_REGION": self.region,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ALLOW_HTTP": str((self.endpoint or "").startswith("http://")).lower(),
        }
        return {name: value for name, value in options.items() if value}


def credentials(settings: SourceSettings) -> Credentials:
    """From the AWS variables or profile, and from the machine's role only on request."""
    try:
        import boto3  # noqa: F401
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session
    except ImportError:
        raise InputError("S3 needs an extra: pip install '.[s3]'") from None
    session = Session()
    try:
        session.set_config_variable("defaults_mode", "legacy")  # `auto` asks the machine.
        if not settings.machine_role:
            _forbid_machine_role(session)
        keys = session.get_credentials()
        if keys is None or not keys.get_frozen_credentials().access_key:
            raise InputError(
                "Found no S3 credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                "AWS_PROFILE, or give --machine-role to use this machine's own role."
            )
        profile = session.get_scoped_config()
    except (BotoCoreError, ClientError) as error:
        raise InputError(f"The S3 credentials cannot be used: {error}") from None
    service = session.full_config.get("services", {}).get(profile.get("services"), {}).get("s3", {})
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or session.get_config_variable("region") or "us-east-1"
    return Credentials(
        session, region, endpoint or service.get("endpoint_url") or profile.get("endpoint_url")
    )


def _forbid_machine_role(session: Any) -> None:
    for provider in _MACHINE_PROVIDERS:
        session.get_component("credential_provider").remove(provider)
    # A profile may assume a role by way of the machine's, itself or through other profiles.
    name, profiles = session.profile or "default", dict(session.full_config["profiles"])
    while profile := profiles.pop(name, None):
        if profile.get("credential_source", "").lower() in _MACHINE_SOURCES:
            session.get_component("credential_provider").remove("assume-role")
        name = profile.get("source_profile")


def split(address: str) -> tuple[str, str]:
    """The bucket and the key."""
    bucket, _, key = address.partition("://")[2].partition("/")
    if not bucket or "@" in bucket or ":" in bucket:
        raise InputError(
            "An S3 address is s3://bucket/path. Credentials come from the AWS variables or profile."
        )
    return bucket, key


@contextmanager
def errors(name: str) -> Iterator[None]:
    """Report a client's failure by its kind alone: a server's own words may repeat a key."""
    from boto3.exceptions import RetriesExceededError
    from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError

    try:
        yield
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        fault = UnreachableError if status >= 500 or status in (412, 429) else InputError
        raise fault(f"{name} answered {status} {error.response['Error'].get('Code')}.") from None
    except ParamValidationError:
        raise InputError(f"{name} does not name a bucket.") from None
    except (BotoCoreError, RetriesExceededError) as error:
        raise UnreachableError(f"{name} did not answer ({type(error).__name__}).") from None
