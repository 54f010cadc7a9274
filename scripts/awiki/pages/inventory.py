"""The `list_pages` and `status` operations."""

from collections import Counter

from awiki.core import redaction
from awiki.core.record import Record
from awiki.index import catalog, database, page_counts, static_model
from awiki.pages import activity
from awiki.vault import activity_log, job_queue, layout
from awiki.vault.vault import Vault


class PageSummary(Record):
    """One page in the result of `list_pages`."""

    path: str
    title: str
    topic: str
    type: str
    tags: list[str]
    updated: str

    path_fields = ("path",)


class VaultStatus(Record):
    """`topics` counts pages by topic, and `problems` counts notes with a read or parse error.

    `jobs` is a one-line warning about failing or stuck background jobs, or "". `embedding_model`
    is the name of the static model that search uses, or None if it searches by keyword only.
    """

    vault: str
    adopted: bool
    pages: int
    topics: dict[str, int]
    sources: int
    sessions: int
    private: int
    problems: int
    last_activity: activity_log.ActivityEntry | None
    jobs: str
    embedding_model: str | None = None


def list_pages(
    vault: Vault,
    *,
    topic: str | None = None,
    type: str | None = None,
    tag: str | None = None,
    project: str | None = None,
) -> list[PageSummary]:
    """Return the written and conversation pages that match every given filter, by path."""
    kinds = [layout.NOTE, layout.SESSION]
    page_filter = (
        catalog.PageFilter().require_labels(topic, tag, type, project).require_values("kind", kinds)
    )
    pages = database.query_index(vault, lambda db: catalog.list_pages(db, page_filter))
    pages = [page for page in pages if not page.path.startswith(vault.get_managed_path("raw/"))]
    titles = redaction.redact_secrets("\n".join(page.title for page in pages))[0].split("\n")
    return [
        PageSummary(page.path, title, page.topic, page.type, page.tags, page.updated)
        for page, title in zip(pages, titles, strict=False)
    ]


def get_vault_status(vault: Vault) -> VaultStatus:
    """Return the page counts of `vault`, its last log entry and the state of its jobs."""
    counts_by_kind: Counter[str] = Counter()
    counts_by_topic = dict.fromkeys(vault.get_setting("topics"), 0)
    total_problem_count = 0
    rows = database.query_index(vault, page_counts.count_pages_by_kind_and_topic)
    for kind, topic, page_count, problem_count in rows:
        total_problem_count += problem_count
        # A transcript in raw/ has a conversation page of its own, which is the one counted.
        if kind != layout.SESSION or topic != "raw":
            counts_by_kind[kind] += page_count
            if kind in (layout.NOTE, layout.SESSION) and topic:
                counts_by_topic[topic] = counts_by_topic.get(topic, 0) + page_count
    return VaultStatus(
        vault=vault.root,
        adopted=vault.is_adopted,
        pages=counts_by_kind[layout.NOTE],
        topics=counts_by_topic,
        sources=counts_by_kind[layout.SOURCE],
        sessions=counts_by_kind[layout.SESSION],
        private=counts_by_kind[layout.PRIVATE],
        problems=total_problem_count,
        last_activity=next(iter(activity.read_activity_log(vault, 1)), None),
        jobs=job_queue.get_queue_warning(vault),
        embedding_model=static_model.get_active_model_name(vault),
    )
