"""Curation by an agent: list the undistilled sources, read them, and mark them distilled."""

from collections.abc import Sequence

from awiki.conversations import daily_log, session_log
from awiki.core import redaction
from awiki.core.errors import AwikiError, UsageError
from awiki.core.record import Record
from awiki.curation import (
    chronicle_archive,
    code_coverage,
    distillation,
    proposals,
    review,
    revisions,
)
from awiki.index import entries, lookup
from awiki.markdown import frontmatter, names
from awiki.markdown.note import Note
from awiki.pages import page_flags, page_schema
from awiki.pages.contradictions import (
    Contradiction,
    SimilarPage,
    find_related_pages,
    list_contradictions,
)
from awiki.search import excerpts, staleness
from awiki.vault.transaction import Transaction, retry_on_conflict
from awiki.vault.vault import Vault

# Hosts truncate a command's output at 25,000 to 30,000 characters.
_MAX_CHUNK_CHARS = 20_000


class CurationTask(distillation.CurationSource):
    """An undistilled source, with the existing pages that are `related` to it."""

    related: list[SimilarPage]

    path_fields = ("path", "cited_by")


class Worklist(Record):
    """`more` counts the tasks omitted by the limit, and `proposals` the pending proposals.

    `instructions` contains the prompts and the schema, or is "" if there is no task. `stale` and
    `contradictions` list the pages to settle.
    """

    sources: list[CurationTask]
    code: list[code_coverage.CoverageTask]
    more: int
    proposals: int
    archived: list[str]
    instructions: str
    stale: Sequence[review.StalePage] = ()
    contradictions: Sequence[Contradiction] = ()

    path_fields = ("archived",)


class SourceChunk(Record):
    """`text` is lines `after` + 1 to `through` of a source's body, which has `lines` lines."""

    path: str
    text: str
    after: int
    through: int
    lines: int

    path_fields = ("path",)


def build_worklist(vault: Vault, since: str | None = None, limit: int = 10) -> Worklist:
    """List up to `limit` undistilled sources, newest first, and the pages to settle.

    `limit` also applies to the code tasks and to the pairs that may contradict each other.

    `since` is a date or an age such as `7d`. Also archives old, fully distilled chronicle days.
    """
    if limit < 1:
        raise UsageError(f"`limit` is {limit}; it must be at least 1")
    sources = distillation.list_undistilled_sources(vault, since)
    # Watched directories are on the server's disk, which a client may not list.
    code_tasks = [] if vault.policy.is_remote else code_coverage.list_coverage_tasks(vault)
    tasks = [_build_task(vault, source) for source in sources[:limit]]
    instructions = []
    if sources:
        instructions.append(page_schema.load_prompt(vault, "curate"))
    if code_tasks:
        instructions.append(f"For watched code: {page_schema.load_prompt(vault, 'code')}")
    if instructions:
        instructions.append(page_schema.load_schema(vault).text.strip())
    listed_paths = {task.subject for task in code_tasks}
    pairs = list_contradictions(vault)
    return Worklist(
        sources=tasks,
        code=code_tasks[:limit],
        more=len(sources[limit:]) + len(code_tasks[limit:]) + len(pairs[limit:]),
        proposals=len(proposals.list_proposal_ids(vault)),
        archived=chronicle_archive.archive_chronicle(vault),
        instructions="\n\n".join(instructions),
        stale=[
            page for page in review.list_stale_candidates(vault) if page.path not in listed_paths
        ],
        contradictions=pairs[:limit],
    )


def check_citations(worklist: Worklist, cwd: str) -> None:
    """Keep in `worklist.stale` the pages that are stale once checked against the tree of `cwd`."""
    staleness.check_citations(list(worklist.stale), cwd)
    worklist.stale = [page for page in worklist.stale if page.stale]


def _build_task(vault: Vault, source: distillation.CurationSource) -> CurationTask:
    """Add to `source` the pages similar to its first or last undistilled paragraph."""
    text = distillation.get_undistilled_text(entries.load_note(vault.root, source.path)[0])
    paragraphs = [block for block in text.split("\n\n") if block[:1] not in "#>→`"]
    related_by_path = {
        page.path: page
        for paragraph in dict.fromkeys(paragraphs[:1] + paragraphs[-1:])
        for page in find_related_pages(vault, paragraph)
        if page.path not in source.cited_by and not _is_log_page(vault, page.path)
    }
    source = source.copy_with(title=excerpts.redact_text(source.title))
    return CurationTask(**source.as_dict(), related=list(related_by_path.values()))


def _is_log_page(vault: Vault, path: str) -> bool:
    return any(
        names.is_within(path, vault.get_managed_path(name))
        for name in (session_log.SESSION_LOG_DIRECTORY, daily_log.DAILY_LOG_DIRECTORY)
    )


def read_source(vault: Vault, page: str, after: int | None = None) -> SourceChunk:
    """Return the chunk of the source `page` that follows line `after`, redacted.

    By default the chunk starts at the first undistilled line.
    """
    note = find_source(vault, page)
    lines = distillation.get_body_lines(note)
    start = distillation.get_progress(note) if after is None else min(max(after, 0), len(lines))
    end, char_count = start, 0
    while end < len(lines) and (end == start or char_count + len(lines[end]) < _MAX_CHUNK_CHARS):
        char_count, end = char_count + len(lines[end]) + 1, end + 1
    text = redaction.redact_secrets("\n".join(lines[start:end]))[0]
    return SourceChunk(note.path, text, start, end, len(lines))


def find_source(vault: Vault, page: str) -> Note:
    """Return the source that `page` names. A conversation page resolves to its transcript."""
    source_paths = {source.path for source in distillation.list_all_sources(vault)}
    note = entries.load_note(vault.root, lookup.find_note(vault, page))[0]
    transcripts = (
        note.sources if note.get_property_text("type") == distillation.CONVERSATION else []
    )
    for path in (note.path, *transcripts):
        if path in source_paths:
            return entries.load_note(vault.root, path)[0]
    raise AwikiError(
        f"{note.path} is not a conversation, chronicle day or thread; `awiki curate` lists those"
    )


class DistillationResult(Record):
    """`left` counts the source's undistilled lines. `id` identifies the transaction for undo."""

    path: str
    cited_by: list[str]
    left: int
    id: str

    path_fields = ("path", "cited_by")


def mark_distilled(
    vault: Vault, page: str, cited_by: Sequence[str] = (), through: int | None = None
) -> DistillationResult:
    """Mark the source `page` distilled up to line `through`, and cite it in the pages `cited_by`.

    `page` may also be a stale page about watched code, or a directory that `cited_by` now cover.
    """
    page_names = [cited_by] if isinstance(cited_by, str) else cited_by
    if through is not None and through < 0:
        raise UsageError(f"`through` is {through}; a line number cannot be negative")
    return retry_on_conflict(lambda: _complete_task(vault, page, page_names, through))


def _complete_task(
    vault: Vault, page: str, cited_by: Sequence[str], through: int | None
) -> DistillationResult:
    with Transaction(vault, "curate") as transaction:
        citing_paths = list(dict.fromkeys(lookup.find_note(vault, name) for name in cited_by))
        code_task_kind = {
            task.subject: task.kind for task in code_coverage.list_coverage_tasks(vault)
        }.get(page)
        path, remaining_count = page, 0
        if code_task_kind == code_coverage.STALE:
            renewals = code_coverage.renew_entries(code_coverage.load_all_coverage(vault), page)
            changes = revisions.build_renewal(Note(page, transaction.read_text(page)), renewals)
            page_flags.set_page_properties(
                transaction, page, **changes, **{revisions.DRAFT_HASH_PROPERTY: None}
            )
            citing_paths = []
        elif code_task_kind and not citing_paths:
            raise UsageError(f"specify the page that covers {page} with --cite")
        elif not code_task_kind:
            source = find_source(vault, page)
            path, line_count = source.path, distillation.count_body_lines(source)
            distilled_count = line_count if through is None else min(through, line_count)
            distillation.set_progress(transaction, path, distilled_count)
            remaining_count = line_count - distilled_count
        for citing_path in citing_paths:
            _add_citation(transaction, citing_path, path)
        transaction.append_log(path)
    return DistillationResult(path, citing_paths, remaining_count, transaction.id)


def _add_citation(transaction: Transaction, page_path: str, source_path: str) -> None:
    note = Note(page_path, transaction.read_text(page_path))
    if page_path == source_path or names.is_within(
        page_path, transaction.vault.get_managed_path("raw")
    ):
        raise AwikiError(f"{page_path} is a source; only a written page can cite one")
    if names.strip_md_suffix(source_path) not in map(names.strip_md_suffix, note.sources):
        old_sources = frontmatter.coerce_citations(note.properties.get("sources"))
        page_flags.set_page_properties(transaction, page_path, sources=[*old_sources, source_path])
