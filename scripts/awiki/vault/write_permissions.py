"""What a writer token may not change: instructions, configuration, and other topics."""

import os

from awiki.markdown import names
from awiki.vault import layout
from awiki.vault.access_policy import DIRECTORY_MARKER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.vault.vault import Vault

# Agents load files with these names from any directory that they work in.
_INSTRUCTION_FILE_NAMES = (
    *("AGENTS.md", "AGENTS.override.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md"),
    *("QWEN.md", "HERMES.md", "SKILL.md", "copilot-instructions.md", "opencode.json"),
)
_INSTRUCTION_FILE_KEYS = set(map(names.normalize_name, _INSTRUCTION_FILE_NAMES))
# Any other dot file at the root, such as `.claude/` or `.obsidian/`, is a program's configuration.
_WRITABLE_DOT_PREFIXES = (".trash/", ".gitignore", ".awiki-")


def is_instruction_file_name(file_name: str) -> bool:
    """Return whether an agent reads `file_name` as instructions, where names ignore case."""
    return names.normalize_name(file_name) in _INSTRUCTION_FILE_KEYS


def require_in_scope(vault: Vault, path: str) -> None:
    """Raise ForbiddenError unless the caller's topics permit writing `path`.

    Besides the files in scope, a caller may create a source or a copy in the vault's trash.
    """
    if not (scope := vault.policy.topic_scope):
        return
    real_path = vault.get_relative_path(path)
    can_create = scope.is_raw_path(real_path) or real_path.startswith(".trash/")
    is_new = not os.path.lexists(os.path.join(vault.root, real_path))
    if not (scope.has_file(real_path) or (can_create and is_new)):
        raise vault.policy.create_scope_error()


def is_protected_path(vault: Vault, path: str) -> bool:
    """Return whether `path` is the schema, a prompt, a template or an agent's instructions.

    So is the marker note of a private directory.
    The target of a symlink that has the name of one of them at the root is protected too.
    """
    real_path = vault.get_relative_path(path)
    key = names.normalize_name(real_path)
    if key.startswith("."):
        return not key.startswith(_WRITABLE_DOT_PREFIXES)
    root_paths = (vault.get_managed_path(layout.SCHEMA_PAGE), *_INSTRUCTION_FILE_NAMES)
    return (
        is_instruction_file_name(os.path.basename(key))
        or os.path.basename(key) == DIRECTORY_MARKER
        or layout.Layout(vault).classify_path(real_path) == layout.TEMPLATE
        or any(
            names.normalize_name(os.path.realpath(os.path.join(vault.root, root_path)))
            == names.normalize_name(os.path.join(vault.root, real_path))
            for root_path in root_paths
        )
    )
