"""Finds passwords that a command line passes by a short flag or through a pipe."""

import re
from collections.abc import Iterator

from awiki.core.secret_detection import Span, get_line_after, get_line_before

_MAX_COMMAND_LENGTH = 300
# For each flag, the programs and subcommands in which it introduces a password.
_PROGRAMS = {
    "-p": ("sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore", "mongoexport",
           "mongoimport", "cqlsh", "cypher-shell", "unlock-keychain", "create-keychain", "useradd",
           "rabbitmqadmin"),
    "-P": ("sqlcmd", "bcp", "isql", "ipmitool", "zip", "unzip", "mosquitto_pub", "mosquitto_sub"),
    "-a": ("redis-cli", "valkey-cli", "redis-benchmark"),
    "-w": ("ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami",
           "add-generic-password", "add-internet-password"),
    "-k": ("openssl",),
    "-N": ("ssh-keygen",),
    "-s": ("slappasswd",),
    "-A": ("snmpwalk", "snmpget"),
    "-X": ("snmpwalk", "snmpget"),
}  # fmt: skip
# These take `-pPASSWORD`, and prompt for the password if a space follows `-p`.
_ATTACHED_PROGRAMS = ("mysql", "mariadb", "7z", "rar", "unrar", "sshpass")
# These take `user:password` or `user%password` after `-u`, `-U` or `-a`.
_LOGIN_PROGRAMS = {"curl", "http", "https", "xh", "lftp", "smbclient", "rpcclient", "ab"}
_USER_FLAGS = (" -u ", " -U ", " --user", " -l ", " -D ")
_ARGUMENT = (
    r"""[ =]?[ ]*(?:\\?(["'])(?P<quoted>(?:(?!\\?\1)[^\r\n]){1,200})"""
    r"""|(?P<bare>[^\s"'`\\\0]{1,200}))"""
)
_PIPED_VALUE = r"""echo (?:-n )?["']?(?:[\w.-]+:)?([^\s"'|]{1,200})["']? ?\|[^|]*$"""


def find_password_arguments(text: str, offsets: list[int]) -> Iterator[Span]:
    """Find the passwords after the flags at `offsets`, each of which is the offset of " -"."""
    for offset in offsets:
        after = get_line_after(text, offset + 1, _MAX_COMMAND_LENGTH)
        word = after.partition(" ")[0]
        flag = "--user" if word.startswith("--") else word[:2]
        command = _get_command(text, offset)
        programs = {word.strip("`\"'$(").rpartition("/")[2] for word in command.split()}
        is_attached = len(word) > len(flag)
        if word == "-S" and "sudo" in programs:
            yield from find_piped_password(text, offset)
        elif word == "-AsPlainText":
            if match := re.search(r"""SecureString (?:-String )?["']([^"']+)["']$""", command):
                yield from _check_password(match[1], offset - 1 - len(match[1]), is_literal=True)
        elif flag == "-b" and "curl" in programs:
            from awiki.core.secret_detection import connections

            yield from connections.find_cookies(text, [offset])
        elif flag in ("-u", "-U", "-a", "--user") and not _LOGIN_PROGRAMS.isdisjoint(programs):
            value, start = _read_argument(text, offset + 1 + len(flag))
            if login := re.fullmatch(r"([\w.@\\/+-]*)[:%,](.*)", value):
                if login[2] and login[1] != login[2]:
                    yield from _check_password(login[2], start + login.start(2), is_literal=True)
                elif len(login[1]) >= 20:
                    yield from _check_password(login[1], start, is_literal=False)
        else:
            if is_attached:
                is_known = flag == "-p" and any(p.startswith(_ATTACHED_PROGRAMS) for p in programs)
                is_known |= flag == "-P" and "sqlcmd" in programs
            else:
                is_known = not programs.isdisjoint(_PROGRAMS.get(flag, ()))
                # After `sshpass -p PASSWORD`, `-p` is the port of ssh.
                is_known &= f" {flag} " not in command and not programs & {"run", "mkdir"}
            has_user = any(user_flag in command + " " + after for user_flag in _USER_FLAGS)
            if is_known or (has_user and word in ("-p", "-P", "-w", "-pw")):
                value, start = _read_argument(text, offset + 1 + len(flag if is_known else word))
                yield from _check_password(value, start, is_literal=is_known)


def find_piped_password(text: str, offset: int) -> Iterator[Span]:
    """Find the password that `echo` pipes into the command at `offset`."""
    before = get_line_before(text, offset, _MAX_COMMAND_LENGTH)
    command = before.rpartition("|")[2] + get_line_after(text, offset, 40)
    if any(word in command for word in ("passw", "sudo -S", "login", "secret")) and (
        match := re.search(_PIPED_VALUE, before)
    ):
        start = offset - len(before) + match.start(1)
        yield from _check_password(match[1], start, is_literal="chpasswd" in command)


def _get_command(text: str, offset: int) -> str:
    """Return the simple command that ends at `offset`, with its continuation lines."""
    command = text[max(0, offset - _MAX_COMMAND_LENGTH) : offset]
    command = command.replace("\\\r\n", " ").replace("\\\n", " ")
    for separator in ("\n", " | ", "&& ", "; "):
        command = command.rpartition(separator)[2]
    return command


def _read_argument(text: str, offset: int) -> tuple[str, int]:
    """Return the shell word at `offset` without its quotes, and its own offset."""
    if not (match := re.compile(_ARGUMENT).match(text, offset)):
        return "", offset
    if match["quoted"]:
        return match["quoted"], match.start("quoted")
    return match["bare"].rstrip(";,.)"), match.start("bare")


def _check_password(value: str, start: int, *, is_literal: bool) -> Iterator[Span]:
    """Yield the span of `value` if it is a password. With `is_literal`, a plain word is one."""
    from awiki.core.secret_detection import values

    if not value or value[0] == "-" or (not value.strip("0123456789:") and len(value) != 6):
        return
    if (
        values.is_literal_password(value, quoted=" " not in value)
        if is_literal
        else values.is_strong_password(value)
        or (value.isalnum() and values.is_password(value))
        or values.is_token(value, quoted=True, strict=True)
    ):
        yield "password", start, start + len(value)
