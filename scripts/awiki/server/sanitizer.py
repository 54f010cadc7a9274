"""Removing private file names and the server's own paths from the free text of a response.

Operations apply the `AccessPolicy` to their structured results. Messages are free text,
so they are masked here; a conversation page's file name would reveal its title.
"""

import os
import re

from awiki.core import app_directories, platform
from awiki.core.record import Record
from awiki.vault import log_paths
from awiki.vault.access_policy import CONVERSATION_FILE_PATTERN
from awiki.vault.vault import Vault

# The result fields that hold awiki's own messages, as opposed to text quoted from the vault.
_MESSAGE_FIELDS = ("message", "remedy", "error", "warnings", "vault", "problem")


def sanitize_result[T](vault: Vault, result: T) -> T:
    """Return `result` with its messages masked."""
    _sanitize_message_fields(vault, result)
    return result


def _sanitize_message_fields(vault: Vault, value: object) -> None:
    """Apply `sanitize_message` in place to the `_MESSAGE_FIELDS` of every record in `value`."""
    if isinstance(value, list):
        for item in value:
            _sanitize_message_fields(vault, item)
    elif isinstance(value, Record):
        for field, item in value.as_dict().items():
            if field in _MESSAGE_FIELDS and isinstance(item, str):
                setattr(value, field, sanitize_message(vault.root, item))
            elif field in _MESSAGE_FIELDS and isinstance(item, list):
                setattr(value, field, [sanitize_message(vault.root, text) for text in item])
            else:
                _sanitize_message_fields(vault, item)


def sanitize_message(vault_root: str, message: str) -> str:
    """Return `message` without the server's directories and conversation page names."""
    if platform.IS_WINDOWS:
        # The message of an OSError has each backslash twice.
        message, vault_root = re.sub(r"\\+", "/", message), re.sub(r"\\+", "/", vault_root)
    if "/" not in message:
        return message
    message = re.sub(CONVERSATION_FILE_PATTERN, log_paths.PRIVATE_PLACEHOLDER, message)
    message = message.replace(f"{vault_root}/", "").replace(vault_root, "the vault")
    labels = {
        app_directories.get_cache_directory(): "(cache)",
        app_directories.get_state_directory(): "(state)",
        app_directories.get_config_directory(): "(config)",
        os.path.expanduser("~"): "~",
    }
    for native_directory, label in labels.items():
        directory = platform.to_slashes(native_directory)
        if directory != "/" and directory in message:
            message = re.sub(rf"(?<![\w/]){re.escape(directory)}(?![\w-])", label, message)
    return message
