"""Keep passwords and tokens out of everything that is shown or stored."""

import re
from urllib.parse import unquote, unquote_plus

_ADDRESS = re.compile(r"[A-Za-z][\w+.:-]+://")
# A database password may hold an unescaped / ? # or @, so it runs to the host's own @.
_PASSWORD = re.compile(r"^[^:/?]*(:(?:[^?]*|(?!\d+[/?])[^@]*))@")
_WEB_USER = re.compile(r"^([^/?#]*@|[^:/?#]*:(?!\d*[/?#])[^@]*@)")
# PostgreSQL's `host=… password=…` is no source, but the refusal would repeat it.
_KEYWORD = re.compile(r"(^|[ ;])(password|pwd) ?= ?('[^']*'|\S+)", re.IGNORECASE)
_SECRET_KEY = re.compile(
    r"pass|pwd|secret|token|sig|credential|auth|jwt|key$|^code$|odbc_connect", re.IGNORECASE
)


# In a web address, a value this long is taken for a token whatever its key.
_TOKEN_LENGTH = 16


def is_address(source: str) -> bool:
    return bool(_ADDRESS.match(source))


def is_web_address(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def redact(source: str) -> str:
    """`source` without its secrets. One that has none comes back unchanged."""
    return _split(source)[0]


def scrub(message: str, source: str) -> str:
    """A library's `message` without the secrets of `source`."""
    found = _split(source)[1]
    spellings = {spell(secret) for secret in found for spell in (str, unquote, unquote_plus)}
    for secret in sorted(filter(None, spellings), key=len, reverse=True):
        message = message.replace(secret, "***")
    return message


def _split(source: str) -> tuple[str, list[str]]:
    if not is_address(source):
        return _KEYWORD.sub("", source), []
    scheme, _, rest = source.partition("://")
    found, web = [], is_web_address(source)
    # On the web, a user name alone is often a token.
    if match := (_WEB_USER if web else _PASSWORD).match(rest):
        found += re.split("[:@]", match[1])
        rest = rest[: match.start(1)] + rest[match.end(1) :]
    place, _, query = rest.partition("?")
    kept = []
    for pair in filter(None, query.split("&")):
        key, _, value = pair.partition("=")
        if _SECRET_KEY.search(unquote(key)) or (web and len(value or key) >= _TOKEN_LENGTH):
            found.append(value or key * (len(key) >= _TOKEN_LENGTH))
        else:
            kept.append(pair)
    if not found:
        return source, []
    return f"{scheme}://{place}" + ("?" + "&".join(kept) if kept else ""), found
