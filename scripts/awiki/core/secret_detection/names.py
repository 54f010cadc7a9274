"""Decides from a variable, field or option name whether its value is a secret."""

from awiki.core.secret_detection import MARKER_PREFIX, NON_LATIN_NAMES

NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.ñ"
PASSWORD, SECRET, TOKEN, KEY, LOGIN = "password", "secret", "token", "key", "login"

_PASSWORD_SUFFIXES = (
    "password", "passwd", "passphrase", "passcode", "pwd", "passwort", "kennwort", "wachtwoord",
    "contraseña", "contrasena", "senha", "dbpass", "storepass", "keypass", "requirepass", "sshpass",
    "masterauth", "rootpw", "bindpw", "userpass", "adminpass", "rootpass",
)  # fmt: skip
_KINDS = {
    **dict.fromkeys(("pass", "pw", "passe", "passwords", "pin", "identified"), PASSWORD),
    **dict.fromkeys(("psk", "salt", "pepper", "hmac", "secrets", "encrypt", "fernet"), SECRET),
    **dict.fromkeys(("pat", "jwt", "bearer", "authorization", "tokens"), TOKEN),
    **dict.fromkeys(("cred", "creds", "credential", "credentials", "auth", "login"), LOGIN),
    "authenticate": LOGIN,
}
_SECRET_KEY_QUALIFIERS = (
    "api", "access", "account", "admin", "app", "application", "auth", "client", "consumer",
    "deploy", "encryption", "hmac", "jwt", "licence", "license", "master", "priv", "private",
    "recovery", "secret", "service", "shared", "signing", "subscription", "webhook", "write",
)  # fmt: skip
_SECRET_QUALIFIERS = (*_SECRET_KEY_QUALIFIERS, "cookie", "session", "token", "totp")
# Before the secret word, these make the name a flag, a reference or a public value.
PUBLIC_QUALIFIERS = {
    "allow", "ask", "cache", "continuation", "existing", "forgot", "foreign", "has", "host",
    "idempotency", "is", "next", "no", "object", "page", "partition", "primary", "proxy", "pub",
    "public", "publishable", "pull", "require", "routing", "row", "show", "site", "skip", "sort",
    "use", "uwsgi", "fastcgi", "grpc", "gpg", "pgp",
}  # fmt: skip
# After the secret word, these make the name describe a secret.
METADATA_WORDS = {
    "address", "algorithm", "arn", "checksum", "cmd", "command", "commit", "count", "digest", "dir",
    "endpoint", "env", "error", "etag", "expiry", "field", "file", "fingerprint", "format", "guid",
    "hash", "header", "hint", "host", "id", "ids", "integrity", "label", "length", "manager",
    "method", "mode", "name", "path", "pattern", "policy", "prefix", "prompt", "provider", "ref",
    "regex", "rev", "revision", "serial", "sha", "size", "stdin", "store", "thumbprint", "timeout",
    "ttl", "type", "uri", "url", "user", "username", "uuid", "var", "version",
}  # fmt: skip
# After the secret word, these only tell one secret from another.
_VARIANT_WORDS = {
    "admin", "b", "base", "ci", "confirm", "confirmation", "data", "db", "dev", "development",
    "key", "live", "local", "new", "old", "plain", "primary", "prod", "production", "qa", "replica",
    "ro", "root", "rw", "secondary", "stage", "staging", "test", "uat", "v", "value",
}  # fmt: skip


def split_words(name: str) -> list[str]:
    """Return the lowercase words of `name`, in any naming convention, without digits."""
    characters, previous = [], " "
    for char, following in zip(name, name[1:] + " ", strict=False):
        if char.isupper() and (previous.islower() or following.islower()):
            characters.append(" ")
        characters.append(char if char.isalpha() else " ")
        previous = char
    return "".join(characters).lower().split()


def get_word_kind(word: str) -> str:
    """Return the kind of secret that the lowercase `word` denotes, or ""."""
    if word.endswith(_PASSWORD_SUFFIXES) and word not in ("nopasswd", "oldpwd"):
        return PASSWORD
    suffix_kinds = (kind for kind in (SECRET, TOKEN, KEY) if word.endswith(kind))
    kind = _KINDS.get(word) or next(suffix_kinds, "")
    return "" if kind == KEY and word != KEY and not is_secret_key(word, "") else kind


def is_secret_key(word: str, previous_word: str) -> bool:
    """Return whether `word`, which ends in "key", is a credential and not a dictionary key."""
    return (word.removesuffix(KEY) or previous_word).endswith(_SECRET_KEY_QUALIFIERS)


def classify_name(name: str, before: str) -> tuple[str, bool]:
    """Return the kind of secret that `name` denotes, or "", and whether the name is unambiguous.

    `before` is the text before `name` on its line, which can qualify it, as in "API key".
    """
    if name in NON_LATIN_NAMES:
        return PASSWORD, True
    if MARKER_PREFIX in name or name in ("PWD", "1Password", "1password"):
        return (PASSWORD, False) if name == "PWD" else ("", False)
    words = split_words(name)
    index = max((index for index, word in enumerate(words) if get_word_kind(word)), default=-1)
    if index < 0 or not METADATA_WORDS.isdisjoint(words[index + 1 :]):
        return "", False
    word, kind = words[index], get_word_kind(words[index])
    previous_word = words[index - 1] if index else ""
    is_unambiguous = _VARIANT_WORDS.issuperset(words[index + 1 :])
    if previous_word in PUBLIC_QUALIFIERS and (kind != PASSWORD or word == "pass"):
        return "", False
    previous_word = previous_word or before.rstrip().rpartition(" ")[2].lower()
    if kind == KEY:
        if previous_word.endswith(SECRET) or word.endswith("secretkey"):
            return SECRET, is_unambiguous
        if not is_secret_key(word, previous_word):
            return (KEY if index and name.isupper() else ""), False
    elif kind == SECRET:
        is_qualified = (word.removesuffix(SECRET) or previous_word).endswith(_SECRET_QUALIFIERS)
        is_unambiguous &= word != "secrets" and (name.isupper() or is_qualified)
    elif word in ("pass", "passe", "passwords", "pin"):
        is_unambiguous &= word == "pass" and (index > 0 or name.startswith("--"))
        is_unambiguous &= previous_word not in ("first", "second", "last", "render", "single")
    elif kind == PASSWORD:
        is_unambiguous &= previous_word not in PUBLIC_QUALIFIERS or name.isupper()
    return kind, is_unambiguous
