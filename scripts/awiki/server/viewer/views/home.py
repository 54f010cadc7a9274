"""`/`: each project's recent pages, handoffs and rules, and the state of the hooks."""

from collections import Counter

from awiki.conversations import drift
from awiki.core import error_log
from awiki.core.record import Record
from awiki.hosts import hook_runs, hooks, registry
from awiki.hosts.host import ACTION_CONTEXT, Host
from awiki.index import database, facets
from awiki.index.catalog import Page
from awiki.markdown import frontmatter
from awiki.search import standing_pages
from awiki.search.standing_pages import HANDOFF, RULE
from awiki.server.viewer import review_queue
from awiki.server.viewer.context import TemplateVariables, ViewContext, redact_titles
from awiki.vault import activity_log, job_queue, layout, log_paths

_MAX_PROJECTS = 12
_MAX_RECENT_PAGES = 6
_MIN_RECENT_SOURCES = 2
_MAX_HANDOFFS = 5
_MAX_RULES = 12
_LOG_ENTRY_COUNT = 500
_WRITING_ACTIONS = ("save", "handoff", "ingest", "import", "curate")


class ProjectSummary(Record):
    """`name` is "" for the pages of no project."""

    name: str
    page_count: int
    recent_pages: list[Page]
    handoffs: list[Page]
    rules: list[Page]
    review_count: int


class HookHealth(Record):
    """`status` is ok, warning or error. `last_run` is a timestamp, or 0."""

    title: str
    status: str
    message: str
    last_run: float = 0


def _check_host(host: Host) -> HookHealth:
    """Judge the hooks of `host` from its files. Unlike `doctor`, this starts no program."""
    status = hooks.get_hook_status(host)
    if status.state == "missing":
        message = f"no hooks; run `awiki hook install --agent {host.name}`"
        return HookHealth(host.title, "warning", message)
    if status.state != "installed":
        return HookHealth(host.title, "error", f"the hooks are {status.state}; run `awiki doctor`")
    has_run, run_time = hook_runs.read_marker(host.name)
    if drift.has_conversation_without_hook_run(host, ACTION_CONTEXT in status.parts):
        return HookHealth(host.title, "error", "the hooks are not running; run `awiki doctor`")
    if not has_run:
        return HookHealth(host.title, "warning", "installed, but not run yet")
    return HookHealth(host.title, "ok", "last ran", run_time)


def _check_hooks() -> list[HookHealth]:
    results = list(map(_check_host, registry.list_hook_targets()))
    if errors := error_log.list_recent_errors():
        message = f"{len(errors)} in the last {error_log.RECENT_DAYS} days; run `awiki doctor`"
        results.append(HookHealth("Hook errors", "error", message))
    return results


def _summarize_project(context: ViewContext, name: str, page_count: int) -> ProjectSummary:
    def select_pages(limit: int, condition: str) -> list[Page]:
        page_filter = standing_pages.require_live(context.create_filter())
        page_filter.add_clause("pages.project = ? COLLATE NOCASE", name)
        page_filter.exclude_values("path", [layout.HOME_PAGE])
        pages = database.query_index(
            context.vault,
            lambda db: standing_pages.select_newest_pages(db, page_filter, limit, condition),
        )
        return sorted(redact_titles(pages), key=lambda page: (page.updated, page.id), reverse=True)

    # One import of many documents must not displace the written pages.
    written_pages = select_pages(
        _MAX_RECENT_PAGES, f"lower(type) NOT IN ('{HANDOFF}', '{RULE}', 'source')"
    )
    source_limit = max(_MAX_RECENT_PAGES - len(written_pages), _MIN_RECENT_SOURCES)
    recent_pages = written_pages + select_pages(source_limit, "lower(type) = 'source'")
    return ProjectSummary(
        name,
        page_count,
        sorted(recent_pages, key=lambda page: page.updated, reverse=True)[:_MAX_RECENT_PAGES],
        select_pages(_MAX_HANDOFFS, f"lower(type) = '{HANDOFF}'"),
        select_pages(_MAX_RULES, f"lower(type) = '{RULE}'"),
        0,
    )


def _find_authors(context: ViewContext, pages: list[Page]) -> dict[str, str]:
    """Return who wrote each of `pages`: its `author`, or else the command in the log."""
    writers = {
        path: f"via {entry.action}"
        for entry in activity_log.read_activity_log(context.vault, _LOG_ENTRY_COUNT)
        if entry.action in _WRITING_ACTIONS
        for path in log_paths.extract_paths(entry.detail)
    }
    return {
        page.path: ", ".join(frontmatter.coerce_list(page.properties.get("author"))).strip("[]")
        or writers.get(page.path, "")
        for page in pages
    }


def build_view(context: ViewContext) -> TemplateVariables:
    page_filter = context.create_filter().exclude_values("path", [layout.HOME_PAGE])
    page_counts = database.query_index(
        context.vault, lambda db: facets.count_pages_by(db, page_filter, "project")
    )
    project_names = [name for name in page_counts if name]
    names = project_names[:_MAX_PROJECTS] + [""] * ("" in page_counts)
    summaries = [_summarize_project(context, name, page_counts[name]) for name in names]
    items = review_queue.list_review_items(context)
    review_counts = Counter(item.page.project.lower() for item in items if item.page)
    for summary in summaries:
        summary.review_count = review_counts[summary.name.lower()]
    pages = [page for summary in summaries for page in summary.recent_pages + summary.handoffs]
    return {
        "page_count": sum(page_counts.values()),
        "project_count": len(project_names),
        "projects": summaries,
        "other_projects": project_names[_MAX_PROJECTS:],
        "authors": _find_authors(context, pages),
        "review_counts": Counter(item.kind for item in items),
        "hooks": None if context.token else _check_hooks(),
        "job_warning": "" if context.token else job_queue.get_queue_warning(context.vault),
    }
