"""The names of conversation files, and the directories of conversations and of sync state."""

import os
import zlib

from awiki.core import app_directories

# These directories are relative to the part of the vault that awiki manages.
TRANSCRIPT_DIRECTORY = "raw/sessions"
# Below the transcripts, so that it shares their permissions, .gitignore pattern and search rank.
CHRONICLE_DIRECTORY = f"{TRANSCRIPT_DIRECTORY}/chronicle"
INCOMING_DIRECTORY = "incoming"
REGISTER_DIRECTORY = ".awiki-filed"

_HASH_DIGITS = 6
_PAGE_SUFFIX = "-chat-{}.md"
# The end of a summary page's file name, which identifies the page wherever a user moves it.
PAGE_SUFFIX_GLOB = _PAGE_SUFFIX.format("[0-9a-f]" * _HASH_DIGITS)
PAGE_SUFFIX_REGEX = PAGE_SUFFIX_GLOB.replace(".", r"\.")


def format_page_suffix(conversation_name: str) -> str:
    """Return the end of the file name of the summary page for `conversation_name`."""
    return _PAGE_SUFFIX.format(f"{zlib.crc32(conversation_name.encode()):08x}"[:_HASH_DIGITS])


def get_remote_vault_id(url: str) -> str:
    """Return the identifier of the remote vault at `url`, which no local vault's root equals.

    It has the form of a path because the name of the state directory is a hash of it, and
    installed versions have state under that name. Nothing is stored at the path.
    """
    return os.path.realpath(
        os.path.join(
            app_directories.get_state_directory(), "remotes", app_directories.hash_path(url)
        )
    )


def get_remote_state_directory(url: str) -> str:
    """Return the directory where this machine records what it has sent to the vault at `url`."""
    return os.path.join(
        app_directories.get_state_directory(),
        "vaults",
        app_directories.hash_path(get_remote_vault_id(url)),
    )
