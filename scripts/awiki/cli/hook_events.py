"""Handling of a host's hook events. Each page is offered at most once per conversation."""

from awiki.api.wiki import Wiki
from awiki.cli import resume_prompts, save_suggestions
from awiki.cli.offer_log import OfferLog, record_history
from awiki.core import projects
from awiki.hosts import protocol
from awiki.search import prompt_context
from awiki.vault import loader, offer_history

# The line in an offer log which says that the start block is in the model's context.
_STARTED = "started"


def _format_shell_command(vault: str | None) -> str:
    """Return the shell command with which the agent runs awiki on `vault`."""
    from awiki.hosts import invocation

    return invocation.format_shell_command(vault)


def _get_project_and_branch(cwd: str) -> tuple[str, str]:
    return (projects.get_project_name(cwd), projects.get_current_branch(cwd)) if cwd else ("", "")


def build_start_block(vault: str | None, cwd: str, *, blocking: bool = False) -> str:
    """Return the text that starts a conversation in `cwd`. `blocking` waits for the index."""
    from awiki.search import start_block

    contexts = Wiki(vault, cwd=cwd).openings(*_get_project_and_branch(cwd), patient=blocking)
    return start_block.render_start_block(contexts, _format_shell_command(vault))


def render_failure_notice() -> str:
    """Return the daily notice that hooks or background work are failing, or ""."""
    from awiki.core import error_log
    from awiki.search import prompt_text

    notice = error_log.take_daily_notice()
    return notice and prompt_text.wrap_text("start-notice", notice)


def _render_start_message(vault: str | None, event: protocol.HookEvent, agent: str | None) -> str:
    """Return the text that starts a conversation. A subagent gets the rules alone."""
    from awiki.search import start_block

    wiki, command = Wiki(vault, cwd=event.cwd), _format_shell_command(vault)
    project, branch = _get_project_and_branch(event.cwd)
    if is_subagent := bool(event.agent_id) or event.name == protocol.SUBAGENT_START_EVENT:
        contexts = wiki.openings(project, patient=False, rules_only=True)
        block = start_block.render_rules_block(contexts, command)
    else:
        contexts = wiki.openings(project, branch, patient=False)
        block = start_block.render_start_block(contexts, command)
    # The block's budget may have omitted some of the pages.
    paths = [
        page.path
        for context in contexts
        for page in (*context.rules, *context.pages)
        if f"- {page.path}" in block or (page.title and f"- {page.title}" in block)
    ]
    kind = offer_history.SUBAGENT if is_subagent else offer_history.START
    record_history(vault, event, protocol.get_sending_host(event, agent), kind, paths)
    return f"{block}\n{render_failure_notice()}".rstrip() if block and not is_subagent else block


def handle_event(vault: str | None, event: protocol.HookEvent, agent: str | None) -> str:
    """Return the text to add to the model's context for `event` from the host `agent`, or ""."""
    if event.name == protocol.SUBAGENT_START_EVENT:
        return _render_start_message(vault, event, agent)
    if event.is_generated or event.source == "resume":
        return ""
    default_vault = loader.select_vaults(vault, event.cwd)[0]
    offer_log = OfferLog(default_vault, event)
    if event.name not in protocol.PROMPT_EVENTS:
        offer_log.clear_offers()
        return (
            _render_start_message(vault, event, agent)
            if event.name in protocol.START_EVENTS
            else ""
        )
    # The pages offered before a compaction are no longer in the model's context.
    is_compacted = event.compaction_id not in ("", *offer_log.lines)
    is_start = bool(event.session_id) and agent in protocol.HOSTS_WITHOUT_START_EVENT
    is_start = is_start and (is_compacted or _STARTED not in offer_log.lines)
    texts = [_render_start_message(vault, event, agent) if is_start else ""]
    project = projects.get_project_name(event.cwd) if event.cwd else ""
    wiki, hits = Wiki(vault, cwd=event.cwd), []
    if not event.agent_id and resume_prompts.is_resume_prompt(event.prompt):
        hits = wiki.last_handoff(project, projects.get_current_branch(event.cwd), patient=False)
    hits = hits or wiki.context(event.prompt, project=project, patient=False)
    if is_start:
        offer_log.clear_offers()
        offer_log.append_lines(_STARTED, event.compaction_id)
    new_paths = offer_log.record_offers([hit.path for hit in hits])
    if hits := [hit for hit in hits if hit.path in new_paths]:
        host = protocol.get_sending_host(event, agent)
        record_history(vault, event, host, offer_history.PROMPT, new_paths)
        texts.append(prompt_context.render_pointers(hits, _format_shell_command(vault), project))
    texts.append(save_suggestions.suggest_for_prompt(default_vault, event))
    return "\n".join(filter(None, texts))
