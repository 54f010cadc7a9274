"""Restricting the files made from conversations to their owner, and keeping them out of git."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from awiki.core import files, templates
from awiki.vault import conversation_layout, settings
from awiki.vault.transaction import Transaction
from awiki.vault.vault import Vault

_PAGE_GLOB = f"*{conversation_layout.PAGE_SUFFIX_GLOB}"


def write_private_text(transaction: Transaction, path: str, text: str) -> None:
    """Write `text`, which the caller has redacted, to `path` with owner-only permissions."""
    transaction.write_file(path, text.encode(errors="replace"), files.PRIVATE_FILE_MODE)


def prepare_private_directory(
    vault: Vault, action: str, directory: str, ignore_patterns: Iterable[str] = ()
) -> None:
    """Create `directory` with owner-only permissions, and make git ignore all transcripts.

    `directory` is the transcript directory or one below it. `ignore_patterns` are added to
    .gitignore too. This is a separate transaction named `action`, which cannot be undone, so that
    undoing the write of a conversation does not revert .gitignore.
    """
    with Transaction(vault, action, undoable=False) as transaction:
        # `raw/` also holds sources, so it gets the default permissions.
        transcript_directory = vault.resolve_path(
            vault.get_managed_path(conversation_layout.TRANSCRIPT_DIRECTORY)
        )
        os.makedirs(os.path.dirname(transcript_directory), exist_ok=True)
        files.create_private_directory(vault.resolve_path(vault.get_managed_path(directory)))
        patterns = [f"/{conversation_layout.TRANSCRIPT_DIRECTORY}/", *ignore_patterns]
        _add_gitignore_patterns(transaction, patterns)


def build_ignore_patterns(vault: Vault, ordinary_paths: list[str]) -> list[str]:
    """Return the .gitignore patterns for summary pages, bundles and registers in `vault`.

    `ordinary_paths` are the other pages in the conversations' topic, which git must not ignore.
    """
    # The glob matches a page that was moved, and the topic's pattern a page that was renamed.
    directories = (conversation_layout.INCOMING_DIRECTORY, conversation_layout.REGISTER_DIRECTORY)
    patterns = [*(f"/{directory}/" for directory in directories), _PAGE_GLOB]
    topic = vault.get_setting("conversations.topic")
    if topic == settings.SETTINGS["conversations.topic"].default:
        patterns.append(f"/{topic}/**/*.md")
        patterns += [
            "!/" + re.sub(r"[\\\[*?]", r"\\\g<0>", path.removeprefix(vault.get_managed_path("")))
            for path in ordinary_paths
            if path.isprintable() and not fnmatchcase(path, _PAGE_GLOB)
        ]
    return patterns


def _add_gitignore_patterns(transaction: Transaction, patterns: list[str]) -> None:
    """Append `patterns` to awiki's .gitignore, except those present or commented out."""
    path = transaction.vault.get_managed_path(".gitignore")
    old_text = (transaction.read_bytes(path) or b"").decode(errors="surrogateescape")
    existing = {line.strip("# \t\ufeff") for line in old_text.splitlines()}
    if missing := [pattern for pattern in patterns if pattern not in existing]:
        addition = templates.render_template("sessions/gitignore", patterns="\n".join(missing))
        separator = "" if not old_text else "\n" if old_text.endswith("\n") else "\n\n"
        comment, _, pattern_lines = addition.partition("\n")
        if comment in old_text:
            separator, addition = separator[1:], pattern_lines
        text = old_text + files.match_line_endings(separator + addition, old_text)
        transaction.write_file(path, text.encode(errors="surrogateescape"))
