"""A reference's mirror: one note in scope `sources` per document, and a manifest."""

import os
import posixpath

from awiki.core import dates, files, templates
from awiki.core.errors import AwikiError, FormatError, issue_notice
from awiki.core.record import Record
from awiki.markdown import escape, frontmatter, link_edit, links, names, yaml_text
from awiki.markdown.link_resolver import LinkResolver
from awiki.markdown.note import Note
from awiki.pages import placement
from awiki.sources import archive_io, extraction, fetching, merge, renderer
from awiki.sources.subscriptions import note_lookup, registry, repositories
from awiki.vault import archive
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


class Manifest(Record):
    """`files` maps each file of the source to its digest. `commit` is "" for a web page."""

    url: str
    subpath: str
    commit: str
    updated: str
    files: dict[str, str]


def get_mirror_directory(vault: Vault, reference_id: str) -> str:
    return vault.get_managed_path(f"raw/refs/{reference_id}")


def get_manifest_path(vault: Vault, reference_id: str) -> str:
    return f"{get_mirror_directory(vault, reference_id)}/manifest.yaml"


def read_manifest(vault: Vault, reference_id: str) -> Manifest:
    """Return the manifest of `reference_id`, or an empty one if it is missing or invalid.

    That is safe, because each note records the file that it mirrors.
    """
    try:
        text = files.read_text(vault.resolve_path(get_manifest_path(vault, reference_id)))
        document = yaml_text.load_mapping(text or "")
    except FormatError:
        document = {}
    digests = document.get("files")
    fields = {name: frontmatter.coerce_text(document.get(name)) for name in Manifest._fields[:-1]}
    return Manifest(**fields, files=digests if isinstance(digests, dict) else {})


def format_manifest(manifest: Manifest) -> str:
    fields = yaml_text.dump_mapping(
        {name: value for name, value in manifest.as_dict().items() if value}
    )
    return templates.render_template("followed/manifest.yaml", fields=fields.rstrip())


# Maps each path in the source to its document, or to None if it could not be read.
type _Documents = dict[str, extraction.PreparedSource | None]

REPOSITORY_TYPE, PAGE_TYPE = "repository", "page"
_MIRROR_PROPERTY = "mirror_of"
_GENERATED_PROPERTIES = {"title", "description", _MIRROR_PROPERTY, "render_hash"}


def get_clone_path(vault: Vault, subscription: registry.Subscription) -> str:
    return os.path.join(vault.cache_dir, "refs", subscription.storage_key)


def get_subpath(subscription: registry.Subscription) -> str:
    return subscription.options.get("subpath", "")


def update_mirror(
    vault: Vault, subscription: registry.Subscription, options: registry.UpdateOptions
) -> registry.UpdateResult:
    """Fetch `subscription` without the vault lock, then write all changes in one transaction."""
    commit, documents = _fetch_documents(vault, subscription)

    def run_transaction() -> registry.UpdateResult:
        with Transaction(vault, "refs", background=options.background) as transaction:
            mirror = Mirror(transaction, subscription)
            return mirror.sync_notes(commit, documents, force=options.force)

    return retry_on_conflict(run_transaction)


def _fetch_documents(vault: Vault, subscription: registry.Subscription) -> tuple[str, _Documents]:
    """Return the commit hash, which is "" for a web page, and the documents of `subscription`."""
    address = repositories.validate_address(subscription.location)
    if subscription.options.get("type") == PAGE_TYPE:
        return "", {
            PAGE_TYPE: extraction.load_source(fetching.SourceLocation(address), redact=True)
        }
    clone_path = get_clone_path(vault, subscription)
    commit = repositories.update_clone(clone_path, address)
    documents: _Documents = {}
    for path, data in repositories.read_documents(clone_path, get_subpath(subscription)).items():
        file = extraction.sanitize_name(path)
        try:
            documents[file] = extraction.load_source(fetching.Upload(data, path), redact=True)
        except AwikiError as error:
            documents[file] = None
            # The hint after the semicolon names options of `ingest`, which `refs` does not have.
            issue_notice(f"skipped {file}: {str(error).partition(';')[0]}")
    return commit, documents


class Mirror:
    """The notes of one reference within a transaction. A `file` is a path in the source."""

    def __init__(self, transaction: Transaction, subscription: registry.Subscription) -> None:
        self._transaction = transaction
        self._subscription = subscription
        self._vault = transaction.vault
        self._directory = get_mirror_directory(self._vault, subscription.id)
        self._manifest_path = get_manifest_path(self._vault, subscription.id)
        self._manifest = read_manifest(self._vault, subscription.id)
        self._note_paths = note_lookup.find_tracked_notes(
            self._vault, _MIRROR_PROPERTY, subscription.id, self._directory
        )

    def sync_notes(
        self, commit: str, documents: _Documents, *, force: bool
    ) -> registry.UpdateResult:
        """Create, merge and delete notes to match `documents`, which were fetched at `commit`.

        Unless `force` is set, a note with a merge conflict is left unchanged and reported in
        `error`. It does not stop the other notes.
        """
        old_digests = self._manifest.files
        readable = {file: source for file, source in documents.items() if source}
        digests = {file: old_digests[file] for file in documents if file in old_digests}
        new_digests = {file: source.digest[:16] for file, source in readable.items()}
        # A note that the user deleted is not recreated until its source changes.
        new_files = [
            file
            for file, digest in new_digests.items()
            if file not in self._note_paths and (force or digest != old_digests.get(file))
        ]
        self._note_paths |= self._allocate_note_paths(new_files)
        resolver, errors = LinkResolver(documents), []
        for file, source in readable.items():
            try:
                if file in self._note_paths:
                    self._write_note(file, self._render_note(file, source, resolver), force=force)
                digests[file] = new_digests[file]
            except AwikiError as error:
                errors.append(str(error))
        for file, path in self._note_paths.items():
            if (
                file not in documents
                and not self._delete_unedited_note(file)
                and file in old_digests
            ):
                issue_notice(f"kept {path}, which was edited; its source was deleted")
        written_paths = sorted({*self._note_paths.values()} & {*self._transaction.changed_paths})
        changed_files = sorted(
            file
            for file in {*old_digests, *new_digests}
            if old_digests.get(file) != digests.get(file)
        )
        # A commit that changed no document must not cause a write to the vault.
        if written_paths or digests != old_digests:
            self._write_manifest(commit, digests)
        return registry.UpdateResult(
            self._subscription.id, changed_files, written_paths, error="\n".join(errors)
        )

    def delete_notes(self) -> tuple[list[str], list[str]]:
        """Delete the manifest and the unedited notes. Returns the deleted and the kept paths."""
        deleted: list[str] = []
        kept: list[str] = []
        for file, path in self._note_paths.items():
            (deleted if self._delete_unedited_note(file) else kept).append(path)
        self._transaction.delete_file(self._manifest_path)
        self._transaction.append_log(self._subscription.location, action="refs remove")
        return deleted, kept

    def _allocate_note_paths(self, new_files: list[str]) -> dict[str, str]:
        """Return an unused note path for each of `new_files`.

        Names start with the reference id, so that existing links such as `[[README]]` do not
        resolve to a mirrored note.
        """
        allocator, prefix = (
            placement.PathAllocator(self._vault),
            get_subpath(self._subscription) + "/",
        )
        note_paths = {}
        for file in new_files:
            name = f"{self._subscription.id} {posixpath.splitext(file.removeprefix(prefix))[0]}"
            note_paths[file] = allocator.allocate_path(self._directory, names.make_slug(name))
        return note_paths

    def _get_virtual_raw_path(self, file: str) -> str:
        """Return the raw path that the merge code uses for `file`. No file exists at that path.

        It depends only on `file`, so the merge base is still found after the note is renamed.
        """
        return f"{self._directory}/{files.compute_sha256(file.encode())[:16]}.md"

    def _render_note(
        self, file: str, source: extraction.PreparedSource, resolver: LinkResolver
    ) -> str:
        """Return `source` as a note without its tags and aliases, linked to the mirrored notes."""
        rendered = renderer.render_source(
            source.extension, escape.escape_templater_tags(source.text)
        )
        edits = []
        for link in rendered.links:
            relative = link.target if link.target.startswith(("/", ".")) else f"./{link.target}"
            target_file = resolver.resolve_target(relative, file) or resolver.resolve_target(
                link.target, file
            )
            if link.target and target_file in self._note_paths:
                name = names.get_stem(self._note_paths[target_file]) + ".md" * (
                    link.style != "wiki"
                )
                edits.append(
                    link_edit.LinkEdit(link, name, links.sanitize_display_text(link.target))
                )
        properties = {
            "title": renderer.extract_title(rendered) or escape.escape_templater_tags(source.name),
            "description": rendered.get_property_text("description"),
            "private": rendered.is_private or None,
            _MIRROR_PROPERTY: f"{self._subscription.id}/{file}",
        }
        return frontmatter.compose_note(
            properties, Note("", link_edit.apply_link_edits(rendered.text, edits)).body
        )

    def _write_note(self, file: str, text: str, *, force: bool) -> None:
        """Create the note of `file` from `text`, or merge `text` into the existing note."""
        transaction, path = self._transaction, self._note_paths[file]
        raw_path = self._get_virtual_raw_path(file)
        base_path = archive.get_rendered_base_path(raw_path)
        if transaction.read_bytes(path) is None:
            rendered = renderer.render_source(raw_path, text)
            merged = renderer.compose_page(rendered, {"render_hash": rendered.render_hash})
        elif archive_io.read_archived_text(transaction, base_path) == text and not force:
            return
        else:
            page = Note(path, transaction.read_text(path))
            merged, warnings = merge.merge_page(transaction, page, raw_path, text, force=force)
            for warning in warnings:
                issue_notice(warning)
        archive_io.write_files(transaction, {path: merged, base_path: text})

    def _delete_unedited_note(self, file: str) -> bool:
        """Delete the note of `file` and return True, unless the user has edited or moved it."""
        transaction, path = self._transaction, self._note_paths[file]
        base_path = archive.get_rendered_base_path(self._get_virtual_raw_path(file))
        note = Note(path, files.decode_text(transaction.read_bytes(path) or b"", path, "replace"))
        base = Note(base_path, archive_io.read_archived_text(transaction, base_path) or note.text)
        if (
            posixpath.dirname(path) != self._directory
            or note.render_hash != note.get_property_text("render_hash")
            or note.properties.keys() - _GENERATED_PROPERTIES
            or any(note.properties.get(name) != value for name, value in base.properties.items())
        ):
            return False
        archive_io.write_files(transaction, {path: None, base_path: None})
        return True

    def _write_manifest(self, commit: str, digests: dict[str, str]) -> None:
        manifest = Manifest(
            url=self._subscription.location,
            subpath=get_subpath(self._subscription),
            commit=commit,
            updated=dates.format_today(),
            files=dict(sorted(digests.items())),
        )
        text = format_manifest(manifest)
        archive_io.write_files(self._transaction, {self._manifest_path: text})
        self._transaction.append_log(self._subscription.location, self._directory)
