"""The prompt hook: the pages that are relevant enough to offer for a prompt, with their answers."""

import math

from awiki.core import projects
from awiki.index import catalog, languages, tokenizer
from awiki.search import (
    answers,
    candidates,
    feedback,
    filters,
    host_memory,
    prompt_text,
    relevance,
    retrieval,
    usage_log,
)
from awiki.vault import hook_settings, layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from awiki.search.query_parser import ParsedQuery
    from awiki.search.ranking import PageMatch
    from awiki.search.retrieval import RetrievalResult
    from awiki.vault.vault import Vault

MAX_POINTERS = 3
MAX_TITLE_CHARS = 120
JUDGED_PAGE_COUNT = 8
_MIN_PROMPT_BYTES = 8
_PROMPT_END_CHARS = 1500
# Scores are log-odds, so a further page is offered if it is 4% as likely as the first, or more.
MAX_SCORE_GAP = 3.2
_FIRST_ANSWER_CHARS = 700
_FURTHER_ANSWER_CHARS = 450
# A prompt quotes a page, as with the same error, if they share a run of this many words.
_QUOTE_WORDS = 5
_MIN_SPECIFIC_QUOTE_WORDS = 2


def is_context_enabled(vault: Vault) -> bool:
    """Return whether neither `AWIKI_AUTO_CONTEXT` nor the `auto_context` setting disables hooks."""
    return not hook_settings.is_disabled_by_environment() and vault.get_setting("auto_context")


def is_searchable_prompt(prompt: str) -> bool:
    """Return whether `prompt` has at least `_MIN_PROMPT_BYTES` and is not a slash command."""
    first_word = "".join(prompt[:200].split()[:1])
    is_command = first_word.startswith("/") and "/" not in first_word[1:]
    return not is_command and len(prompt.strip().encode(errors="replace")) >= _MIN_PROMPT_BYTES


def build_context_filter(vault: Vault) -> catalog.PageFilter:
    """Return a filter for the pages that hooks may send to the caller's model.

    In an adopted vault, a directory other than awiki's own must be listed in `context.folders`.
    """
    directories = vault.get_setting("context.folders")
    page_filter = filters.build_scope_filter(vault).add_clause(
        "pages.type != ?", candidates.DAILY_LOG
    )
    filters.add_author_filter(page_filter, vault)
    if vault.is_adopted or directories:
        managed_directories = (
            [vault.managed_directory] if vault.is_adopted else vault.get_setting("topics")
        )
        return page_filter.require_directories([*managed_directories, *directories])
    return page_filter.add_clause("pages.path != ?", layout.HOME_PAGE)


def find_pointers(
    vault: Vault, prompt: str, *, project: str = "", patient: bool = True
) -> list[retrieval.Hit]:
    """Return the pages to offer an agent for `prompt`, or [] if none passes the relevance gate.

    The `snippet` of each is its fix, decision or outcome. A page of a project other than `project`
    needs strong evidence. Unless `patient`, a long index update raises `BusyError`.
    """
    if not is_searchable_prompt(prompt) or not is_context_enabled(vault):
        return []
    return retrieve_for_prompt(vault, prompt, project, _build_pointers, blocking=patient)


def retrieve_for_prompt[T](
    vault: Vault,
    prompt: str,
    project: str,
    convert_result: Callable[[RetrievalResult], T],
    *,
    blocking: bool,
) -> T:
    """Return `convert_result` of the best pages for `prompt` that hooks may offer in `project`."""
    if len(prompt) > 2 * _PROMPT_END_CHARS:
        # Keep both ends, because the question usually precedes or follows pasted text.
        prompt = f"{prompt[:_PROMPT_END_CHARS]}\n{prompt[-_PROMPT_END_CHARS:]}"
    is_in_project, *project_names = catalog.build_project_condition(project)
    page_filter = host_memory.exclude_loaded_pages(build_context_filter(vault)).add_clause(
        "CASE WHEN project = '' THEN kind != ? "
        f"ELSE {is_in_project} OR kind != ? AND type != ? END",
        *(layout.SESSION, *project_names, layout.SESSION, "handoff"),
    )
    mode = vault.get_setting("search.mode")
    return retrieval.retrieve_pages(
        vault,
        prompt,
        page_filter,
        JUDGED_PAGE_COUNT,
        convert_result,
        is_explicit_query=False,
        blocking=blocking,
        # The gate is not calibrated for meaning alone.
        mode="hybrid" if mode == "semantic" else mode,
        project=project,
        boost=usage_log.build_usage_boost(vault),
    )


def select_relevant_matches(result: RetrievalResult) -> list[PageMatch]:
    """Return the first match of `result` that passes the gate, and those nearly as good."""
    project = result.ranker.project
    selected: list[PageMatch] = []
    for match in result.matches:
        if selected and (
            len(selected) == MAX_POINTERS or match.score < selected[0].score - MAX_SCORE_GAP
        ):
            break
        # Conversations repeat each other, and a fork repeats its parent.
        if any(match.page.kind == layout.SESSION == other.page.kind for other in selected):
            continue
        if feedback.is_not_helpful(match.page) and not _is_quoted(match, result.query):
            continue
        # A successor is relevant if the page that it supersedes is.
        judged = [match, *(m for m in result.matches if m.superseded_by == match.page.path)]
        margin = max(relevance.compute_margin(result, other) for other in judged)
        if candidates.is_in_other_project(match.page, project):
            margin -= 0 if _is_quoted(match, result.query) else relevance.OTHER_PROJECT_MARGIN
        elif (
            selected
            and margin > -math.inf
            and all(candidates.is_written(other.page) for other in (selected[0], match))
        ):
            # The gate has accepted the prompt, and the ranking is unsure which page it means.
            margin = 0
        if margin >= 0:
            selected.append(match)
    return selected


def _is_quoted(match: PageMatch, query: ParsedQuery) -> bool:
    """Return whether `query` and `match` share a run of words, as those of an error message."""
    page_text = b" %b " % b" ".join(tokenizer.fold_text(match.text).split())
    is_specific = [
        word not in languages.ENGLISH_STOP_WORDS and not languages.is_generic_word(word.decode())
        for word in query.words
    ]
    return any(
        sum(is_specific[start : start + _QUOTE_WORDS]) >= _MIN_SPECIFIC_QUOTE_WORDS
        and b" %b " % b" ".join(query.words[start : start + _QUOTE_WORDS]) in page_text
        for start in range(len(query.words) - _QUOTE_WORDS + 1)
    )


def _build_pointers(result: RetrievalResult) -> list[retrieval.Hit]:
    hits: list[retrieval.Hit] = []
    for match in select_relevant_matches(result):
        max_chars = _FURTHER_ANSWER_CHARS if hits else _FIRST_ANSWER_CHARS
        hits.append(retrieval.build_scored_hit(match, *answers.extract_answer(match, max_chars)))
    return hits


def select_top_results(hits: list[retrieval.Hit]) -> list[retrieval.Hit]:
    """Return the best `MAX_POINTERS` of `hits`, without those far below the top score."""
    top = sorted(hits, key=lambda hit: -hit.score)[:MAX_POINTERS]
    return [hit for hit in top if hit.score >= top[0].score - MAX_SCORE_GAP]


def render_pointers(
    hits: list[retrieval.Hit], command: str, project: str = "", template: str = "pointers"
) -> str:
    """Return the prompt block for `hits` in `project`. The shell command `command` runs awiki."""
    lines = []
    for hit in hits:
        is_other_project = project and not projects.is_name_of(hit.project, project)
        project_label = f"{'another ' if is_other_project else ''}project: {hit.project}"
        facts = [
            hit.title[:MAX_TITLE_CHARS],
            *([project_label[:MAX_TITLE_CHARS]] if hit.project else []),
            hit.updated,
            *retrieval.get_hit_labels(hit),
        ]
        lines.append(f"- {hit.path} ({'; '.join(facts)})")
        lines += [f"  > {line}" for line in hit.snippet.splitlines()]
    return prompt_text.wrap_text(template, "\n".join(lines), command=command)
