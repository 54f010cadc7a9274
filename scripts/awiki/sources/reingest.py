"""Propagating edits between a page and its raw file: `raw`, `reingest` and the reverse copy."""

import os
import posixpath

from awiki.core import redaction
from awiki.core.errors import AwikiError, ConflictError, NotFoundError, UsageError
from awiki.index import catalog, database, lookup
from awiki.markdown import escape, frontmatter
from awiki.markdown.note import Note
from awiki.sources import archive_io, formats, merge, outcome, renderer, source_registry
from awiki.vault import archive, layout
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault


def find_raw_file(vault: Vault, name: str) -> str:
    """Return the vault-relative path of a raw file. `name` is that file or its page."""
    return _resolve_page_and_raw(vault, name)[1]


def _resolve_page_and_raw(vault: Vault, name: str) -> tuple[str, str]:
    """Return the page path, which is "" if `name` is a raw file, and the raw path."""
    try:
        path = lookup.find_path(vault, name)
    except NotFoundError:
        # The page lookup adds only `.md`, but any raw file may be named without its extension.
        directory = vault.get_managed_path("raw")
        file_names = archive.list_raw_file_names(vault)
        matches = [file_name for file_name in file_names if archive.get_stem(file_name) == name]
        if len(matches) != 1:
            raise
        path = lookup.find_path(vault, f"{directory}/{matches[0]}")
    if posixpath.dirname(path) in (
        vault.get_managed_path("raw"),
        vault.get_managed_path("raw/sessions"),
    ):
        return "", path
    pages = database.query_index(
        vault,
        lambda db: catalog.list_pages(db, catalog.PageFilter().require_values("path", [path])),
    )
    if pages and pages[0].problem:
        raise AwikiError(f"{path} has {pages[0].problem}; fix them first")
    raw_path = archive.find_raw_path(vault, pages[0]) if pages else ""
    if not raw_path:
        raise NotFoundError(f"{path} was not created from a source in raw/; edit the page itself")
    if not (vault.policy.is_in_scope(raw_path) and os.path.isfile(vault.resolve_path(raw_path))):
        raise NotFoundError(f"{raw_path}, the source of {path}, is missing; ingest it again")
    return path, lookup.find_path(vault, raw_path)


def reingest_source(
    vault: Vault,
    name: str | None = None,
    *,
    all: bool = False,
    force: bool = False,
    dry_run: bool = False,
    redact: bool = True,
) -> outcome.BatchResult:
    """Render one page, or `all` pages, from the raw file again, preserving manual edits.

    `name` is the page or its raw file. `force` resolves merge conflicts in favour of the source.
    """
    if bool(name) == all:
        raise UsageError("pass either the name of a page or raw file, or --all")

    def run_transaction() -> list[outcome.SourceResult]:
        with Transaction(vault, "reingest", dry_run=dry_run, redact=redact) as transaction:
            sources = source_registry.SourceRegistry(vault)
            entries = (
                [_resolve_entry(vault, sources, name)] if name else sources.by_raw_path.values()
            )
            results = [
                _reingest_entry(transaction, entry, force)
                for entry in sources.filter_readable(list(entries))
                if entry.pages
            ]
        return outcome.set_transaction_id(results, transaction.id)

    return outcome.BatchResult(retry_on_conflict(run_transaction), [], [])


def _resolve_entry(
    vault: Vault, sources: source_registry.SourceRegistry, name: str
) -> source_registry.SourceEntry:
    """Return the entry in `sources` for `name`, restricted to that page if `name` is a page."""
    page_path, raw_path = _resolve_page_and_raw(vault, name)
    if layout.Layout(vault).classify_path(raw_path) == layout.SESSION:
        raise AwikiError(f"{raw_path} is a conversation; run `awiki sync` to write its page")
    entry = sources.by_raw_path.get(raw_path)
    if not (entry and entry.pages):
        raise NotFoundError(
            f"no page was made from {raw_path}; run `awiki ingest` on that file to create one"
        )
    if page_path and page_path not in entry.pages:
        raise AwikiError(f"{page_path} only cites {raw_path}; its page is {entry.pages[0]}")
    return entry.copy_with(pages=[page_path]) if page_path else entry


def _reingest_entry(
    transaction: Transaction, entry: source_registry.SourceEntry, force: bool
) -> outcome.SourceResult:
    try:
        return merge_raw_into_page(transaction, entry.page, entry.raw_path, force=force)
    except (AwikiError, OSError) as error:
        return outcome.make_failed_result(entry.raw_path, error, entry.pages[0], entry.raw_path)


def merge_raw_into_page(
    transaction: Transaction, page_path: str, raw_path: str, *, force: bool
) -> outcome.SourceResult:
    """Merge the file at `raw_path` into the page at `page_path`, redacting newly added secrets."""
    page = Note(page_path, transaction.read_text(page_path))
    text = archive_io.read_archived_text(transaction, raw_path)
    if text is None or not text.strip():
        raise NotFoundError(f"{raw_path} is missing or empty; restore it, or ingest it again")
    base = archive_io.read_archived_text(transaction, archive.get_rendered_base_path(raw_path))
    existing_text = page.text + (base or "")
    redacted_text = transaction.redact_secrets(text, existing_text)
    merged, warnings = merge.merge_page(transaction, page, raw_path, redacted_text, force=force)
    is_archive_current = (
        base in (None, redacted_text)
        and archive.is_raw_unmodified(transaction.vault, raw_path) is not False
    )
    if is_archive_current and merged == page.text:
        return outcome.SourceResult(raw_path, page_path, raw_path, "unchanged", [], warnings)
    data = transaction.read_bytes(raw_path) or b""
    contents = archive_io.build_raw_edit_files(
        transaction, raw_path, page, redacted_text, data, merged
    )
    archive_io.write_files(transaction, contents)
    transaction.append_log(raw_path, page_path)
    kinds = (
        []
        if redacted_text == text
        else sorted(set(redaction.redact_secrets(text, existing_text)[1]))
    )
    return outcome.SourceResult(raw_path, page_path, raw_path, "updated", kinds, warnings)


def copy_page_to_raw(transaction: Transaction, path: str) -> str:
    """Write the body of the page at `path` to its raw file, which keeps its own properties.

    Returns the raw path, or "" if the two already match. Raises AwikiError without writing if the
    raw file was also edited, or if it is code and the page has text outside the code block.
    """
    vault, page = transaction.vault, Note(path, transaction.read_text(path))
    raw_path, recorded_hash = (
        archive.find_raw_path(vault, page),
        page.get_property_text("render_hash"),
    )
    text = (
        archive_io.read_archived_text(transaction, raw_path) if raw_path and recorded_hash else None
    )
    if text is None:
        raise NotFoundError(f"{path} has no source in raw/")
    rendered, body = renderer.render_source(raw_path, text), renderer.normalize_body(page.body)
    if page.render_hash == recorded_hash or body == renderer.normalize_body(rendered.body):
        return ""
    if (
        rendered.render_hash != recorded_hash
        and archive.is_raw_unmodified(vault, raw_path) is not True
    ):
        raise ConflictError(f"{raw_path} was edited too; run `awiki reingest {path}` first")
    if language := formats.get_language(raw_path):
        new_text = "".join(body.splitlines(keepends=True)[1:-1])
        if escape.format_code_block(new_text, language) + "\n" != body:
            raise ConflictError(
                f"{path} has text outside its code block, which cannot be stored in {raw_path}"
            )
    else:
        raw_note = Note(raw_path, text)
        new_text = (text[: raw_note.body_start] + "\n" if raw_note.properties else "") + body
    new_hash = renderer.render_source(raw_path, new_text).render_hash
    page_text = frontmatter.update_properties(page.text, {"render_hash": new_hash})
    contents = archive_io.build_raw_edit_files(
        transaction, raw_path, page, new_text, new_text.encode(), page_text
    )
    archive_io.write_files(transaction, {**contents, raw_path: new_text})
    transaction.append_log(path, raw_path)
    return raw_path
