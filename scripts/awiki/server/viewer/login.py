"""Logins. The cookie holds a random session id, never a token's secret."""

import hmac
import secrets
import time

from awiki.core.record import Record
from awiki.server import tokens
from awiki.server.tokens import Token

SESSION_SECONDS = 30 * 86_400
_MAX_SESSIONS_PER_SECRET = 50


class Session(Record):
    """`secret` is checked again on each request, so that revoking a token ends its sessions."""

    id: str
    secret: str
    csrf_token: str
    expiry_time: float


def is_same_secret(secret: str, expected: str) -> bool:
    return hmac.compare_digest(secret.encode(errors="replace"), expected.encode())


class SessionStore:
    """The sessions of one server process.

    With an `owner_secret`, only that secret logs in, as the vault's owner. Otherwise the tokens
    of server.yaml do.
    """

    def __init__(self, owner_secret: str = "") -> None:
        self.owner_secret = owner_secret
        self._one_time_secret = ""
        self._sessions: dict[str, Session] = {}

    def create_one_time_secret(self) -> str:
        """Return a secret that logs the owner in once. Other users can read a browser's argv."""
        self._one_time_secret = secrets.token_urlsafe(24)
        return self._one_time_secret

    def create_session(self, secret: str) -> Session | None:
        """Return a new session, or None if `secret` is invalid."""
        if self._one_time_secret and is_same_secret(secret, self._one_time_secret):
            secret, self._one_time_secret = self.owner_secret, ""
        is_valid = (
            is_same_secret(secret, self.owner_secret)
            if self.owner_secret
            else tokens.find_token(secret.encode(errors="replace"))
        )
        if not is_valid:
            return None
        session_ids = [key for key, other in self._sessions.items() if other.secret == secret]
        if len(session_ids) >= _MAX_SESSIONS_PER_SECRET:
            self.delete_session(session_ids[0])
        session = Session(
            secrets.token_urlsafe(32),
            secret,
            secrets.token_urlsafe(32),
            time.time() + SESSION_SECONDS,
        )
        self._sessions[session.id] = session
        return session

    def find_session(self, session_id: str) -> tuple[Session | None, Token | None]:
        """Return the valid session `session_id`, or None, and its token. The owner has no token."""
        session = self._sessions.get(session_id)
        if not session or session.expiry_time < time.time():
            return None, None
        if self.owner_secret:
            return session, None
        token = tokens.find_token(session.secret.encode(errors="replace"))
        return (session if token else None), token

    def delete_session(self, session_id: str) -> None:
        self._sessions.pop(session_id, None)
