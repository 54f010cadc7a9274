"""The RAW, SOURCE, DRIFT, STALE and UPSTREAM rules."""

import posixpath
import re
from collections.abc import Iterator

from awiki.core.errors import AwikiError
from awiki.index import entries, tokenizer
from awiki.index.catalog import Page
from awiki.maintenance.lint import safety_rules
from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.finding import INFO, WARNING, Finding, format_command
from awiki.markdown import frontmatter
from awiki.search import staleness
from awiki.vault import archive


def _iter_raw_paths(context: LintContext) -> Iterator[str]:
    """Yield the checked files in `raw/` and `raw/sessions/`, less sidecars and conflict copies."""
    directories = (
        context.vault.get_managed_path("raw"),
        context.vault.get_managed_path("raw/sessions"),
    )
    for path in context.checked_paths:
        if (
            path.startswith(directories)
            and posixpath.dirname(path) in directories
            and not path.endswith(archive.SIDECAR_SUFFIX)
            and not safety_rules.is_conflict_copy(path)
        ):
            yield path


def _iter_rendered_pages(context: LintContext) -> Iterator[tuple[Page, str]]:
    """Yield each checked page that was rendered from a raw file, with the path of that file."""
    for page, _ in context.checked_notes:
        if "render_hash" in page.properties and (
            raw_path := archive.find_raw_path(context.vault, page)
        ):
            yield page, raw_path


def _compare_with_sidecar(context: LintContext, raw_path: str) -> bool | None:
    """Return whether `raw_path` matches its sidecar, or None if either cannot be read."""
    if context.has_read_error(raw_path) and raw_path in context.pages:
        return None
    try:
        return (
            archive.is_raw_unmodified(context.vault, raw_path)
            if raw_path in context.file_set
            else None
        )
    except AwikiError, OSError:
        return None


def check_unused_sources(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each raw file that no page cites."""
    cited_paths = set()
    for page in context.pages.values():
        if context.is_raw(page.path):
            continue
        if page.sources:
            cited_paths.add(archive.find_raw_path(context.vault, page))
            # A file ingested from raw/ itself. `source_file` may be a path on another machine.
            source_file = frontmatter.coerce_text(page.properties.get("source_file"))
            if posixpath.dirname(source_file).endswith("/raw"):
                cited_paths.add(
                    context.vault.get_managed_path(f"raw/{posixpath.basename(source_file)}")
                )
            cited_paths.update(_resolve_targets(context, page.sources, page.path))
        elif page.problem:
            # Properties that do not parse, which META reports, may still cite a source.
            note = context.load_note(page.path)
            matches = re.findall(r"raw/[^\n\]|\"']+", note.text[: note.yaml_end])
            targets = [match.strip() for match in matches]
            cited_paths.update(_resolve_targets(context, targets, page.path))
    for raw_path in _iter_raw_paths(context):
        if raw_path not in cited_paths:
            message = "no page was made from this source; ingest it, or delete it"
            yield Finding("RAW", WARNING, raw_path, 1, "", message)


def _resolve_targets(context: LintContext, targets: list[str], path: str) -> list[str]:
    """Resolve link `targets` from the note at `path`. An unresolved target gives ""."""
    return [context.resolver.resolve_target(target, path) or "" for target in targets]


def check_modified_sources(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each raw file that no longer matches its sidecar."""
    for raw_path in _iter_raw_paths(context):
        if _compare_with_sidecar(context, raw_path) is False:
            command = format_command("reingest", raw_path)
            message = f"changed since it was archived; run {command} to accept it"
            yield Finding("SOURCE", WARNING, raw_path, 1, "", message)


def check_drift(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each page whose body no longer matches its `render_hash`."""
    for page, facts in context.checked_notes:
        if page.properties.get("render_hash") not in (None, "", facts.render_hash):
            message = "edited since it was rendered; nothing to do, as a reingest merges the edits"
            yield Finding("DRIFT", INFO, page.path, 1, "", message)


def check_stale_pages(context: LintContext) -> Iterator[Finding]:
    """Yield a finding for each page that is marked stale, expired, or older than its source."""
    for page, _ in context.checked_notes:
        if page.status.lower() == "stale":
            message = "marked as stale; update it and change `status`, or delete it"
            yield Finding("STALE", WARNING, page.path, 1, "status: stale", message)
        elif staleness.is_expired(page.properties):
            command = format_command("save", "--page", page.path, "--verify")
            message = f"past its {staleness.EXPIRY_PROPERTY}; check it, then run {command}"
            yield Finding("STALE", WARNING, page.path, 1, staleness.EXPIRY_PROPERTY, message)
    for page, raw_path in _iter_rendered_pages(context):
        if _is_older_than_source(context, page, raw_path):
            message = f"older than its source; run {format_command('reingest', page.path)}"
            yield Finding("STALE", WARNING, page.path, 1, raw_path, message)


def _is_older_than_source(context: LintContext, page: Page, raw_path: str) -> bool:
    """Return whether `raw_path` has changed since `page` was rendered from it.

    Git and sync services reset mtimes, so a newer source must also have words that `page` lacks.
    """
    matches_sidecar = _compare_with_sidecar(context, raw_path)
    if matches_sidecar is False:
        return True
    sidecar = matches_sidecar and archive.read_sidecar(context.vault, raw_path)
    if sidecar and max(sidecar.ingested, sidecar.edited)[:10] <= page.updated:
        return False
    source, source_mtime, _ = entries.load_note(context.vault.root, raw_path)
    note, page_mtime, _ = entries.load_note(context.vault.root, page.path)
    if not sidecar and source_mtime <= page_mtime:
        return False
    return not set(tokenizer.fold_text(source.body).split()) <= set(
        tokenizer.fold_text(note.text).split()
    )


def check_upstream_changes(context: LintContext) -> Iterator[Finding]:
    """Fetch each web source, and yield a finding if it has changed or cannot be fetched."""
    # Deferred, because only `--refetch` needs the HTTP client and the text extractors.
    from awiki.sources import upstream

    for page, raw_path in _iter_rendered_pages(context):
        sidecar = archive.read_sidecar(context.vault, raw_path)
        if not sidecar:
            continue
        try:
            if not upstream.has_changed(context.vault, raw_path):
                continue
            command = format_command("ingest", "--update", sidecar.source)
            message = f"changed on the web; run {command}"
        except AwikiError as error:
            message = f"could not be checked: {error}"
        yield Finding("UPSTREAM", WARNING, page.path, 1, sidecar.source, message)
