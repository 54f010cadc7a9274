"""Writing memories and the files of a bundle as pages, through the pipeline for sources."""

from collections.abc import Iterator
from dataclasses import dataclass

from awiki.conversations import content_filter, reports
from awiki.core import dates, files, projects
from awiki.importers.records import Document, Memory
from awiki.markdown import escape, frontmatter, names, privileges
from awiki.markdown.note import Note
from awiki.sources import bundle_links, extraction, ingest, outcome, source_writer
from awiki.sources.fetching import Upload
from awiki.vault.transaction import Transaction


@dataclass
class PendingPage:
    """A redacted `source`. `memory` is None for a file of a bundle."""

    source: extraction.PreparedSource
    memory: Memory | None

    @property
    def register_name(self) -> str:
        """The name in the vault's register. It is a digest, because the register is not private."""
        return f"import-{files.compute_sha256(self.source.origin.encode())[:16]}"


def prepare_page(item: Memory | Document) -> PendingPage:
    """Read and redact `item`. Raises AwikiError or OSError."""
    if isinstance(item, Document):
        return PendingPage(extraction.load_source(item.source, redact=True), None)
    # Private spans are removed from the title too, which may have been cut from the body.
    title = " ".join(content_filter.remove_filtered_spans(item.title).split())
    properties = {
        key: value for key, value in item.properties.items() if key not in ("title", "project")
    }
    text = frontmatter.compose_note(
        {"title": title[: names.MAX_TITLE_CHARS] or "Memory", **properties},
        content_filter.remove_filtered_spans(item.body),
    )
    data = escape.escape_templater_tags(text).encode(errors="replace")
    source = extraction.load_source(Upload(data, "memory.md", item.origin), redact=True)
    return PendingPage(source, item)


def write_pages(
    transaction: Transaction,
    pages: list[PendingPage],
    store_format: str,
    registered_names: set[str],
    *,
    force: bool,
) -> Iterator[outcome.SourceResult]:
    """Create or merge each of `pages`, and yield its result. Links among them are rewritten last.

    A page in `registered_names` that no longer exists was deleted by a user, and is not created.
    """
    options = source_writer.IngestOptions(None, None, [], True, force, True, None, None)
    writer = source_writer.SourceWriter(transaction, options)
    written_pages = {}
    for page in pages:
        origin = page.source.origin
        entry = writer.registry.find_by_origin(origin)
        if page.register_name in registered_names and not (entry and entry.pages):
            yield outcome.SourceResult(origin, "", "", reports.DELETED, [], [])
            continue
        result = ingest.write_source(transaction.vault, writer, origin, page.source)
        if result.action in (reports.CREATED, reports.UPDATED):
            written_pages[result.path] = page
        if result.action == reports.CREATED and page.memory:
            _label_page(transaction, result.path, page.memory, store_format)
        yield result
    origins_by_name = {
        names.normalize_name(name): page.source.origin
        for page in pages
        for name in (page.memory.link_names if page.memory else ())
    }
    for path, page in written_pages.items():
        bundle_links.rewrite_links(
            transaction, writer.registry, path, page.source.origin, origins_by_name
        )


def _label_page(transaction: Transaction, path: str, memory: Memory, store_format: str) -> None:
    """Set the properties of the new page at `path` that an ingested source may not set itself."""
    project = frontmatter.coerce_text(memory.properties.get("project")) or (
        memory.directories and projects.get_project_name(memory.directories[0])
    )
    page = Note(path, transaction.read_text(path))
    labels = {
        "type": memory.page_type,
        "project": project or None,
        "created": frontmatter.coerce_text(memory.properties.get("created"))
        or dates.format_date(memory.created_time),
        "updated": dates.format_date(memory.updated_time),
        privileges.IMPORTED_MEMORY_PROPERTY: store_format,
    }
    transaction.write_file(path, frontmatter.update_properties(page.text, labels))
