"""Finds credentials in URLs, data source names, cookie headers and `.pgpass` lines."""

import re
from collections.abc import Iterator

from awiki.core.secret_detection import Span, get_line_after, get_line_before, values

_MAX_LOGIN_LENGTH = 400
_URL_PASSWORD = (
    r"""://(?P<user>[^\s:/"'`]*+):(?!\d++/|\d{2,5}[?#])"""
    r"""(?P<password>(?:(?!://)[^\s"`\\]){1,400}?)@"""
    # A password may contain @, so the host must have a dot and a path, or follow the last @.
    r"""(?=[\w-]++\.[\w.:-]++/|(?![^\s"'`,]{0,200}@))"""
)
# `user:password` or Oracle's `user/password`, without a scheme.
_BARE_LOGIN = r"""(?:^|[\s"'`=(]|thin:)(?P<user>[\w.-]{1,60})[:/](?P<password>[^\s"'`/:]{4,100})$"""
_EMAIL_PASSWORD = r"""@[\w-]{1,60}\.[a-z.]{2,40}(:|[ ]/[ ])([^\s"'`]{6,64})"""
_DSN_HOSTS = ("tcp(", "unix(", "(", "//")
_ORACLE_PROGRAMS = ("sqlplus", "expdp", "impdp", "sqlldr", "rman ", "thin:")
_COOKIE_HEADER = r"""(?i)(?:cookies?[\\"'\]]{0,3}[ ]?[:=, ]|[ ]-b)[ ]*[\\"']{0,2}"""
_COOKIE = r"""[ ]?([\w.%\[\]-]{1,80})=\\?"?([^\s;"'`\\\0]*+)(?:\\?"(?=;))?(;?)"""
_PUBLIC_COOKIES = ("_g", "_fb", "_hj", "domain", "expires", "path", "samesite", "max-age")
_SESSION_COOKIES = ("sess", "sid", "auth", "token", "jwt", "remember", "login")
_PGPASS_LINE = (
    r"""(?:^|[\s"'])[\w.*-]+:(?:\d{4,5}|\*):[A-Za-z*][\w-]*:[A-Za-z*][\w.@-]*"""
    r""":([^\s"']+)(?:$|["'])"""
)


def find_login_passwords(text: str, offsets: list[int]) -> Iterator[Span]:
    """Find the password or token before each `@` at `offsets`."""
    scanned_end = 0
    for offset in offsets:
        if offset < scanned_end:
            continue
        before = get_line_before(text, offset, _MAX_LOGIN_LENGTH)
        word = before.rpartition(" ")[2]
        _, has_scheme, userinfo = word.rpartition("://")
        if not has_scheme:
            yield from _find_dsn_password(text, before, offset)
            yield from _find_email_password(text, offset)
        elif ":" in userinfo.partition("/")[0]:
            scheme_end = offset - len(userinfo) - len(has_scheme)
            if match := re.compile(_URL_PASSWORD, re.ASCII).match(text, scheme_end):
                scanned_end = match.end()
                user, password = match["user"], match["password"]
                if password == "x-oauth-basic":
                    yield "token", *match.span("user")
                elif not (values.is_placeholder(password) or _is_default_login(user, password)):
                    yield "password", *match.span("password")
        elif "/" not in userinfo and len(userinfo) >= 16 and _is_random_token(userinfo):
            yield "token", offset - len(userinfo), offset


def _is_random_token(value: str) -> bool:
    return values.is_token(value, quoted=True, strict=True)


def _is_default_login(user: str, password: str) -> bool:
    """Return whether the login is like `admin:admin`, where the user name shows the password."""
    return user == password and user.isalpha()


def _find_dsn_password(text: str, before: str, offset: int) -> Iterator[Span]:
    host = text[offset + 1 : offset + 8]
    is_dsn = host.startswith(_DSN_HOSTS) or any(name in before for name in _ORACLE_PROGRAMS)
    word = before.rpartition(" ")[2]
    is_host = host[:1].islower() or (host[:3].rstrip(".").isdigit() and host.count(".") >= 2)
    if not is_dsn and (not is_host or host.startswith("sha") or ":" not in word):
        return
    if match := re.search(_BARE_LOGIN, word[-170:]):
        password = match["password"]
        if not _is_default_login(match["user"], password) and (
            values.is_literal_password(password, quoted=True)
            if is_dsn
            else values.is_strong_password(password) and match["user"] != "mailto"
        ):
            yield "password", offset - len(password), offset


def _find_email_password(text: str, offset: int) -> Iterator[Span]:
    """Find the password after the email address that has its `@` at `offset`."""
    match = re.compile(_EMAIL_PASSWORD).match(text, offset)
    if not match:
        return
    value = match[2].rstrip(".,;)")
    # After a colon, a word is more often the path of `scp`.
    if values.is_strong_password(value) if match[1] == ":" else values.is_likely_password(value):
        yield "password", match.start(2), match.start(2) + len(value)


def find_cookies(text: str, offsets: list[int]) -> Iterator[Span]:
    """Find session values in the cookie headers, or curl's `-b` flags, that start at `offsets`."""
    end = 0
    for offset in offsets:
        if offset < end or not (header := re.compile(_COOKIE_HEADER).match(text, offset)):
            continue
        end = header.end()
        while cookie := re.compile(_COOKIE).match(text, end):
            name, value, end = cookie[1].lower(), cookie[2], cookie.end()
            is_session = any(word in name for word in _SESSION_COOKIES)
            if not name.startswith(_PUBLIC_COOKIES) and (
                values.is_token(value, quoted=True, strict=not is_session)
                or (is_session and values.is_strong_password(value))
            ):
                yield "cookie", *cookie.span(2)
            if not cookie[3]:
                break


def find_pgpass_passwords(text: str, offsets: list[int]) -> Iterator[Span]:
    """Find the password in each `host:port:database:user:password` with a port at `offsets`."""
    for offset in offsets:
        after = get_line_after(text, offset, 200)
        if after.partition(" ")[0].count(":") < 4:
            continue
        before = get_line_before(text, offset, 100)
        match = re.search(_PGPASS_LINE, before + after)
        if match and values.is_literal_password(match[1], quoted=False):
            start = offset - len(before)
            yield "password", start + match.start(1), start + match.end(1)
