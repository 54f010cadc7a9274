"""The table of operations, and the wire names of the records that they exchange with a server.

The hook loads this module, so it refers to functions and classes by `MODULE:SYMBOL` strings, which
are imported on first use.
"""

from importlib import import_module

from awiki.core.record import Record
from awiki.git.config import commit_writes
from awiki.vault import loader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from awiki.vault.registry import VaultConfig

READER, WRITER, ADMIN = "reader", "writer", "admin"
# The role of what is never served, because it uses its machine's disk, network or programs.
LOCAL = ""


class Operation(Record):
    """Everything that the router, the client and the server need to know about one operation."""

    # The implementation: `function(vault, **arguments)`.
    function: str
    # The minimum role of a token that calls it on a server, or LOCAL.
    role: str
    # The arguments that need a higher role when their value is true.
    argument_roles: dict[str, str] | None = None
    # The arguments that name files. Each accepts a `VAULT:` prefix, and a server rejects a value
    # that is absolute or contains `..`. Without a prefix, the operation runs in the vault that has
    # the page that the first of them names.
    path_arguments: tuple[str, ...] = ()
    # Other arguments that accept a `VAULT:` prefix. If `topic` is among them, and there is no
    # prefix or page, the operation runs in the vault that declares the topic.
    scope_arguments: tuple[str, ...] = ()
    # If set, every vault runs it, and `merge(items, arguments)` builds the result from the
    # concatenation of their lists.
    merge: str = ""
    # If set, `select_vault(vault_configs, arguments)` returns the vault that runs it.
    select_vault: str = ""
    # If set, `remote_handler(vault_config, **arguments)` replaces the plain request to a server.
    remote_handler: str = ""
    # If set, the client calls `prepare(arguments, cwd, vault_configs)` to complete the arguments.
    prepare: str = ""
    # If set, the client calls `finish(result, cwd)` to complete the result from its own disk.
    finish: str = ""
    # If set, the client first calls `transfer(vault_configs, cwd, **arguments)`, which returns the
    # result of a call that involves two vaults, and None for any other.
    transfer: str = ""
    # The hooks call it, so a vault is used only if its `auto_context` and `send_prompts` permit.
    is_automatic: bool = False
    # A remote vault is used only if its `send_conversations` is set.
    sends_conversations: bool = False
    # The result is one vault-relative path. Records declare their own `path_fields`.
    returns_path: bool = False
    # The result is a list of records whose `time` is local, so it is sent with the UTC offset.
    returns_local_times: bool = False


_CONCATENATE = "awiki.api.router:concatenate_results"
_CHECK_CITATIONS = "awiki.search.staleness:check_citations"

# Each key is public: it is the name of a `Wiki` method, and NAME in `POST /v1/NAME`.
OPERATIONS = {
    "accept": Operation("awiki.curation.proposals:accept_proposal", LOCAL),
    "add_ref": Operation("awiki.sources.subscriptions.references:add_ref", LOCAL),
    "add_tag": Operation("awiki.pages.tag_operations:add_tag", WRITER),
    "add_type": Operation("awiki.pages.schema_edit:add_type", ADMIN, scope_arguments=("topic",)),
    "candidates": Operation(
        "awiki.index.lookup:list_matching_paths", READER, path_arguments=("name",)
    ),
    "capture": Operation(
        "awiki.conversations.chronicle:capture_exchange",
        WRITER,
        prepare="awiki.api.project_defaults:prepare_capture",
        sends_conversations=True,
    ),
    "close_handoff": Operation("awiki.conversations.session_log:close_handoffs", WRITER),
    "context": Operation(
        "awiki.search.prompt_context:find_pointers",
        READER,
        merge="awiki.api.router:merge_pointers",
        finish=_CHECK_CITATIONS,
        is_automatic=True,
    ),
    "curate": Operation(
        "awiki.curation.worklist:build_worklist",
        WRITER,
        finish="awiki.curation.worklist:check_citations",
    ),
    "decay": Operation("awiki.search.usage_report:prune_reads", ADMIN),
    "delete": Operation(
        "awiki.maintenance.delete:delete_page",
        WRITER,
        argument_roles={"purge": ADMIN},
        path_arguments=("page",),
    ),
    "doctor": Operation(
        "awiki.maintenance.doctor.runner:run_doctor", ADMIN, argument_roles={"fix": LOCAL}
    ),
    "drop_jobs": Operation("awiki.curation.worker_state:drop_jobs", LOCAL),
    "extract": Operation("awiki.curation.extraction:extract_statements", LOCAL),
    "find": Operation(
        "awiki.index.lookup:find_path", READER, path_arguments=("name",), returns_path=True
    ),
    "fix_tags": Operation(
        "awiki.pages.tag_operations:fix_tags", WRITER, scope_arguments=("topic",)
    ),
    "follow": Operation("awiki.sources.subscriptions.accounts:follow_account", LOCAL),
    "following": Operation("awiki.sources.subscriptions.accounts:list_followed_accounts", LOCAL),
    "graph": Operation(
        "awiki.pages.graph:build_graph",
        READER,
        argument_roles={"canvas": WRITER},
        path_arguments=("page",),
    ),
    "handoff": Operation("awiki.conversations.session_log:write_handoff", WRITER),
    "history": Operation(
        "awiki.pages.activity:list_history",
        WRITER,
        merge="awiki.api.router:merge_newest_first",
        returns_local_times=True,
    ),
    "import_memory": Operation("awiki.importers.runner:import_memory", LOCAL),
    "ingest": Operation(
        "awiki.sources.ingest:ingest_sources",
        WRITER,
        scope_arguments=("topic",),
        remote_handler="awiki.api.uploads:ingest_remotely",
        prepare="awiki.api.project_defaults:prepare_ingest",
    ),
    "ingest_conversation": Operation(
        "awiki.conversations.sync:ingest_conversation", WRITER, sends_conversations=True
    ),
    "init_git": Operation("awiki.git.command:init_git", LOCAL),
    "janitor": Operation("awiki.maintenance.janitor:run_janitor", LOCAL),
    "last_handoff": Operation(
        "awiki.search.start_context:find_last_handoff",
        READER,
        merge=_CONCATENATE,
        finish=_CHECK_CITATIONS,
        is_automatic=True,
    ),
    "link": Operation("awiki.pages.linker:link_pages", WRITER, path_arguments=("page", "target")),
    "lint": Operation(
        "awiki.maintenance.lint.runner:lint_vault",
        READER,
        argument_roles={"fix": WRITER, "dry_run": WRITER, "refetch": LOCAL},
        path_arguments=("paths",),
    ),
    "list_pages": Operation(
        "awiki.pages.inventory:list_pages", READER, scope_arguments=("topic",), merge=_CONCATENATE
    ),
    "log": Operation(
        "awiki.pages.activity:read_activity_log",
        READER,
        merge="awiki.api.router:merge_oldest_first",
        returns_local_times=True,
    ),
    "mark_distilled": Operation(
        "awiki.curation.worklist:mark_distilled", WRITER, path_arguments=("page", "cited_by")
    ),
    "openings": Operation(
        "awiki.search.start_context:build_start_context",
        READER,
        finish="awiki.search.start_context:check_citations",
        merge=_CONCATENATE,
        is_automatic=True,
    ),
    "passages": Operation(
        "awiki.search.recall:find_passages",
        READER,
        finish=_CHECK_CITATIONS,
        prepare="awiki.api.project_defaults:prepare_search",
        merge=_CONCATENATE,
    ),
    "pin": Operation("awiki.pages.page_flags:pin_page", WRITER, path_arguments=("page",)),
    "prompt": Operation("awiki.pages.page_schema:load_prompt", READER),
    "proposals": Operation("awiki.curation.proposals:list_proposals", LOCAL),
    "pull": Operation("awiki.git.pull:pull_stores", LOCAL),
    "push": Operation("awiki.git.push:push_stores", LOCAL),
    "raw": Operation(
        "awiki.sources.reingest:find_raw_file", READER, path_arguments=("name",), returns_path=True
    ),
    "read_source": Operation(
        "awiki.curation.worklist:read_source", READER, path_arguments=("page",)
    ),
    "receive_page": Operation("awiki.pages.transfer:receive_page", WRITER, path_arguments=("new",)),
    "refs": Operation("awiki.sources.subscriptions.references:list_references", LOCAL),
    "reingest": Operation(
        "awiki.sources.reingest:reingest_source", WRITER, path_arguments=("name",)
    ),
    "reject": Operation("awiki.curation.proposals:reject_proposal", LOCAL),
    "remote_status": Operation("awiki.git.remotes:get_remote_status", LOCAL),
    "remove_ref": Operation(
        "awiki.sources.subscriptions.references:remove_ref", LOCAL, path_arguments=("name",)
    ),
    "rename": Operation(
        "awiki.pages.rename:rename_page",
        WRITER,
        path_arguments=("page", "new"),
        transfer="awiki.api.page_transfer:move_across_vaults",
    ),
    "retry_jobs": Operation("awiki.curation.worker_state:retry_jobs", LOCAL),
    "run_worker": Operation("awiki.maintenance.worker:run_worker", LOCAL),
    "save": Operation(
        "awiki.pages.save:save_page",
        WRITER,
        path_arguments=("page", "supersedes"),
        scope_arguments=("topic",),
        prepare="awiki.api.project_defaults:prepare_save",
    ),
    "schema": Operation("awiki.pages.page_schema:load_schema", READER),
    "search": Operation(
        "awiki.search.retrieval:search_pages",
        READER,
        finish=_CHECK_CITATIONS,
        prepare="awiki.api.project_defaults:prepare_search",
        scope_arguments=("topic", "include"),
        merge="awiki.api.router:merge_by_score",
    ),
    "show": Operation(
        "awiki.pages.show:show_page", READER, path_arguments=("page",), finish=_CHECK_CITATIONS
    ),
    "status": Operation(
        "awiki.pages.inventory:get_vault_status",
        READER,
        remote_handler="awiki.api.client:fetch_status",
    ),
    "suggest_tags": Operation(
        "awiki.pages.tag_operations:suggest_tags", READER, argument_roles={"write": WRITER}
    ),
    "sync": Operation(
        "awiki.conversations.sync:sync_conversations",
        LOCAL,
        remote_handler="awiki.api.remote_sink:sync_remote_vault",
        sends_conversations=True,
    ),
    "topics": Operation("awiki.pages.placement:list_topics", READER),
    "traces": Operation("awiki.search.trace_log:list_traces", LOCAL),
    "uncovered_commits": Operation(
        "awiki.curation.git_history:list_uncovered_commits",
        LOCAL,
        prepare="awiki.api.project_defaults:prepare_directory",
    ),
    "undo": Operation(
        "awiki.pages.activity:undo_operation",
        WRITER,
        select_vault="awiki.api.router:select_vault_for_undo",
    ),
    "unfollow": Operation("awiki.sources.subscriptions.accounts:unfollow_account", LOCAL),
    "unpin": Operation("awiki.pages.page_flags:unpin_page", WRITER, path_arguments=("page",)),
    "unwatch": Operation(
        "awiki.curation.code_watch:unwatch_directory", LOCAL, path_arguments=("name",)
    ),
    "update_followed": Operation(
        "awiki.maintenance.subscription_updates:update_followed", LOCAL, path_arguments=("name",)
    ),
    "usage": Operation(
        "awiki.search.usage_report:build_usage_report", READER, path_arguments=("page",)
    ),
    "watch": Operation("awiki.curation.code_watch:watch_directory", LOCAL),
    "watched": Operation("awiki.curation.code_watch:list_watched_directories", LOCAL),
    "worker_log": Operation("awiki.curation.worker_state:read_worker_log", LOCAL),
    "worker_status": Operation("awiki.curation.worker_state:get_worker_status", LOCAL),
    "write_index": Operation("awiki.pages.index_page:write_index", WRITER),
    "write_prompt": Operation("awiki.pages.schema_edit:write_prompt", ADMIN),
    "write_schema": Operation("awiki.pages.schema_edit:write_schema", ADMIN),
}

# The `$type` of each record that a served operation accepts or returns. Clients and servers of
# other versions depend on the keys, so a key stays the same when its class is renamed or moved.
RECORD_WIRE_NAMES = {
    "context.starting.Opening": "awiki.search.start_context:StartPage",
    "context.starting.Openings": "awiki.search.start_context:StartContext",
    "curation.chronicle.Captured": "awiki.conversations.chronicle:CaptureResult",
    "curation.finishing.Distilled": "awiki.curation.worklist:DistillationResult",
    "curation.review.StalePage": "awiki.curation.review:StalePage",
    "curation.worklist.Part": "awiki.curation.worklist:SourceChunk",
    "curation.worklist.Task": "awiki.curation.worklist:CurationTask",
    "curation.worklist.Worklist": "awiki.curation.worklist:Worklist",
    "doctor.checkup.Check": "awiki.maintenance.doctor.runner:CheckReport",
    "followed.coverage.Work": "awiki.curation.code_coverage:CoverageTask",
    "graph.neighbours.Graph": "awiki.pages.graph:GraphResult",
    "graph.neighbours.Nearby": "awiki.pages.graph:NearbyPage",
    "handoff.session_log.Closed": "awiki.conversations.session_log:CloseResult",
    "handoff.session_log.Handoff": "awiki.conversations.session_log:HandoffResult",
    "lint.finding.Finding": "awiki.maintenance.lint.finding:Finding",
    "lint.linting.Report": "awiki.maintenance.lint.runner:LintReport",
    "pages.contents.Indexed": "awiki.pages.index_page:IndexPageResult",
    "pages.contradictions.Contradiction": "awiki.pages.contradictions:Contradiction",
    "pages.deleting.Broken": "awiki.index.link_graph:BrokenLink",
    "pages.deleting.Deleted": "awiki.maintenance.delete:DeleteResult",
    "pages.listing.Listed": "awiki.pages.inventory:PageSummary",
    "pages.listing.Status": "awiki.pages.inventory:VaultStatus",
    "pages.marking.Marked": "awiki.pages.page_flags:PinResult",
    "pages.relating.Linked": "awiki.pages.linker:LinkResult",
    "pages.renaming.Renamed": "awiki.pages.rename:RenameResult",
    "pages.saving.Saved": "awiki.pages.save:SaveResult",
    "pages.showing.Shown": "awiki.pages.show:ShowResult",
    "pages.similar.Similar": "awiki.pages.contradictions:SimilarPage",
    "pages.transfer.Received": "awiki.pages.transfer:ReceiveResult",
    "schema.changing.Changed": "awiki.pages.schema_edit:SchemaEditResult",
    "schema.document.Schema": "awiki.pages.page_schema:Schema",
    "schema.types.PageType": "awiki.pages.page_schema:PageType",
    "search.recalling.Cited": "awiki.search.recall:CitedPassage",
    "search.searching.Hit": "awiki.search.retrieval:Hit",
    "sessions.reports.Filed": "awiki.conversations.reports:StoreResult",
    "sources.fetching.Upload": "awiki.sources.fetching:Upload",
    "sources.outcome.Batch": "awiki.sources.outcome:BatchResult",
    "sources.outcome.Outcome": "awiki.sources.outcome:SourceResult",
    "tags.curating.Added": "awiki.pages.tag_operations:AddTagResult",
    "tags.curating.Fixed": "awiki.pages.tag_operations:FixTagsResult",
    "tags.curating.PageTags": "awiki.pages.tag_operations:PageTagFixes",
    "tags.curating.Suggested": "awiki.pages.tag_operations:SuggestTagsResult",
    "tags.curating.Suggestion": "awiki.pages.tag_operations:TagSuggestion",
    "usage.reporting.Usage": "awiki.search.usage_report:UsageReport",
    "usage.reporting.Weighted": "awiki.search.usage_report:WeightedPaths",
    "writing.activity.Activity": "awiki.vault.activity_log:ActivityEntry",
    "writing.undoing.Operation": "awiki.vault.undo:HistoryEntry",
    "writing.undoing.Undone": "awiki.vault.undo:UndoResult",
}


def import_symbol(reference: str) -> Any:
    """Return the object that `reference`, of the form `MODULE:SYMBOL`, names."""
    module_name, _, symbol = reference.partition(":")
    return getattr(import_module(module_name), symbol)


def load_function(name: str) -> Callable[..., Any]:
    """Import and return the function that implements the operation `name`."""
    implementation: Callable[..., Any] = import_symbol(OPERATIONS[name].function)
    return implementation


def bind_arguments(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return the `args` and `kwargs` of a call to the operation `name`, keyed by parameter name."""
    # Importing `inspect` would take longer than most operations.
    code = load_function(name).__code__
    positional = dict(zip(code.co_varnames[1 : code.co_argcount], args, strict=False))
    if len(positional) < len(args) or positional.keys() & kwargs.keys():
        raise TypeError(f"{name}() got too many positional arguments")
    return {**positional, **kwargs}


def finish_result(name: str, result: Any, cwd: str) -> Any:
    """Return `result` of the operation `name`, completed for a caller in `cwd`, which may be ""."""
    if finish := OPERATIONS[name].finish:
        import_symbol(finish)(result, cwd)
    return result


def call_operation(vault_config: VaultConfig, name: str, arguments: dict[str, Any]) -> Any:
    """Run the operation `name` on one vault, in this process or on the vault's server."""
    if vault_config.url:
        from awiki.api import client

        return client.call_remote_operation(vault_config, name, arguments)
    return load_function(name)(
        loader.open_entry(vault_config, commit_hook=commit_writes), **arguments
    )
