"""Finds generated tokens of unknown formats, by their shape and the words before them."""

import re
from collections.abc import Iterator

from awiki.core.secret_detection import (
    MARKER_PREFIX,
    Span,
    get_escape_length,
    get_line_after,
    get_line_before,
    names,
    values,
)

_CONTEXT_LENGTH = 100
_MAX_WORD_DISTANCE = 8
_MIN_LENGTH = 16
# A provider's prefix, such as `acme_live_`, before a long generated part.
_PREFIXED_TOKEN = r"((?:[a-z][a-z0-9]{1,11}[_-]){1,3})([A-Za-z0-9]{20}[\w-]*)"
_SECRET_PREFIX_WORDS = {"sk", "pat", "api", "key", "secret", "token", "live", "ak", "rk"}
_PUBLIC_PREFIX_WORDS = {
    "pk", "pub", "public", "cs", "msg", "req", "call", "toolu", "chatcmpl", "resp", "file", "run",
    "sha1", "sha256", "sha384", "sha512", "md5", "id", "phc", "srvtoolu",
}  # fmt: skip
_SIGNED_URL_PARAMETERS = {"sig", "signature", "key", "code", "appid", "ticket", "hmac", "sas"}
_SESSION_NAMES = ("sessid", "jsessionid", "connect.sid", "_session", "session_cookie")
_SECRET_URL_PARTS = (
    "//hook", "/hooks/", "webhook/", "webhooks/", "/reset", "/magic", "/token/", "/key/",
    "infura.io/", "alchemy.com/", "quiknode.pro/", "hc-ping.com/",
)  # fmt: skip
_PASSWORD_HASH = r"\$(?:2[abxy]|apr1|[156y]|argon2i?d?)\$[\w$./+=,]{20,200}"
_CONNECTORS = {"is", "was", "to", "now", "with", "use", "using"}


def find_random_tokens(text: str, runs: list[tuple[int, int]]) -> Iterator[Span]:
    """Find the secrets among `runs`, the offsets of long runs of token characters."""
    for start, end in runs:
        before = get_line_before(text, start, _CONTEXT_LENGTH)
        start += get_escape_length(text, start)
        value = text[start:end].rstrip(".")
        chunk = before.rpartition(" ")[2]
        if (chunk.endswith(":") and value.startswith("//")) or (
            "://" in chunk and chunk[-1] == "@"
        ):
            yield from _find_path_token(value, start)
            continue
        if "$" in chunk[-40:]:
            yield from _find_password_hash(text, start - len(chunk), chunk)
        # A word that code joins from string literals is a test fixture.
        is_fragment = before.endswith('" + "') and not before.endswith(' " + "')
        if len(value) < _MIN_LENGTH or value[0] == "-" or MARKER_PREFIX in value or is_fragment:
            continue
        if kind := _classify_token(text, start, value, chunk):
            end = start + len(value)
            padding = re.compile(r"(?:[=~|]|%[0-9A-Fa-f]{2})?(?:(?<=\w)[\w%+/-]{1,400})?=*")
            match = padding.match(text, end) if text[end : end + 1] in "=%" else None
            yield kind, start, match.end() if match else end


def _find_path_token(url: str, start: int) -> Iterator[Span]:
    """Find the token that ends the path of a webhook or a one-time link."""
    path, _, token = url.rstrip("/").rpartition("/")
    if (
        len(token) >= 20
        and not path.startswith("//github.com/")
        and any(part in path.lower() + "/" for part in _SECRET_URL_PARTS)
        and values.is_token(token, quoted=True, strict=True)
    ):
        yield "webhook", start + len(path) + 1, start + len(path) + 1 + len(token)


def _find_password_hash(text: str, chunk_start: int, chunk: str) -> Iterator[Span]:
    """Find the hash in a line of `/etc/shadow` or `.htpasswd`, which starts with `chunk`."""
    offset = chunk_start + chunk.find(":$") + 1
    if ":$" in chunk and (match := re.compile(_PASSWORD_HASH).match(text, offset)):
        yield "password", *match.span()


def _classify_token(text: str, start: int, value: str, chunk: str) -> str:
    """Return the kind of secret that `value`, at `start` and directly after `chunk`, is, or ""."""
    if "://" in chunk and not chunk.endswith(("=", "%")):
        return ""
    kind = _classify_by_context(text, start, value, is_parameter="?" in chunk)
    if not kind and "://" not in chunk and not text.startswith(("(", "="), start + len(value)):
        kind = _classify_by_prefix(value)
    is_strict = kind != "authorization"
    return kind if kind and values.is_token(value, quoted=False, strict=is_strict) else ""


def _classify_by_prefix(value: str) -> str:
    if len(value) < 24 or not value[:2].islower() or "/" in value or "." in value:
        return ""
    if not (match := re.fullmatch(_PREFIXED_TOKEN, value[:400])):
        return ""
    words, body = match[1].replace("-", "_").split("_"), match[2]
    if not _PUBLIC_PREFIX_WORDS.isdisjoint(words) or "cache" in words:
        return ""
    is_secret = not _SECRET_PREFIX_WORDS.isdisjoint(words) or (
        len(body) >= 32 and values.is_high_entropy(body)
    )
    return "api-key" if is_secret and values.is_random(body[:20]) else ""


def _classify_by_context(text: str, start: int, value: str, *, is_parameter: bool) -> str:
    context = text[max(0, start - _CONTEXT_LENGTH) : start]
    head, _, line = context.rpartition("\n")
    if not line.strip(" \t\"'`->"):
        # A value alone on its line belongs to the line that introduces it.
        line = head.rstrip().rstrip("`").rstrip().rpartition("\n")[2]
        is_alone = not get_line_after(text, start + len(value), 8).strip("=\"'`,; ")
        line = line + " :" if is_alone and "=" not in line[:-1] else ""
    line = line.rpartition(MARKER_PREFIX)[2].partition(" ")[2] if MARKER_PREFIX in line else line
    line = line.rpartition(". ")[2]
    phrases = line.replace("&", " ").replace("?", " ").replace(";", " ").split()
    last_phrase = next((phrase for phrase in reversed(phrases) if phrase.strip("=:\"'`|*")), "")
    name = last_phrase.strip("=:\"'`|*")
    is_assigned = line.rstrip(" \"'`*").endswith(("=", ":"))
    # `parent_session: ID` refers to a session. A cookie is `app_session=...` or `_app_session`.
    is_reference = name.endswith("_session") and name[0] != "_" and line.rstrip(" \"'`*")[-1] == ":"
    if is_assigned and name.lower().endswith(_SESSION_NAMES) and not is_reference:
        return "cookie"
    if is_parameter and is_assigned and name.lower().rpartition("-")[2] in _SIGNED_URL_PARAMETERS:
        return "signature" if "sig" in name.lower() else names.TOKEN
    if name.lower() in ("basic", "bearer", "token", "bot", "apikey") and (
        "authorization" in line.lower() or name.lower() == "bearer"
    ):
        return "authorization"
    is_hash = values.is_hexadecimal(value) or not any(map(str.isupper, value))
    if value.isupper() and len(value) == 40 and is_hash and not is_assigned:
        return ""  # The fingerprint of a PGP key.
    # Any word can occur by chance in encoded data.
    phrases = [phrase for phrase in phrases if not _is_encoded_data(phrase)]
    words = names.split_words(" ".join(phrases[-1:] if is_parameter else phrases))
    words = words[-_MAX_WORD_DISTANCE:]
    for distance, word in enumerate(reversed(words)):
        if word in names.METADATA_WORDS or word in names.PUBLIC_QUALIFIERS - {"is", "use"}:
            return ""
        kind = names.get_word_kind(word)
        if not kind or word in ("pass", "pin", "identified") or (word == "login" and distance):
            continue
        previous_word = words[-distance - 2] if distance + 2 <= len(words) else ""
        if previous_word in names.PUBLIC_QUALIFIERS - {"is", "use"}:
            return ""
        is_connected = distance == 0 or is_assigned or words[-1] in _CONNECTORS
        if kind == names.KEY and not names.is_secret_key(word, previous_word):
            # An unqualified key is more often a public key, a cache key or an identifier.
            is_stated = is_connected and (len(phrases) > 1 and bool(previous_word))
            is_hash_length = len(value) in (32, 36, 40)
            return kind if (is_stated and is_hash_length if is_hash else is_connected) else ""
        if kind == names.LOGIN:
            kind, is_connected = names.TOKEN, is_connected and distance <= 1
        return kind if is_connected or not is_hash else ""
    return _classify_without_name(text, start, value, name if is_assigned else "")


def _is_encoded_data(phrase: str) -> bool:
    return phrase.replace("+", "").replace("/", "").rstrip("=").isalnum() and (
        (len(phrase) >= 20 and values.is_high_entropy(phrase)) or len(phrase) >= 50
    )


def _classify_without_name(text: str, start: int, value: str, variable: str) -> str:
    """Classify `value` when no secret's name precedes it. It is assigned to `variable`, if any."""
    after = get_line_after(text, start + len(value), 40).lower().strip("`\"'").split()
    if after[:1] in (["as"], ["is"]) and not values.is_hexadecimal(value):
        kinds = {names.get_word_kind(word.strip(".,")) for word in after[1:5]}
        if kinds & {names.TOKEN, names.SECRET} or (names.KEY in kinds and "api" in after):
            return names.TOKEN
    if len(value) == 40 and "AKIA" in text[max(0, start - 60) : start]:
        return "aws-key"
    is_variable = variable.isupper() and variable.isidentifier() and "_" in variable
    return (
        names.SECRET if is_variable and len(value) >= 24 and values.is_high_entropy(value) else ""
    )
