"""Classifying the files of a vault into kinds, by path and by properties."""

import re

from awiki.markdown import logseq, names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.markdown.note import Note
    from awiki.vault.vault import Vault

NOTE = "note"
SOURCE = "source"
SESSION = "session"
THREAD = "thread"
CANVAS = "canvas"
GENERATED = "generated"
TEMPLATE = "template"
EXCLUDED = "excluded"
PRIVATE = "private"
SEARCHABLE_KINDS = (NOTE, SOURCE, SESSION, THREAD, CANVAS)
# A file of one of these kinds is private while a private page lists it in `sources`.
PRIVACY_INHERITING_KINDS = (SOURCE, SESSION)
THREADS_DIRECTORY = "threads"
HOME_PAGE = "Home.md"
SCHEMA_PAGE = "SCHEMA.md"

_KIND_BY_TYPE = {"conversation": SESSION, "lint-report": GENERATED, "janitor-report": GENERATED}


class Layout:
    """The classifier for one vault. `fingerprint` changes whenever any note's kind could."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._policy = vault.policy
        filters = vault.get_obsidian_settings("app").get("userIgnoreFilters")
        filters = filters if isinstance(filters, list) else []
        self._ignore_filters = [text for text in filters if text and isinstance(text, str)]
        templates_directory = str(
            vault.get_obsidian_settings("templates").get("folder") or ""
        ).strip("/")
        directory_kinds = [
            (templates_directory or "templates", TEMPLATE),
            (vault.get_managed_path("templates"), TEMPLATE),
            (vault.get_managed_path("incoming"), EXCLUDED),
            *((directory, EXCLUDED) for directory in logseq.BACKUP_DIRECTORIES),
            (vault.get_managed_path("raw/sessions"), SESSION),
            (vault.get_managed_path("raw"), SOURCE),
            (vault.get_managed_path(THREADS_DIRECTORY), THREAD),
        ]
        self._prefix_kinds = [
            (names.normalize_name(path) + "/", kind) for path, kind in directory_kinds
        ]
        self._generated_paths = {"index.md", "log.md"}
        self._generated_paths.update(
            map(vault.get_managed_path, ("index.md", "log.md", SCHEMA_PAGE))
        )
        privacy_rules = self._policy.private_directories, self._policy.hides_conversations
        self.fingerprint = repr((vault.root, self._ignore_filters, privacy_rules, directory_kinds))
        if self._policy.topic_scope:
            self.fingerprint += self._policy.topic_scope.fingerprint

    def classify_path(self, path: str) -> str:
        """Return the kind of the file at `path`, without reading it."""
        if self._policy.is_private_path(path):
            return PRIVATE
        if path in self._generated_paths:
            return GENERATED
        key = names.normalize_name(path)
        kind = next((kind for prefix, kind in self._prefix_kinds if key.startswith(prefix)), NOTE)
        if kind in SEARCHABLE_KINDS and any(
            _is_ignored(key, text) for text in self._ignore_filters
        ):
            return EXCLUDED
        return kind

    def classify_note(self, note: Note) -> str:
        """Return the kind of `note`, ignoring privacy that it inherits from a citing page."""
        if self._policy.is_private_note(note):
            return PRIVATE
        kind = self.classify_path(note.path)
        declared_type = note.get_property_text("type")
        # A user's own directory may be named `threads` too, so the type must confirm the kind,
        # unless the properties that would declare it do not parse.
        if kind == THREAD and declared_type != THREAD and not note.parse_error:
            kind = NOTE
        return _KIND_BY_TYPE.get(declared_type, kind) if kind == NOTE else kind

    def get_topic_directory(self, path: str) -> str:
        """Return the top directory of `path`, below the managed directory if it is in that."""
        directory, separator, _ = path.removeprefix(self.vault.get_managed_path("")).partition("/")
        return directory if separator else ""


def _is_ignored(path_key: str, ignore_filter: str) -> bool:
    """Match `path_key` against one of Obsidian's excluded files: `/regex/` or a path prefix."""
    if len(ignore_filter) > 2 and ignore_filter[0] == ignore_filter[-1] == "/":
        try:
            return bool(re.search(ignore_filter[1:-1], path_key, re.IGNORECASE))
        except re.error:
            return False
    return path_key.startswith(names.normalize_name(ignore_filter))
