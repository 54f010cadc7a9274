"""The `ingest` operation. Sources are fetched without the vault lock, then written in batches."""

import os
from collections.abc import Callable, Iterable

from awiki.core import files
from awiki.core.errors import AwikiError, UsageError
from awiki.markdown import names
from awiki.pages import placement, tag_vocabulary
from awiki.sources import extraction, fetching, outcome, source_writer
from awiki.vault import job_queue
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

type Source = str | os.PathLike[str] | fetching.Upload
type ResolvedSource = fetching.SourceLocation | fetching.Upload | outcome.SourceResult
# A source's display name and content, or the result of its failed fetch.
type _PendingSource = tuple[str, extraction.PreparedSource] | outcome.SourceResult

# When the pending sources exceed this size in memory, they are written as one transaction.
_MAX_PENDING_BYTES = files.MAX_FILE_BYTES


def ingest_sources(
    vault: Vault,
    sources: Source | Iterable[Source],
    *,
    topic: str | None = None,
    tags: str | Iterable[str] = (),
    title: str | None = None,
    project: str | None = None,
    default_project: str = "",
    update: bool = False,
    force: bool = False,
    dry_run: bool = False,
    redact: bool = True,
    encoding: str | None = None,
    timeout: float = fetching.DEFAULT_TIMEOUT_SECONDS,
    tag_mode: str | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> outcome.BatchResult:
    """Create a page for each file, directory, glob, URL or `Upload` in `sources`.

    A failed source does not stop the others. A changed source requires `update`; `force` implies
    `update` and resolves merge conflicts in favour of the source. `progress` is called with the
    number of sources read so far and the total.

    `project` sets that property, or removes it if empty; an existing page requires `update`.
    Without it, a new page gets the source's own `project` property, or else `default_project`.
    """
    title = extraction.sanitize_name(" ".join((title or "").split())) or None
    if title and len(title) > names.MAX_TITLE_CHARS:
        raise AwikiError(
            f"the title has {len(title)} characters, over the limit of {names.MAX_TITLE_CHARS}; "
            "shorten it"
        )
    valid_tags, warnings = tag_vocabulary.validate_tags(vault, tags, tag_mode)
    topic = topic and placement.resolve_topic(vault, topic)
    options = source_writer.IngestOptions(
        topic,
        title,
        valid_tags,
        update or force,
        force,
        redact,
        tag_mode,
        encoding,
        project and project.strip(),
        default_project,
    )
    resolved, skipped = resolve_sources(sources, vault.root)
    if title and len(resolved) > 1:
        raise UsageError(f"--title requires exactly one source, but there are {len(resolved)}")
    results: list[outcome.SourceResult] = []
    pending: list[_PendingSource] = []
    seen, pending_bytes = set(), 0
    for read_count, source in enumerate(resolved):
        if progress:
            progress(read_count, len(resolved))
        item = _read_source(source, options, timeout)
        if isinstance(item, tuple):
            _, prepared = item
            if (identity := (prepared.origin, prepared.digest)) in seen:
                continue
            seen.add(identity)
            pending_bytes += prepared.size
        pending.append(item)
        if pending_bytes > _MAX_PENDING_BYTES:
            results += _write_batch(vault, pending, options, dry_run)
            pending, pending_bytes = [], 0
    results += _write_batch(vault, pending, options, dry_run)
    if not dry_run:
        _enqueue_crosslink_jobs(vault, results)
    return outcome.BatchResult(results, skipped, warnings)


def resolve_sources(
    sources: Source | Iterable[Source], vault_root: str
) -> tuple[list[ResolvedSource], list[str]]:
    """Expand the directories and globs in `sources`, and return the sources and the skipped files.

    An argument that cannot be expanded becomes a failed result. `vault_root` is not traversed.
    """
    arguments = [sources] if isinstance(sources, str | os.PathLike | fetching.Upload) else sources
    resolved: list[ResolvedSource] = []
    skipped = []
    for source in arguments:
        if isinstance(source, fetching.Upload):
            resolved.append(source)
            continue
        try:
            locations, skipped_files = fetching.expand_source(os.fspath(source), vault_root)
        except (AwikiError, OSError) as error:
            resolved.append(
                outcome.make_failed_result(extraction.sanitize_name(os.fspath(source)), error)
            )
        else:
            resolved += locations
            skipped += skipped_files
    return resolved, skipped


def _read_source(
    source: ResolvedSource, options: source_writer.IngestOptions, timeout: float
) -> _PendingSource:
    if isinstance(source, outcome.SourceResult):
        return source
    if isinstance(source, fetching.SourceLocation):
        name = source.source
    else:
        name = source.called or source.origin or source.name
    name = extraction.sanitize_name(name or "-")
    try:
        prepared = extraction.load_source(source, options.encoding, timeout, redact=options.redact)
    except (AwikiError, OSError) as error:
        return outcome.make_failed_result(name, error)
    prepared.origin = prepared.origin or f"stdin:{options.title or prepared.digest[:16]}"
    return name, prepared


def _write_batch(
    vault: Vault, pending: list[_PendingSource], options: source_writer.IngestOptions, dry_run: bool
) -> list[outcome.SourceResult]:
    """Write `pending` in one transaction. None is opened if every source has already failed."""

    def run_transaction() -> list[outcome.SourceResult]:
        with Transaction(vault, "ingest", dry_run=dry_run, redact=options.redact) as transaction:
            writer = source_writer.SourceWriter(transaction, options)
            results = [
                write_source(vault, writer, *item) if isinstance(item, tuple) else item
                for item in pending
            ]
            _link_bundle_pages(transaction, writer, pending, results)
        return outcome.set_transaction_id(results, transaction.id)

    failures = [item for item in pending if isinstance(item, outcome.SourceResult)]
    return failures if len(failures) == len(pending) else retry_on_conflict(run_transaction)


def _link_bundle_pages(
    transaction: Transaction,
    writer: source_writer.SourceWriter,
    pending: list[_PendingSource],
    results: list[outcome.SourceResult],
) -> None:
    """Rewrite the links between the pages that `results` wrote for `pending`."""
    sources = {
        result.path: item[1]
        for item, result in zip(pending, results, strict=True)
        if isinstance(item, tuple) and result.action in ("created", "updated")
    }
    if any("\ntype:" in source.text for source in sources.values()):
        # Deferred, so that an ordinary ingest does not load the link editor.
        from awiki.sources import bundle_links

        bundle_links.link_bundle_pages(transaction, writer.registry, sources)


def write_source(
    vault: Vault, writer: source_writer.SourceWriter, name: str, source: extraction.PreparedSource
) -> outcome.SourceResult:
    """Write `source` and return its result under the display name `name`.

    A failure never includes the diff of a private page, nor its path if the caller is remote.
    """
    try:
        written = writer.write_source(source)
    except (AwikiError, OSError) as error:
        entry = writer.registry.find_by_origin(
            source.origin
        ) or writer.registry.find_legacy_by_name(source.origin)
        if not (entry and entry.pages) or (
            vault.policy.is_remote and not writer.registry.can_read(entry)
        ):
            return outcome.make_failed_result(name, error).copy_with(diff="")
        failure = outcome.make_failed_result(name, error, entry.pages[0], entry.raw_path)
        return failure if writer.registry.can_read(entry) else failure.copy_with(diff="")
    is_unchanged = written.action == "unchanged"
    return outcome.SourceResult(
        source=name,
        path=written.page_path,
        raw=written.raw_path,
        action=written.action,
        redacted=[] if is_unchanged else source.redacted,
        warnings=written.warnings if is_unchanged else source.warnings + written.warnings,
    )


def _enqueue_crosslink_jobs(vault: Vault, results: list[outcome.SourceResult]) -> None:
    """Enqueue a job for each page created in `results`, unless they are a bulk import."""
    created_paths = [result.path for result in results if result.action == "created"]
    if len(created_paths) <= job_queue.MAX_BATCH_SIZE:
        job_queue.enqueue_jobs(vault, job_queue.CROSSLINK, created_paths)
