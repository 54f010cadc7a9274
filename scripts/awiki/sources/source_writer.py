"""Writing a prepared source to the vault: its archive files, and its new or merged page."""

# Creating a page needs neither `merge` nor `reingest`.
__lazy_modules__ = ["awiki.sources"]

import os
import posixpath
from collections.abc import Mapping
from functools import cached_property

from awiki.core import app_directories, dates, files
from awiki.core.errors import AwikiError, ConflictError
from awiki.core.record import Record
from awiki.markdown import frontmatter, names
from awiki.markdown.note import Note
from awiki.pages import placement, tag_vocabulary
from awiki.sources import (
    archive_io,
    decoding,
    extraction,
    formats,
    images,
    merge,
    origins,
    reingest,
    renderer,
    source_registry,
)
from awiki.sources.extraction import PreparedSource
from awiki.vault import archive
from awiki.vault.transaction import Transaction

# The Open Knowledge Format requires a type on every page.
_DEFAULT_TYPE = "source"


class IngestOptions(Record):
    """The validated keyword arguments of `ingest`, shared by all sources of a batch."""

    topic: str | None
    title: str | None
    tags: list[str]
    update: bool
    force: bool
    redact: bool
    tag_mode: str | None
    encoding: str | None
    project: str | None = None
    default_project: str = ""


class WriteResult(Record):
    """`action` is "created", "updated" or "unchanged"."""

    action: str
    page_path: str
    raw_path: str
    warnings: list[str]


class _PageTarget(Record):
    path: str
    title: str
    topic: str


def _is_raw_edited(contents: Mapping[str, object], raw_path: str) -> bool:
    """Return whether `contents` has a fetched merge base, which only an edited raw file needs."""
    return contents[archive.get_fetched_base_path(raw_path)] is not None


def _require_valid_properties(source: PreparedSource) -> None:
    """Reject Markdown whose properties do not parse, unless it is a download or was converted."""
    if source.fetcher != "http" and source.extension == ".md" and not source.original:
        Note("", source.text).require_valid_properties("the source")


def _is_archived_as_code(raw_path: str, source: PreparedSource) -> bool:
    """Return whether `raw_path` is `source` unconverted, as 0.1.0 archived `.rst` and `.vtt`."""
    return bool(formats.get_language(raw_path)) and raw_path.endswith(source.original_extension)


def _relocate_images(source: PreparedSource, raw_path: str) -> tuple[str, dict[str, bytes]]:
    """Return the text of `source` with its images archived for `raw_path`, and those images."""
    return images.relocate_images(
        source.text, source.images, archive.get_images_directory(raw_path)
    )


class SourceWriter:
    """Writes sources to the vault within one transaction."""

    def __init__(self, transaction: Transaction, options: IngestOptions) -> None:
        self._transaction = transaction
        self._vault = transaction.vault
        self._options = options
        self.registry = source_registry.SourceRegistry(self._vault)

    @cached_property
    def _path_allocator(self) -> placement.PathAllocator:
        return placement.PathAllocator(self._vault)

    @cached_property
    def _used_raw_stems(self) -> set[str]:
        return {
            names.normalize_name(archive.get_stem(raw_path))
            for raw_path in self.registry.by_raw_path
        }

    def write_source(self, source: PreparedSource) -> WriteResult:
        """Create or update the page of `source`. Raises AwikiError if the source is rejected."""
        options = self._options
        if source.fetcher == "local":
            if result := self._write_from_raw_file(source):
                return result
            self._reject_vault_file(source.origin)
        entry = self._find_entry(source)
        if entry and self._vault.policy.is_remote and not self.registry.can_read(entry):
            # An error would reveal that the private source exists.
            entry = None
        if not (entry and entry.pages):
            _require_valid_properties(source)
            return self._create_page(source, entry)
        if source.original and _is_archived_as_code(entry.raw_path, source):
            source = extraction.revert_to_code(source)
        self._check_encoding(entry, source)
        is_relabeled = options.update and (
            options.tags or options.title or options.project is not None
        )
        if self._is_unchanged(entry, source) and not is_relabeled:
            return WriteResult("unchanged", entry.pages[0], entry.raw_path, [])
        if not options.update:
            raise ConflictError(
                f"the source has changed since it was ingested as {entry.page}; "
                "pass --update to merge the changes"
            )
        _require_valid_properties(source)
        return self._update_page(source, entry)

    def _write_from_raw_file(self, source: PreparedSource) -> WriteResult | None:
        """Reingest or restore the page if `source` is one of the vault's raw files."""
        raw_path = app_directories.make_relative(source.origin, self._vault.root)
        entry = self.registry.by_raw_path.get(raw_path)
        if not entry:
            return None
        if entry.pages and self._options.update and self.registry.can_read(entry):
            result = reingest.merge_raw_into_page(
                self._transaction, entry.page, entry.raw_path, force=self._options.force
            )
            return WriteResult(result.action, result.path, result.raw, result.warnings)
        if source.original and _is_archived_as_code(entry.raw_path, source):
            source = extraction.revert_to_code(source)
        if not entry.pages and entry.raw_path.endswith(source.extension):
            return self._restore_page(source, entry)
        return None

    def _find_entry(self, source: PreparedSource) -> source_registry.SourceEntry | None:
        """Match `source` by origin, then by home-relative path, then by file name."""
        entry = self.registry.find_by_origin(source.origin)
        if not entry and source.fetcher == "local":
            entry = self.registry.find_by_home_relative_path(source.origin)
        if not entry and (same_name := self.registry.find_legacy_by_name(source.origin)):
            is_same_source = (
                self._options.update
                or not same_name.origin
                or self._is_unchanged(same_name, source)
            )
            entry = same_name if is_same_source else None
        return entry

    def _reject_vault_file(self, origin: str) -> None:
        """Raise AwikiError if `origin` is a private file, archived source or note of the vault."""
        path = app_directories.make_relative(origin, self._vault.root)
        if path == origin:
            return
        if self._vault.policy.is_private_path(path):
            raise AwikiError("the file is in a private directory of the vault")
        if path in self.registry.by_raw_path or names.is_within(
            path, self._vault.get_managed_path("raw/assets")
        ):
            raise AwikiError(
                "the file is an archived source; run `awiki reingest PAGE` to render its page"
            )
        is_in_inbox = posixpath.dirname(path) in map(
            self._vault.get_managed_path, ("raw", "incoming")
        )
        if names.is_note(path) and not is_in_inbox:
            raise AwikiError("the file is already a note of this vault")

    def _check_encoding(self, entry: source_registry.SourceEntry, source: PreparedSource) -> None:
        """Reject a guessed encoding for a file whose last ingest required --encoding."""
        is_guessed = source.encoding and source.fetcher != "http" and not self._options.encoding
        metadata = (
            archive.read_sidecar(self._vault, entry.raw_path)
            if is_guessed and entry.raw_path
            else None
        )
        accepted = ("", source.encoding, *decoding.DETECTABLE_ENCODINGS)
        if metadata and metadata.encoding not in accepted:
            raise AwikiError(
                f"the source was last decoded as {metadata.encoding}; pass --encoding again"
            )

    def _is_unchanged(self, entry: source_registry.SourceEntry, source: PreparedSource) -> bool:
        """Compare `source` with the sidecar's digests, else the raw text, else `render_hash`."""
        if (
            metadata := archive.read_sidecar(self._vault, entry.raw_path)
            if entry.raw_path
            else None
        ):
            if metadata.redacted and not self._options.redact:
                return False
            # A newer converter may render the same bytes differently, which only `update` applies.
            if source.data_digest == metadata.asset_sha256 and not (
                self._options.update or self._options.encoding
            ):
                return True
            if metadata.source_sha256:
                return metadata.source_sha256 == source.digest
            if source.data_digest in (metadata.sha256, metadata.asset_sha256):
                return True
        text, page = _relocate_images(source, entry.raw_path)[0], self._read_first_page(entry)
        if entry.raw_path:
            previous_text = archive_io.read_fetched_text(self._transaction, entry.raw_path, page)
            if previous_text is not None:
                return previous_text.strip("\n") == text.strip("\n")
        recorded_hash = page and page.get_property_text("render_hash")
        return renderer.render_source(source.extension, text).render_hash == recorded_hash

    def _read_first_page(self, entry: source_registry.SourceEntry) -> Note | None:
        return (
            Note(entry.pages[0], self._transaction.read_text(entry.pages[0]))
            if entry.pages
            else None
        )

    def _filter_valid_tags(self, source_tags: list[str]) -> tuple[list[str], list[str]]:
        """Return the valid `source_tags` in canonical form, and warnings for the invalid ones."""
        valid_tags, warnings = [], []
        for tag in source_tags:
            try:
                canonical, messages = tag_vocabulary.validate_tags(
                    self._vault, [tag], self._options.tag_mode
                )
            except AwikiError as error:
                canonical, messages = [], [f"skipped a tag: {error}"]
            valid_tags += canonical
            warnings += messages
        return tag_vocabulary.merge_tags([], valid_tags), warnings

    def _allocate_raw_path(self, page_path: str, extension: str) -> str:
        """Return an unused raw path whose sidecar and merge base belong to no other source."""
        # A counter would reveal that a source outside the caller's topics has the same name.
        suffix = f"-{os.urandom(4).hex()}" if self._vault.policy.topic_scope else ""
        name = f"{names.make_slug(names.get_stem(page_path))}{suffix}-source"
        while True:
            raw_path = self._path_allocator.allocate_path(
                self._vault.get_managed_path("raw"), name, extension
            )
            stem_key = names.normalize_name(archive.get_stem(raw_path))
            if stem_key not in self._used_raw_stems and not os.path.lexists(
                self._vault.resolve_path(archive.get_sidecar_path(raw_path))
            ):
                self._used_raw_stems.add(stem_key)
                return raw_path

    def _create_page(
        self, source: PreparedSource, orphan: source_registry.SourceEntry | None
    ) -> WriteResult:
        """Create the page of `source`. `orphan` is its entry if an earlier page was deleted."""
        raw_path = orphan.raw_path if orphan else ""
        self.registry.check_no_unparsable_page(source.origin, raw_path)
        target = self._choose_target(source)
        if not raw_path.endswith(source.extension):
            raw_path = self._allocate_raw_path(target.path, source.extension)
        contents, text, original_path = self._build_archive(source, raw_path, None)
        page_text, warnings = self._build_page(target, source.origin, raw_path, text, original_path)
        is_edited = _is_raw_edited(contents, raw_path)
        contents[target.path] = archive_io.set_edited_flag(page_text, is_edited=is_edited)
        entry = source_registry.SourceEntry(raw_path, [target.path], source.origin)
        return self._write_new_page(entry, contents, warnings)

    def _restore_page(
        self, source: PreparedSource, orphan: source_registry.SourceEntry
    ) -> WriteResult:
        """Recreate the deleted page of `orphan` from `source`, which is its raw file."""
        transaction, raw_path = self._transaction, orphan.raw_path
        self.registry.check_no_unparsable_page(orphan.origin or source.origin, raw_path)
        # Warnings about missing images do not apply, because the images are already archived.
        source.warnings.clear()
        target = self._choose_target(source.copy_with(name=source.name.replace("-source", "")))
        empty_page, metadata = Note(target.path, ""), archive.read_sidecar(self._vault, raw_path)
        original_path = archive.find_original_path(self._vault, empty_page, metadata)
        page_text, warnings = self._build_page(
            target, orphan.origin, raw_path, source.text, original_path
        )
        data = transaction.read_bytes(raw_path) or b""
        contents = archive_io.build_raw_edit_files(
            transaction, raw_path, empty_page, source.text, data, page_text
        )
        return self._write_new_page(orphan.copy_with(pages=[target.path]), contents, warnings)

    def _choose_target(self, source: PreparedSource) -> _PageTarget:
        """Choose the title and topic of a new page for `source`, and allocate its path."""
        rendered = renderer.render_source(source.extension, source.text)
        title = self._options.title or renderer.extract_title(rendered) or source.name
        if not title:
            raise AwikiError("the source has no heading to use as the title; pass --title")
        source_topic = rendered.get_property_text("topic")
        default_topic = source_topic if source_topic in self._vault.get_setting("topics") else None
        topic = placement.resolve_topic(self._vault, self._options.topic or default_topic)
        return _PageTarget(self._path_allocator.allocate_page_path(topic, title), title, topic)

    def _build_page(
        self, target: _PageTarget, origin: str, raw_path: str, raw_text: str, original_path: str
    ) -> tuple[str, list[str]]:
        """Return the text of a new page rendered from `raw_text`, and warnings."""
        rendered, today = renderer.render_source(raw_path, raw_text), dates.format_today()
        citations = frontmatter.coerce_citations(rendered.properties.get("sources"))
        source_tags, warnings = self._filter_valid_tags(rendered.property_tags)
        project = self._options.project
        if project is None:
            project = rendered.get_property_text("project") or self._options.default_project
        is_url = origins.is_http_url(origin)
        properties = {
            "title": target.title,
            "topic": target.topic,
            "tags": tag_vocabulary.merge_tags(source_tags, self._options.tags) or None,
            "type": rendered.get_property_text("type") or _DEFAULT_TYPE,
            "project": project or None,
            "created": rendered.get_property_text("created") or today,
            "updated": today,
            "sources": [*(f"[[{path}]]" for path in (raw_path, original_path) if path), *citations],
            "source_file": None if is_url else origin or None,
            **({"source_url": origin} if is_url else {}),
            "render_hash": rendered.render_hash,
        }
        return renderer.compose_page(rendered, properties), warnings

    def _write_new_page(
        self,
        entry: source_registry.SourceEntry,
        contents: Mapping[str, str | bytes | None],
        warnings: list[str],
    ) -> WriteResult:
        if self._transaction.read_bytes(entry.page) is not None:
            raise ConflictError(f"{entry.page} already exists")
        archive_io.write_files(self._transaction, contents)
        self._transaction.append_log(entry.origin or entry.raw_path, entry.page)
        self.registry.add_entry(entry)
        return WriteResult("created", entry.page, entry.raw_path, warnings)

    def _update_page(
        self, source: PreparedSource, entry: source_registry.SourceEntry
    ) -> WriteResult:
        options, transaction = self._options, self._transaction
        page = Note(entry.page, transaction.read_text(entry.page))
        raw_path = entry.raw_path or self._allocate_raw_path(page.path, source.extension)
        has_same_type = formats.get_language(raw_path) == formats.get_language(source.extension)
        if not has_same_type and not entry.is_legacy:
            raise AwikiError(
                f"the source's type ({source.extension}) no longer matches {raw_path}; "
                f"delete {page.path} first"
            )
        contents, text, _ = self._build_archive(source, raw_path, page)
        merged, warnings = merge.merge_page(transaction, page, raw_path, text, force=options.force)
        merged = merge.apply_labels(merged, page, options.title, options.tags, options.project)
        if merged == page.text and self._is_unchanged(entry, source):
            return WriteResult("unchanged", page.path, raw_path, warnings)
        is_edited = _is_raw_edited(contents, raw_path)
        contents[page.path] = archive_io.set_edited_flag(merged, is_edited=is_edited)
        archive_io.write_files(transaction, contents)
        transaction.append_log(source.origin, page.path, action="update")
        self.registry.add_entry(entry.copy_with(raw_path=raw_path, origin=source.origin))
        return WriteResult("updated", page.path, raw_path, warnings)

    def _build_archive(
        self, source: PreparedSource, raw_path: str, page: Note | None
    ) -> tuple[dict[str, str | bytes | None], str, str]:
        """Return the archive's contents by path, the text to render, and the original's path.

        Manual edits of an existing raw file are merged with the new content of `source`.
        """
        transaction = self._transaction
        fetched_text, image_files = _relocate_images(source, raw_path)
        raw_text, current_text = fetched_text, archive_io.read_archived_text(transaction, raw_path)
        if current_text is not None:
            base = archive_io.read_fetched_text(transaction, raw_path, page)
            raw_text = merge.merge_text(
                raw_path, base, current_text, fetched_text, force=self._options.force
            )
        is_edited = raw_text != fetched_text
        # A secret that the user typed into the raw file stays there, but is not copied elsewhere.
        redacted_text = (
            transaction.redact_secrets(raw_text, keep=fetched_text) if is_edited else raw_text
        )
        original_path = self._choose_original_path(source, raw_path, page or Note("", ""))
        metadata = archive.Sidecar(
            source=source.origin,
            fetcher=source.fetcher,
            ingested=archive_io.make_timestamp(),
            sha256=files.compute_sha256(raw_text.encode()),
            source_sha256=source.digest,
            asset=original_path,
            asset_sha256=files.compute_sha256(source.original) if source.original else "",
            encoding=source.encoding,
            edited=archive_io.make_timestamp() if is_edited else "",
            redacted=", ".join(source.redacted),
            withheld=", ".join(source.withheld),
        )
        contents: dict[str, str | bytes | None] = {
            **image_files,
            **({original_path: source.original} if original_path else {}),
            raw_path: raw_text,
            archive.get_rendered_base_path(raw_path): redacted_text,
            archive.get_fetched_base_path(raw_path): fetched_text if is_edited else None,
            archive.get_sidecar_path(raw_path): archive_io.format_sidecar(
                transaction, raw_path, metadata
            ),
        }
        return contents, redacted_text, original_path

    def _choose_original_path(self, source: PreparedSource, raw_path: str, page: Note) -> str:
        """Return the existing or a new path for `source.original`, or "" if there is none."""
        if not source.original:
            return ""
        existing = archive.find_original_path(
            self._vault, page, archive.read_sidecar(self._vault, raw_path)
        )
        if existing.endswith(source.original_extension):
            return existing
        name = archive.get_stem(raw_path).replace("-source", "-original")
        directory = self._vault.get_managed_path("raw/assets")
        return self._path_allocator.allocate_path(directory, name, source.original_extension)
