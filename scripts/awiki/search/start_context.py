"""Selecting the rules, the handoff and the pages with which a conversation starts."""

import math
from collections import Counter

from awiki.core.record import Record
from awiki.index import catalog, database, entries
from awiki.markdown import names
from awiki.markdown.link_resolver import LinkResolver
from awiki.search import (
    excerpts,
    feedback,
    host_memory,
    prompt_context,
    retrieval,
    staleness,
    standing_pages,
    usage_log,
)
from awiki.vault import authorship, job_queue, layout
from awiki.vault.authorship import HANDOFF, RULE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from sqlite3 import Connection

    from awiki.vault.vault import Vault

_CANDIDATES_PER_SIGNAL = 30
_MAX_PROJECT_CANDIDATES = 100
# Pages of no project fill the list only up to this count, since most concern other work.
_MAX_GENERAL_PAGES = 8
_MAX_RULES = 200
# This counts the pins of every teammate.
_MAX_PINS = 1000
_MAX_RULE_CHARS = 700
_BRANCH_WEIGHT = 3.0
_PROJECT_WEIGHT = 1.5
_LINK_WEIGHT = 0.5
_TYPE_WEIGHTS = {
    **dict.fromkeys(("gotcha", "invariant"), 0.3),
    **dict.fromkeys(("decision", "how-to", "runbook", "overview"), 0.2),
    # An ingested document says less than its title suggests, and the repository often has it.
    "source": -1.5,
}
_GENERIC_BRANCHES = ("main", "master", "trunk", "develop", "dev")
_MAX_LINK_SCAN_CHARS = 20_000


class StartPage(Record):
    """A page of the start block. `about` is the text that follows its path, and `text` a rule's.

    `stale` says why the page is out of date, and `code` has its citations.
    """

    path: str
    about: str
    pinned: bool
    score: float
    updated: str
    title: str = ""
    text: str = ""
    is_handoff: bool = False
    status: str = ""
    stale: str = ""
    code: Sequence[str] = ()

    path_fields = ("path",)


class StartContext(Record):
    """One vault's `pages` and `rules` for the start block, its `total` of pages, and its limits.

    `notice` is a warning about failing or stuck background jobs, or "". `undistilled` counts the
    conversations that were never distilled, and `other_branches` have open handoffs.
    """

    pages: list[StartPage]
    total: int
    most_pages: int
    most_tokens: int
    notice: str
    rules: Sequence[StartPage] = ()
    undistilled: int = 0
    other_branches: Sequence[str] = ()


def build_start_context(
    vault: Vault,
    project: str = "",
    branch: str = "",
    *,
    patient: bool = True,
    rules_only: bool = False,
) -> list[StartContext]:
    """Return the rules for `project` and, unless `rules_only`, the pages of the start block.

    These are the handoff of `branch`, the pinned pages, then others by usage, links and the words
    of `branch`. The list has one item, or none if `vault` has the block disabled. Unless `patient`,
    the call raises `BusyError` instead of waiting for a long index update.
    """
    max_pages = vault.get_setting("context.start_pages")
    if not max_pages or not prompt_context.is_context_enabled(vault):
        return []
    context = StartContext([], 0, max_pages, vault.get_setting("context.start_tokens"), "")
    if rules_only:
        rules = database.query_index(
            vault, lambda db: _select_rules(db, vault, project), blocking=patient
        )
        return [context.copy_with(rules=_build_rules(vault, rules))]

    read_weights = usage_log.load_weights(vault).pages
    most_read = sorted(read_weights, key=lambda path: -read_weights[path])[:_CANDIDATES_PER_SIGNAL]
    branch_coverage = _compute_branch_coverage(vault, branch, blocking=patient)
    rules, handoffs, pages, total, undistilled = database.query_index(
        vault,
        lambda db: (
            _select_rules(db, vault, project),
            standing_pages.list_open_handoffs(db, _build_filter(vault), project),
            _select_candidates(db, vault, [*branch_coverage, *most_read], project),
            _count_pages(db, _build_filter(vault)),
            _count_undistilled(db, vault),
        ),
        blocking=patient,
    )
    last_handoff = standing_pages.select_last_handoff(handoffs, branch)
    listed_paths = {page.path for page in (*rules, last_handoff) if page}
    pages = [page for page in pages if page.path not in listed_paths and _can_list(vault, page)]
    backlink_counts = _count_backlinks(vault, pages)
    own_pages, general_pages = [], []
    for page in pages:
        score = math.log1p(read_weights.get(page.path, 0))
        score += _LINK_WEIGHT * math.log1p(backlink_counts[page.path])
        score += _BRANCH_WEIGHT * branch_coverage.get(page.path, 0)
        score += _PROJECT_WEIGHT * bool(page.project) + _TYPE_WEIGHTS.get(page.type.lower(), 0)
        start_page = _build_start_page(page, score, is_pinned=_is_pinned(vault, page))
        if page.project or start_page.pinned:
            own_pages.append(start_page)
        else:
            general_pages.append(start_page)
    if last_handoff:
        start_page = _build_start_page(last_handoff, 0, is_pinned=_is_pinned(vault, last_handoff))
        start_page.about += f" [the last handoff, {last_handoff.updated}; read it to resume]"
        own_pages.append(start_page.copy_with(is_handoff=True))
    own_pages += select_top_pages(general_pages, _MAX_GENERAL_PAGES)
    branches = dict.fromkeys(map(standing_pages.get_branch, handoffs))
    return [
        context.copy_with(
            pages=select_top_pages(own_pages, max_pages),
            total=total,
            notice=job_queue.get_queue_warning(vault),
            rules=_build_rules(vault, rules),
            undistilled=undistilled,
            other_branches=[excerpts.redact_text(b) for b in branches if b not in ("", branch)],
        )
    ]


def find_last_handoff(
    vault: Vault, project: str = "", branch: str = "", *, patient: bool = True
) -> list[retrieval.Hit]:
    """Return the open handoff of `branch` in `project`, if any, with its state and next steps."""
    if not prompt_context.is_context_enabled(vault):
        return []
    handoffs = database.query_index(
        vault,
        lambda db: standing_pages.list_open_handoffs(db, _build_filter(vault), project),
        blocking=patient,
    )
    if not (page := standing_pages.select_last_handoff(handoffs, branch)):
        return []
    note = entries.load_note(vault.root, page.path)[0]
    summary = standing_pages.summarize_handoff(note)
    return [retrieval.build_unscored_hit(page, "", note.body_line, summary)]


def check_citations(contexts: list[StartContext], cwd: str) -> None:
    """Check the code that the pages and rules of `contexts` cite against the tree of `cwd`."""
    staleness.check_citations([page for c in contexts for page in (*c.rules, *c.pages)], cwd)


def can_offer_page(vault: Vault, path: str) -> bool:
    """Return whether the page at `path` is eligible for the start block."""
    page_filter = _build_filter(vault).require_values("path", [path])
    return bool(database.query_index(vault, lambda db: catalog.list_pages(db, page_filter)))


def select_top_pages(pages: list[StartPage], limit: int) -> list[StartPage]:
    """Return the first `limit` of `pages`: handoffs, pinned pages, then by score and date."""
    ordered = sorted(
        pages,
        key=lambda page: (page.is_handoff, page.pinned, page.score, page.updated),
        reverse=True,
    )
    return ordered[:limit]


def _build_filter(vault: Vault) -> catalog.PageFilter:
    return standing_pages.require_live(prompt_context.build_context_filter(vault))


def _build_scoped_filter(vault: Vault, project: str) -> catalog.PageFilter:
    """Return `_build_filter` without the pages of projects other than `project`."""
    condition, *values = catalog.build_project_condition(project)
    page_filter = host_memory.exclude_loaded_pages(_build_filter(vault))
    return page_filter.add_clause(f"pages.project = '' OR {condition}", *values)


def _is_pinned(vault: Vault, page: catalog.Page) -> bool:
    return authorship.is_pinned_for_caller(vault, page.properties)


def _can_list(vault: Vault, page: catalog.Page) -> bool:
    return not (page.type == HANDOFF or feedback.is_not_helpful(page)) or _is_pinned(vault, page)


def _select_rules(db: Connection, vault: Vault, project: str) -> list[catalog.Page]:
    """Return the caller's rules for `project`. A draft is a model's, and is not yet a rule."""
    condition = f"type = '{RULE}' COLLATE NOCASE AND lower(status) != '{staleness.DRAFT}'"
    page_filter = _build_scoped_filter(vault, project)
    return standing_pages.select_newest_pages(db, page_filter, _MAX_RULES, condition)


def _build_rules(vault: Vault, pages: list[catalog.Page]) -> list[StartPage]:
    """Return the rules `pages` with their text. Pinned rules rank first, then a project's."""
    rules = []
    for page in sorted(pages, key=lambda page: page.updated, reverse=True):
        is_pinned = _is_pinned(vault, page)
        rule = _build_start_page(page, 2 * is_pinned + bool(page.project), is_pinned=is_pinned)
        note = entries.load_note(vault.root, page.path)[0]
        rule.text = standing_pages.extract_body_text(note, _MAX_RULE_CHARS)
        rules.append(rule)
    return rules


def _compute_branch_coverage(vault: Vault, branch: str, *, blocking: bool) -> dict[str, float]:
    """Map page paths to their coverage of the words in `branch`, ignoring prefixes like `fix/`."""
    if not branch or branch in _GENERIC_BRANCHES:
        return {}
    return retrieval.retrieve_pages(
        vault,
        branch.rpartition("/")[2],
        _build_filter(vault),
        _CANDIDATES_PER_SIGNAL,
        lambda result: {match.page.path: match.coverage for match in result.matches},
        blocking=blocking,
    )


def _select_candidates(
    db: Connection, vault: Vault, seed_paths: list[str], project: str
) -> list[catalog.Page]:
    """Return the newest pages overall, of `seed_paths`, of the pinned ones, and of `project`."""
    page_filter = host_memory.exclude_listed_pages(_build_scoped_filter(vault, project))
    seed_filter = catalog.PageFilter().require_values("path", seed_paths)
    queries: tuple[tuple[int, str, list[object]], ...] = (
        (_CANDIDATES_PER_SIGNAL, f"type != '{HANDOFF}'", []),
        (2 * _CANDIDATES_PER_SIGNAL, seed_filter.sql, seed_filter.values),
        (_MAX_PROJECT_CANDIDATES, f"project != '' AND type NOT IN ('{HANDOFF}', 'source')", []),
    )
    pages = {
        page.path: page
        for limit, condition, values in queries
        for page in standing_pages.select_newest_pages(db, page_filter, limit, condition, *values)
    }
    pin_condition = "instr(details, CAST('pinned' AS BLOB))"
    for page in standing_pages.select_newest_pages(db, page_filter, _MAX_PINS, pin_condition):
        if _is_pinned(vault, page):
            pages[page.path] = page
    return [pages[path] for path in sorted(pages)]


def _count_pages(db: Connection, page_filter: catalog.PageFilter) -> int:
    query = f"SELECT count(*) FROM pages WHERE {page_filter.sql}"
    return int(db.execute(query, page_filter.values).fetchone()[0])


def _count_undistilled(db: Connection, vault: Vault) -> int:
    """Count the transcripts and chronicle days that have no record of distillation."""
    page_filter = (
        catalog.PageFilter()
        .require_values("kind", [layout.SESSION])
        .require_directories([vault.get_managed_path("raw/sessions")])
        .require_values("type", ["conversation", "chronicle"])
        .add_clause("NOT instr(details, CAST('distilled_lines' AS BLOB))")
    )
    return _count_pages(db, page_filter)


def _count_backlinks(vault: Vault, pages: list[catalog.Page]) -> Counter[str | None]:
    """Count backlinks by path among `pages` only; the whole vault is too slow for a hook."""
    resolver = LinkResolver(page.path for page in pages)
    counts: Counter[str | None] = Counter()
    for page in pages:
        note = entries.load_note(vault.root, page.path)[0]
        if len(note.text) <= _MAX_LINK_SCAN_CHARS:
            counts.update(
                {resolver.resolve_target(link.target, page.path) for link in note.links}
                - {page.path}
            )
    return counts


def _build_start_page(page: catalog.Page, score: float, *, is_pinned: bool) -> StartPage:
    title = excerpts.redact_text(page.title)[: prompt_context.MAX_TITLE_CHARS]
    about = "" if title == names.get_stem(page.path) else f" ({title})"
    return StartPage(
        *(page.path, about + " [pinned]" * is_pinned, is_pinned, score, page.updated, title),
        status=page.status,
        stale=staleness.describe_staleness(page.properties),
        code=staleness.list_code_entries(page.properties),
    )
