"""Bearer tokens. Each has a name, a role and optional topics. Only its secret's hash is stored."""

import hmac
import re
import secrets
from collections.abc import Sequence

from awiki.api.operations import ADMIN, READER, WRITER
from awiki.core import dates, files
from awiki.core.errors import ConflictError, FormatError, NotFoundError, UsageError
from awiki.core.record import Record
from awiki.markdown import frontmatter, names
from awiki.server import settings
from awiki.vault.settings import SERVER_FILE

# In ascending order: each role has the permissions of those before it.
ROLES = (READER, WRITER, ADMIN)


# These hold files of every topic.
_RESERVED_DIRECTORIES = ("raw", "incoming", "templates")


class Token(Record):
    """`topics` is empty for a token that opens the whole vault."""

    name: str
    role: str
    created: str
    topics: Sequence[str] = ()


def parse_topics(value: object) -> list[str]:
    """Return the topics in `value`, a list or comma-separated text. Raises UsageError for none."""
    topics = [topic.strip("/") for topic in frontmatter.coerce_list(value)]
    if not topics:
        raise UsageError("topics is empty", hint="name at least one topic, or omit it")
    for topic in topics:
        segments = names.normalize_name(topic).split("/")
        if segments[0] in _RESERVED_DIRECTORIES or any(part[:1] in ("", ".") for part in segments):
            raise UsageError(f"{topic!r} is not a topic", hint="name a directory of pages")
    return list(dict.fromkeys(topics))


def create_token(name: str, role: str, topics: Sequence[str] = ()) -> str:
    """Create the token `name` with `role`, limited to any `topics`, and return its secret."""
    if topics and role == ADMIN:
        raise UsageError(
            "an admin changes the whole vault, so it cannot be limited to topics",
            hint="use the role writer",
        )
    if not re.fullmatch(r"[A-Za-z0-9][\w.@-]{0,63}", name, re.ASCII):
        raise UsageError(
            f"{name!r} cannot name a token", hint="use up to 64 letters, digits and _.@-"
        )
    secret = f"awiki_{secrets.token_hex(24)}"
    with settings.lock_settings():
        if name in settings.load_settings().tokens:
            raise ConflictError(
                f"there is a token {name}", hint=f"`awiki token revoke {name}` deletes it"
            )
        fields = {
            "role": role,
            **({"topics": parse_topics(list(topics))} if topics else {}),
            "created": dates.format_today(),
            "sha256": files.compute_sha256(secret.encode()),
        }
        settings.write_setting(["tokens", name], fields)
    return secret


def revoke_token(name: str) -> None:
    with settings.lock_settings():
        if name not in settings.load_settings().tokens:
            raise NotFoundError(f"there is no token {name!r}", hint="see `awiki token list`")
        settings.write_setting(["tokens", name], None)


def _parse_token(name: str, fields: dict[str, object]) -> Token:
    try:
        topics = parse_topics(fields["topics"]) if "topics" in fields else []
    except UsageError as error:
        raise FormatError(f"{SERVER_FILE}: the token {name}: {error}") from None
    role = str(fields.get("role", ""))
    role = WRITER if topics and role == ADMIN else role
    return Token(name, role, str(fields.get("created", "")), topics)


def list_tokens() -> list[Token]:
    return [_parse_token(name, fields) for name, fields in settings.load_settings().tokens.items()]


def find_token(secret: bytes) -> Token | None:
    """Return the token that has `secret`, or None. The settings are read on every call."""
    # Secrets are random, so a fast hash is sufficient.
    digest = files.compute_sha256(secret).encode()
    for name, fields in settings.load_settings().tokens.items():
        is_match = hmac.compare_digest(digest, str(fields.get("sha256")).encode())
        if is_match and fields.get("role") in ROLES:
            return _parse_token(name, fields)
    return None
