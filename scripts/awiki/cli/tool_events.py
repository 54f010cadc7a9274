"""Handling of a host's tool events.

These are frequent and mostly silent, so the vault is opened only if its cue table has a match.
"""

import os

from awiki.cli import save_suggestions
from awiki.cli.offer_log import OfferLog, record_history
from awiki.core import platform, projects, repositories, shell_commands
from awiki.core.errors import NotFoundError
from awiki.search.cues import matching, table
from awiki.search.cues.matching import CueQuery
from awiki.vault import hook_settings, loader, write_marker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from awiki.hosts.protocol import HookEvent
    from awiki.hosts.tool_calls import ToolCall
    from awiki.search.retrieval import Hit
    from awiki.vault.registry import VaultConfig

_MAX_EDITED_PATHS = 20


def handle_tool_event(vault: str | None, event: HookEvent) -> str:
    """Return the text to add to the model's context for the tool call of `event`, or ""."""
    if not (call := event.tool_call):
        return ""
    try:
        vault_configs = loader.select_vaults(vault, event.cwd)
    except NotFoundError:
        # The prompt hook reports this, so it is not logged again for each call.
        return ""
    project = projects.get_project_name(event.cwd) if event.cwd else ""
    paths = [
        platform.to_slashes(os.path.realpath(os.path.join(event.cwd, os.path.expanduser(path))))
        for path in call.paths[:_MAX_EDITED_PATHS]
        if "\0" not in path
    ]
    queries = _build_queries(call, paths, event.cwd, project)
    offer_log = OfferLog(vault_configs[0], event)
    hits_by_path: dict[str, Hit | None] = {}
    has_page = False
    # Commands and their output are never sent to a server.
    for config in [config for config in vault_configs if config.path and config.auto_context]:
        root = os.path.realpath(config.path)
        prefix = f"{config.name}:" if len(vault_configs) > 1 else ""
        if queries and hook_settings.is_hook_enabled(root):
            matched_paths = _match_without_scan(root, queries)
            has_page |= bool(matched_paths)
            if matched_paths is None or any(offer_log.is_new(prefix + p) for p in matched_paths):
                hits_by_path |= _find_hits(config, prefix, queries, offer_log)
        if any(path.startswith(f"{platform.to_slashes(root)}/") for path in paths):
            # The agent edits a page with its own tool, so the next call must scan the vault.
            write_marker.record_write(root)
    hits = _select_new_hits(hits_by_path, offer_log) if hits_by_path else []
    texts = [_offer_hits(vault, hits, event, queries[0].kind, project) if hits else ""]
    if call.command and call.is_finished:
        has_page |= bool(hits_by_path)
        texts.append(
            save_suggestions.suggest_for_command(vault_configs[0], event, call, has_page=has_page)
        )
    return "\n".join(filter(None, texts))


def _build_queries(call: ToolCall, paths: list[str], cwd: str, project: str) -> list[CueQuery]:
    """Return the queries for `call`, which edits the absolute `paths` or runs in `cwd`."""
    queries = []
    project_names = projects.list_names(project)
    for words in shell_commands.split_commands(call.command)[:1] if "cd " in call.command else ():
        if words[0] == "cd" and "\0" not in words[-1]:
            directory = os.path.realpath(os.path.join(cwd, os.path.expanduser(words[-1])))
            if os.path.isdir(directory):
                project_names = _locate_file(f"{directory}/", cwd, project)[1]
    if call.output and (
        call.exit_status is not None
        # Without an exit status, the output of `cat` or `grep` may only quote an error.
        or (matching.has_error_line(call.output) and matching.list_active_commands(call.command))
    ):
        queries.append(CueQuery(matching.FAILURE, [call.command], call.output, project_names))
    if call.is_new and call.command:
        queries.append(CueQuery(matching.COMMAND, [call.command], "", project_names))
    if call.is_new and paths:
        root, names = _locate_file(paths[0], cwd, project)
        relative_paths = [path[len(root) :] for path in paths if root and path.startswith(root)]
        queries.append(CueQuery(matching.EDIT, [*relative_paths, *paths], call.new_text, names))
    return queries


def _locate_file(path: str, cwd: str, project: str) -> tuple[str, tuple[str, ...]]:
    """Return the root directory, with a final `/`, and the names of the project of the file `path`.

    That is its own repository, or else `cwd`, whose project is `project`, if the file is in it.
    """
    ancestors = repositories.list_ancestors(os.path.normpath(os.path.dirname(path)))
    directory = next(filter(os.path.isdir, ancestors), "")
    if directory and (repository := repositories.read_repository(directory)):
        checkout = projects.find_checkout(repository.worktree)
        names = projects.list_names(checkout.project if checkout else "")
        return platform.to_slashes(os.path.join(repository.worktree, "")), names
    root = cwd and platform.to_slashes(os.path.join(os.path.realpath(cwd), ""))
    return (root, projects.list_names(project)) if root and path.startswith(root) else ("", ())


def _match_without_scan(root: str, queries: list[CueQuery]) -> list[str] | None:
    """Return the paths that match `queries` in the vault `root`, or None for outdated cues."""
    matches = table.query_current_cues(
        root, lambda cue_table: matching.match_queries(cue_table, queries)
    )
    return None if matches is None else [match.path for match in matches]


def _find_hits(
    config: VaultConfig, prefix: str, queries: list[CueQuery], offer_log: OfferLog
) -> dict[str, Hit | None]:
    """Return the result of `find_tool_pointers` for the vault `config`, with `prefix` added."""
    from awiki.search import tool_context

    hits_by_path = tool_context.find_tool_pointers(
        loader.open_entry(config), queries, lambda path: offer_log.is_new(prefix + path)
    )
    return {
        prefix + path: hit and hit.copy_with(path=prefix + hit.path)
        for path, hit in hits_by_path.items()
    }


def _select_new_hits(hits_by_path: dict[str, Hit | None], offer_log: OfferLog) -> list[Hit]:
    """Record the best hits of `hits_by_path` in `offer_log`, and return those that were new."""
    from awiki.search import prompt_context

    unique_hits = {hit.path: hit for hit in hits_by_path.values() if hit}
    hits = sorted(unique_hits.values(), key=lambda hit: -hit.score)[: prompt_context.MAX_POINTERS]
    # A superseded page is recorded too, so that it does not cause another scan.
    replaced_paths = [path for path, hit in hits_by_path.items() if not hit or hit.path != path]
    new_paths = offer_log.record_offers([*[hit.path for hit in hits], *replaced_paths])
    return [hit for hit in hits if hit.path in new_paths]


def _offer_hits(
    vault: str | None, hits: list[Hit], event: HookEvent, kind: str, project: str
) -> str:
    """Add `hits`, which match a query of `kind`, to the offer history, and return their block."""
    from awiki.hosts import invocation
    from awiki.search import prompt_context, staleness

    record_history(vault, event, event.sender, kind, [hit.path for hit in hits])
    staleness.check_citations(hits, event.cwd)
    command = invocation.format_shell_command(vault)
    return prompt_context.render_pointers(hits, command, project, template="tool-pointers")
