"""Watched code directories: the scan that marks pages stale, and the `watch` operations."""

import contextlib
import json
import os

from awiki.core import app_directories, code_citations, files, platform, repositories
from awiki.core.errors import AwikiError, FormatError, NotFoundError
from awiki.core.record import Record
from awiki.curation import code_coverage, proposals, revisions
from awiki.markdown import frontmatter, names
from awiki.markdown.note import Note
from awiki.pages import citation_edit, page_flags
from awiki.search import staleness
from awiki.sources.subscriptions import registry
from awiki.vault import job_queue
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# The snapshot entry that lists, by hash, the pages that cited the directory at that scan.
_KNOWN_PAGES_KEY = ""


def scan_directory(
    vault: Vault, subscription: registry.Subscription, options: registry.UpdateOptions
) -> registry.UpdateResult:
    """Mark the pages whose `sources` changed as stale, and enqueue jobs to write pages.

    A page whose code was reverted gets its status back. With `options.background`, jobs are
    enqueued only for changes; otherwise for all outstanding work. With `options.full`, every citing
    page is enqueued.
    """
    previous = code_coverage.load_snapshot(vault, subscription)
    current = code_coverage.take_snapshot(subscription.location, previous or {}, vault.root)
    changed_files = [] if previous is None else _diff_snapshots(previous, current)
    # The previous snapshot is included, because a page may cite a file that has been deleted.
    combined = code_coverage.Coverage(vault, subscription, {**(previous or {}), **current})
    baselines = _build_baselines(vault, combined, previous or {}, changed_files)
    for path, citations in baselines.items():
        combined.fingerprinted.setdefault(path, []).extend(citations)
    live_pages = combined.exclude_retired(list(combined.citations))
    stale_pages = list(filter(combined.has_changed_code, live_pages))
    reverted_pages = [path for path in live_pages if combined.is_reverted(path)]
    citing_pages = set(combined.find_citing_pages(changed_files))
    affected_pages = [path for path in stale_pages if path in citing_pages]
    # A page that cites the changed code with `--code` is checked on each read, with no write.
    additions = {
        path: baselines.get(path, [])
        for path in affected_pages
        if path in baselines or combined.has_changed_source(path)
    }
    marked_pages = [path for path in affected_pages if path not in additions]
    if additions or reverted_pages:
        marked_pages += retry_on_conflict(
            lambda: _update_statuses(vault, additions, reverted_pages, options)
        )
    code = code_coverage.Coverage(vault, subscription, current)
    page_paths, directories = affected_pages, code.list_uncovered_directories()
    if options.full:
        page_paths = code.exclude_retired(list(code.citations))
    elif options.background:
        directories = sorted({*directories} & {*map(code_coverage.get_directory, changed_files)})
    else:
        outstanding_pages = {*code.list_stale_pages()} - proposals.list_pages_with_pending_rewrite(
            vault
        )
        page_paths = sorted({*affected_pages, *outstanding_pages})
    job_count = job_queue.enqueue_jobs(vault, job_queue.CODE_PAGE, page_paths)
    job_count += job_queue.enqueue_jobs(
        vault, job_queue.CODE_DIRECTORY, list(map(code.format_citation, directories))
    )
    current[_KNOWN_PAGES_KEY] = (0, 0, "", *map(app_directories.hash_path, combined.citations))
    # The snapshot is saved last, so that the next scan detects the changes if this one is killed.
    files.write_private_file(
        registry.get_state_path(vault, subscription), json.dumps(current).encode()
    )
    return registry.UpdateResult(subscription.id, changed_files, marked_pages, job_count)


def _diff_snapshots(previous: code_coverage.Snapshot, current: code_coverage.Snapshot) -> list[str]:
    """Return the text files that were added, deleted or modified between the two snapshots."""
    old, new = (
        {(path, entry[2]) for path, entry in snapshot.items() if entry[2]}
        for snapshot in (previous, current)
    )
    return sorted({path for path, _ in old ^ new})


def _build_baselines(
    vault: Vault,
    coverage: code_coverage.Coverage,
    previous: code_coverage.Snapshot,
    changed_files: list[str],
) -> dict[str, list[code_citations.Citation]]:
    """Return, by page, citations of `changed_files` as they were at the `previous` scan.

    They are for the files that a page cites only in `sources`, which has no fingerprints. A page
    that is new since that scan gets none for a file that changed before the page was written.
    """
    known_pages = set(previous.get(_KNOWN_PAGES_KEY, ())[3:])
    baselines: dict[str, list[code_citations.Citation]] = {}
    for page_path in coverage.find_citing_pages(changed_files):
        cited_paths = coverage.citations[page_path]
        fingerprinted = {citation.path for citation in coverage.fingerprinted.get(page_path, ())}
        is_new = app_directories.hash_path(page_path) not in known_pages
        written_ns = _get_change_time_ns(vault.resolve_path(page_path)) if is_new else 0
        for path in changed_files:
            if (
                not cited_paths.isdisjoint((path, code_coverage.get_directory(path)))
                and coverage.prefix + path not in fingerprinted
                and _get_change_time_ns(f"{coverage.subscription.location}/{path}") >= written_ns
            ):
                fingerprint = previous[path][-1] if path in previous else code_citations.ABSENT
                citation = code_citations.Citation(
                    coverage.prefix + path, 0, 0, coverage.project, str(fingerprint)
                )
                baselines.setdefault(page_path, []).append(citation)
    return baselines


def _get_change_time_ns(path: str) -> int:
    """Return when `path` last changed. For a deleted file, that is when its directory did."""
    existing_path = next(filter(os.path.lexists, repositories.list_ancestors(path)))
    return platform.get_change_time_ns(os.lstat(existing_path))


def _update_statuses(
    vault: Vault,
    citations_by_stale_page: dict[str, list[code_citations.Citation]],
    reverted_pages: list[str],
    options: registry.UpdateOptions,
) -> list[str]:
    """Mark the stale pages and add their citations, and return those that were newly marked."""
    marked_pages = []
    with Transaction(vault, "stale", background=options.background) as transaction:
        for path in (*citations_by_stale_page, *reverted_pages):
            # One page that cannot be written must not make every later scan fail.
            with contextlib.suppress(FormatError):
                note = Note(path, transaction.read_text(path))
                changes = (
                    _build_stale_mark(vault, note, citations_by_stale_page[path])
                    if path in citations_by_stale_page
                    else staleness.build_status_reset(note.properties)
                )
                if changes:
                    page_flags.set_page_properties(transaction, path, **changes)
                    transaction.append_log(path)
                if changes.get("status") == staleness.STALE:
                    marked_pages.append(path)
    return marked_pages


def _build_stale_mark(
    vault: Vault, note: Note, citations: list[code_citations.Citation]
) -> dict[str, object]:
    old_entries = frontmatter.coerce_list(note.properties.get(staleness.CODE_PROPERTY), "\n")
    capacity = max(staleness.MAX_CITATIONS - len(old_entries), 0)
    changes = citation_edit.merge_citations(note, [c.format_entry() for c in citations[:capacity]])
    if note.get_property_text("status").lower() != staleness.STALE:
        changes["status"], changes[staleness.SCAN_MARK_PROPERTY] = staleness.STALE, True
        changes[staleness.PREVIOUS_STATUS_PROPERTY] = note.properties.get("status") or None
        # Without its draft hash, a draft that the user accepted cannot be rewritten by the worker.
        if not revisions.is_unmodified_draft(vault, note):
            changes[revisions.DRAFT_HASH_PROPERTY] = None
    if len(citations) > capacity:
        # The fingerprints are incomplete, so they cannot show that all the code was reverted.
        changes[staleness.SCAN_MARK_PROPERTY] = None
    return changes


class WatchedDirectory(Record):
    """A watched directory as of its last scan.

    `files` is the file count, `pages` lists the citing pages, `stale` those that need an update,
    and `uncovered` the directories that no page cites.
    """

    id: str
    path: str
    files: int
    pages: list[str]
    stale: list[str]
    uncovered: list[str]

    path_fields = ("path",)


def watch_directory(vault: Vault, path: str, id: str | None = None) -> WatchedDirectory:
    """Register the directory `path` and record its current state. No job is enqueued until a scan.

    `id` is the prefix with which pages cite it, and defaults to the directory name.
    """
    root = os.path.realpath(app_directories.expand_path(path))
    if not os.path.isdir(root):
        raise NotFoundError(f"there is no directory at {root}")
    if os.path.join(root, "").startswith(os.path.join(vault.root, "")):
        raise AwikiError(f"{root} is in the vault, whose notes are already indexed")
    registry.check_vault_initialized(vault)
    # Raises if the directory cannot be listed, so that it is not registered.
    code_coverage.take_snapshot(root, {}, vault.root)
    id = id or names.make_slug(os.path.basename(root))
    subscription = registry.Subscription(id, registry.DIRECTORY_KIND, root, {})
    if registry.add_subscription(vault, subscription):
        options = registry.UpdateOptions(background=True)
        registry.run_update(vault, subscription, scan_directory, options)
    return _describe_directory(code_coverage.Coverage(vault, subscription))


def unwatch_directory(vault: Vault, name: str) -> WatchedDirectory:
    """Unregister the directory whose id or path is `name`. Its pages are not deleted."""
    directory_id = resolve_directory_id(vault, name)
    subscription = registry.get_subscription(vault, registry.DIRECTORY_KIND, directory_id)
    directory = _describe_directory(code_coverage.Coverage(vault, subscription))
    registry.remove_subscription(vault, subscription)
    return directory


def list_watched_directories(vault: Vault) -> list[WatchedDirectory]:
    """Return the watched directories."""
    return list(map(_describe_directory, code_coverage.load_all_coverage(vault)))


def resolve_directory_id(vault: Vault, name: str) -> str:
    """Return the id of the watched directory whose id or path is `name`, or else `name` itself."""
    id_by_path = {
        item.location: item.id
        for item in registry.list_subscriptions(vault, registry.DIRECTORY_KIND)
    }
    if name in id_by_path.values():
        return name
    return id_by_path.get(os.path.realpath(app_directories.expand_path(name)), name)


def _describe_directory(code: code_coverage.Coverage) -> WatchedDirectory:
    return WatchedDirectory(
        id=code.subscription.id,
        path=code.subscription.location,
        files=len(code.files),
        pages=list(code.citations),
        stale=code.list_stale_pages(),
        uncovered=code.list_missing_citations(),
    )
