"""Normalizing and comparing origins. An origin is the URL or path that identifies a source."""

__lazy_modules__ = ["urllib.parse"]

import re
from urllib.parse import quote, urlsplit, urlunsplit

from awiki.core.errors import AwikiError

_TRACKING_PARAMETER_PATTERN = (
    r"(?i)(?:utm_\w+|fbclid|gclid|gclsrc|dclid|gbraid|wbraid|msclkid|twclid|ttclid|yclid|igshid"
    r"|mc_cid|mc_eid|mkt_tok|_ga|_gl|_hsenc|_hsmi|ref_src|srsltid)(?:=|\Z)"
)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_UNESCAPED_CHARACTERS = "%/:@!$&'()*+,;=?[]"


def is_url(source: str) -> bool:
    return "://" in source and bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", source))


def is_http_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def normalize_url(url: str) -> str:
    """Return `url` in ASCII, without its fragment and tracking parameters.

    Raises AwikiError if `url` is not a valid http or https URL, or if it contains credentials.
    """
    if not is_http_url(url):
        raise AwikiError("only http and https URLs can be fetched")
    try:
        parts = urlsplit(url.strip())
        host = parts.netloc.lower().removesuffix(_DEFAULT_PORTS[parts.scheme])
        if "@" in host:
            raise AwikiError("the URL contains credentials; download the file and ingest that")
        if not parts.hostname or parts.port == 0:
            raise ValueError("the host is missing or the port is 0")
        query = "&".join(
            parameter
            for parameter in parts.query.split("&")
            if parameter and not re.match(_TRACKING_PARAMETER_PATTERN, parameter)
        )
        path, query = (quote(text, _UNESCAPED_CHARACTERS) for text in (parts.path or "/", query))
        return urlunsplit((parts.scheme, host.encode("idna").decode(), path, query, ""))
    except ValueError as error:
        raise AwikiError(f"the URL is not valid: {error}") from None


def get_comparison_key(origin: str) -> str:
    """Return a key that is equal for two spellings of the same `origin`.

    The order of query parameters is significant only among parameters with the same name.
    """
    if not is_http_url(origin):
        return origin
    try:
        base_url, _, query = normalize_url(origin).partition("?")
    except AwikiError:
        return origin
    return f"{base_url}?" + "&".join(sorted(query.split("&"), key=lambda p: p.partition("=")[0]))
