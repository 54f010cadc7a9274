"""What a hook would give for a prompt, command, edit or error, and why. Nothing is recorded."""

from awiki.core import projects
from awiki.core.errors import UsageError
from awiki.core.record import Record
from awiki.index import database
from awiki.index.catalog import Page
from awiki.search import candidates, feedback, prompt_context, relevance, tool_context
from awiki.search.cues import builder, matching
from awiki.search.cues.table import CueTable
from awiki.search.ranking import PageMatch
from awiki.search.retrieval import Hit, RetrievalResult
from awiki.server.viewer.context import ViewContext, redact_titles
from awiki.vault import offer_history

_MAX_REJECTED_PAGES = 4
_MAX_LISTED_TERMS = 8
_CUE_NAMES = {matching.EDIT: "paths", matching.COMMAND: "commands", matching.FAILURE: "errors"}


class JudgedPage(Record):
    """`reasons` explain why `page` is offered or not."""

    page: Page
    is_offered: bool
    reasons: list[str]


class TrialResult(Record):
    """`block` is the text that the agent would receive. `remark` explains an empty one."""

    block: str
    pages: list[JudgedPage]
    remark: str = ""


def _explain_match(result: RetrievalResult, match: PageMatch, is_offered: bool) -> list[str]:
    reasons = [
        f"{label} " + ", ".join(f"`{term}`" for term in sorted(terms)[:_MAX_LISTED_TERMS])
        for label, terms in (
            ("its title or labels have", match.title_terms),
            ("its text has", match.matched_terms - match.title_terms),
        )
        if terms
    ] or ["it is similar in meaning"]
    margin = relevance.compute_margin(result, match)
    if is_offered and margin < 0:
        return [*reasons, "it is nearly as relevant as a page that passed, or supersedes one"]
    if is_offered:
        return [*reasons, f"its relevance is {margin:.2g} above the threshold, in log-odds"]
    if feedback.is_not_helpful(match.page):
        reason = "it is marked not helpful"
    elif margin == -float("inf"):
        reason = "the prompt has only common words"
    elif margin < 0:
        reason = f"its relevance is {-margin:.2g} below the threshold, in log-odds"
    elif candidates.is_in_other_project(match.page, result.ranker.project):
        reason = "it belongs to another project"
    else:
        reason = "other pages match better"
    return [reason, *reasons]


def _try_prompt(
    context: ViewContext, prompt: str, project: str
) -> tuple[list[Hit], list[JudgedPage]]:
    hits: list[Hit] = context.call_operation("context", prompt=prompt, project=project)
    offered_paths = {hit.path for hit in hits}

    def judge_matches(result: RetrievalResult) -> list[JudgedPage]:
        flags = [match.page.path in offered_paths for match in result.matches]
        return [
            JudgedPage(match.page, is_offered, _explain_match(result, match, is_offered))
            for match, is_offered in zip(result.matches, flags, strict=True)
        ]

    if not prompt_context.is_searchable_prompt(prompt):
        return hits, []
    pages = prompt_context.retrieve_for_prompt(
        context.vault, prompt, project, judge_matches, blocking=True
    )
    pages.sort(key=lambda page: not page.is_offered)
    return hits, pages[: len(hits) + _MAX_REJECTED_PAGES]


def _try_tool_call(
    context: ViewContext, kind: str, text: str, project: str
) -> tuple[list[Hit], list[JudgedPage]]:
    target, content = ("", text) if kind == matching.FAILURE else (text, "")
    if kind == matching.EDIT:
        target, _, content = text.partition("\n")
    query = matching.CueQuery(kind, [target.strip()], content, projects.list_names(project))
    builder.update_cues(context.vault, blocking=True)
    hits_by_path = tool_context.find_tool_pointers(context.vault, [query], lambda _: True)
    declared_matches = database.query_index(
        context.vault,
        lambda db: (
            matching.CueMatcher(table, query).find_declared_matches()
            if (table := CueTable(db)).has_tables()
            else []
        ),
    )
    declared_paths = {match.path for match in declared_matches}
    pages = context.get_pages([hit.path if hit else path for path, hit in hits_by_path.items()])
    judged_pages = []
    for path, hit in hits_by_path.items():
        if not (page := pages.get(hit.path if hit else path)):
            continue
        reasons = [
            f"its `{_CUE_NAMES[kind]}` property matches"
            if path in declared_paths
            else "its text names the same files, commands or error words"
        ]
        if not hit:
            state = "marked not helpful" if feedback.is_not_helpful(page) else "no longer live"
            reasons.insert(0, f"it is {state}")
        judged_pages.append(JudgedPage(page, bool(hit), reasons))
    return list({hit.path: hit for hit in hits_by_path.values() if hit}.values()), judged_pages


def run_trial(context: ViewContext) -> TrialResult:
    """Try the form's `text` as an event of its `kind` in its `project`."""
    text = context.get_parameter("text").replace("\r\n", "\n")
    kind = context.get_parameter("kind") or offer_history.PROMPT
    project = context.get_parameter("project")
    if not prompt_context.is_context_enabled(context.vault):
        return TrialResult("", [], "the hooks are switched off by `auto_context`")
    if kind == offer_history.PROMPT:
        hits, pages = _try_prompt(context, text, project)
        if not prompt_context.is_searchable_prompt(text):
            return TrialResult("", [], "the hook skips slash commands and very short prompts")
    elif kind in _CUE_NAMES:
        hits, pages = _try_tool_call(context, kind, text, project)
    else:
        raise UsageError(f"kind is {kind!r:.40}; it must be prompt, {', '.join(_CUE_NAMES)}")
    template = "pointers" if kind == offer_history.PROMPT else "tool-pointers"
    block = (
        prompt_context.render_pointers(hits, "awiki", project, template=template) if hits else ""
    )
    redact_titles([judged.page for judged in pages])
    return TrialResult(block, pages)
