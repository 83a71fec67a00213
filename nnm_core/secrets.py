"""Only what is known to be harmless is shown or stored: any other part may be a password."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_plus, urlencode

HIDDEN = "…"
_ADDRESS = re.compile(r"([A-Za-z][\w+.:-]+)://([^/?#]*)([^?#]*)(.*)", re.DOTALL)
_HOST = re.compile(r"(([\w.…-]*|\[[\da-f:.]+\])(:\d{1,5})?,?)", re.IGNORECASE)
_FILE_NAME = re.compile(
    r"[\w.%-]+\.(csv|tsv|txt|dat|data|json|jsonl|ndjson|parquet|xlsx?|ods|mtx|inter|db|sqlite3?"
    r"|duckdb|zip|gz|bz2|xz|zst)",
    re.IGNORECASE,
)
# Text that is no path: `postgresql:/…`, `ann:secret@db`, `host=db password=…`, `host/r?token=…`.
_MISTYPED = re.compile(
    r"//.*@|://|^\s*\w\w+:/|:.*@|[?#]\w+=|\w ?=.*[ ;&]\w+ ?=|(password|pwd) ?=", re.I
)
_LOCAL_SCHEMES = ("file", "sqlite", "duckdb")
_CONNECTION_KEYS = {"host", "port", "user", "dbname", "service", "connect_timeout", "sslmode"}
_CONNECTION_KEYS |= {"sslrootcert", "sslcert", "sslkey", "passfile", "target_session_attrs"}
# An open literal runs to the end. SQLite takes "text" for a literal too, unless it names a column.
_SQL_TEXT = re.compile(
    r"""(?P<name>(?:\b(?:from|join|as)\s+|\.)"(?:[^"]|"")*")|(?P<comment>--[^\n]*|/\*.*\*/|/\*.*)"""
    r"""|\be'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?|"(?:[^"]|"")*"?|(\$\w*\$).*?(?:\3|\Z)""",
    re.IGNORECASE | re.DOTALL,
)
#: Shorter parts of a path or query are too likely to be ordinary words of a message.
_LEAST_TOKEN_LENGTH = 8


def is_address(source: str) -> bool:
    return bool(_ADDRESS.match(source))


def is_web_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def redact(source: str) -> str:
    """The scheme, the host, and the file's or database's name. A local path stays as it is."""
    if source.startswith("delta:"):
        return "delta:" + redact(source.removeprefix("delta:"))
    if not (address := _ADDRESS.match(source)):
        return HIDDEN if _MISTYPED.search(source) and not os.path.lexists(source) else source
    scheme, authority, path, rest = address.groups()
    kind, host = scheme.lower().partition("+")[0], authority.rpartition("@")[2]
    if kind in _LOCAL_SCHEMES and not authority:
        return f"{scheme}://{path}"
    # A password with a bare / ? or # in it leaves no way to tell where the host begins.
    if not _HOST.fullmatch(host) or (":" in authority and "@" in path + rest):
        return f"{scheme}://{HIDDEN}"
    folder, _, name = path.partition(";")[0].rpartition("/")
    if kind == "s3":  # A key opens nothing without credentials.
        return f"{scheme}://{host}{path.partition(';')[0]}"
    if kind.rpartition(":")[2] in ("postgres", "postgresql"):
        harmless = not folder and re.fullmatch(r"[\w.%-]+", name)
    elif is_web_address(source):
        harmless = _FILE_NAME.fullmatch(name)
    else:  # Some services put their token where the host would be.
        return f"{scheme}://{HIDDEN}"
    kept = [HIDDEN] if folder or (name and not harmless) else []
    return "/".join([f"{scheme}://{host}", *kept, *([name] if harmless else [])])


def connectable(address: str) -> str:
    """A server's `address` with what it takes to reach it again, apart from the password."""
    shown = redact(address)
    if not (parts := _ADDRESS.match(address)) or shown.endswith(f"://{HIDDEN}"):
        return shown
    scheme, authority, path, rest = parts.groups()
    login, _, host = authority.rpartition("@")
    user = f"{login.partition(':')[0]}@" if login and not is_web_address(address) else ""
    pairs = [pair for pair in parse_qsl(rest[1:].partition("#")[0]) if pair[0] in _CONNECTION_KEYS]
    return f"{scheme}://{user}{host}{path.partition(';')[0]}?{urlencode(pairs)}".removesuffix("?")


def mask_literals(sql: str) -> str:
    """`sql` without its comments and the content of its text literals."""
    return _SQL_TEXT.sub(
        lambda text: text["name"] or ("" if text["comment"] else f"'{HIDDEN}'"), sql
    )


#: For each setting or argument that may hold a secret, what makes it safe to show.
MASKS: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(("source", "test", "out", "exports", "notify"), redact),
    **dict.fromkeys(("query", "protect"), mask_literals),
}


def public(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` as they may be stored or shown."""
    return map_sensitive(settings, lambda name, text: MASKS[name](text))


def map_sensitive(settings: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    """`settings` with `change(name, text)` for each text that may hold a secret."""

    def changed(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [changed(name, one) for one in value]
        return change(name, value) if isinstance(value, str) else value

    return {n: changed(n, value) if n in MASKS else value for n, value in settings.items()}


def scrub(message: str, source: str) -> str:
    """A library's `message` without the parts of `source` that `redact` leaves out."""
    shown = redact(source)
    tokens = re.split(r"[/?#&;=:@\s]", source) + re.findall(r"=([^&;]*)", source)
    found = {token for token in tokens if len(token) >= _LEAST_TOKEN_LENGTH and token not in shown}
    if shown != source:
        found.update(re.findall(r"(?://|^)[^:/@]*:(?!//)(.+)@", source))
        found.update(re.findall(r"(?i)(?:password|pwd) ?= ?([^&;\s]+)", source))
    spellings = {spell(token) for token in found for spell in (str, unquote, unquote_plus)}
    return _without(message.replace(source, shown), spellings)


def scrub_literals(message: str, sql: str) -> str:
    """A database's `message` without the text literals of `sql`, or the words in them."""
    literals = [text[0] for text in _SQL_TEXT.finditer(sql) if not text["name"]]
    return _without(message, {word for text in literals for word in re.findall(r"\w{3,}", text)})


def _without(message: str, secrets: set[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message
