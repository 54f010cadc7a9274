"""The Python API: a thin facade that imports each operation when it is first used."""

import os

from awiki.api import operations
from awiki.core import projects
from awiki.git.config import commit_writes
from awiki.vault import loader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, Concatenate

    from awiki.conversations import chronicle, session_log
    from awiki.conversations import sync as conversations_sync
    from awiki.curation import code_watch, extraction, git_history, worker_state, worklist
    from awiki.curation.proposals import accept_proposal, list_proposals, reject_proposal
    from awiki.git import command, remotes
    from awiki.git.pull import pull_stores
    from awiki.git.push import push_stores
    from awiki.importers import runner as import_runner
    from awiki.index import lookup
    from awiki.maintenance import subscription_updates, worker
    from awiki.maintenance.delete import delete_page
    from awiki.maintenance.doctor import runner
    from awiki.maintenance.janitor import run_janitor
    from awiki.maintenance.lint.runner import lint_vault
    from awiki.pages import (
        index_page,
        inventory,
        linker,
        page_flags,
        page_schema,
        placement,
        schema_edit,
        tag_operations,
    )
    from awiki.pages.activity import list_history, read_activity_log, undo_operation
    from awiki.pages.graph import build_graph
    from awiki.pages.rename import rename_page
    from awiki.pages.save import save_page
    from awiki.pages.show import show_page
    from awiki.pages.transfer import receive_page
    from awiki.search import prompt_context, retrieval, start_context, trace_log, usage_report
    from awiki.search.recall import find_passages
    from awiki.sources import ingest as sources_ingest
    from awiki.sources import reingest as sources_reingest
    from awiki.sources.subscriptions import accounts, references
    from awiki.vault.registry import VaultConfig
    from awiki.vault.vault import Vault

    def _as_method[**P, R](function: Callable[Concatenate[Vault, P], R]) -> Callable[P, R]:
        """Return the type of `function` without its first parameter, the vault."""


class Wiki:
    """The vault with the name or path `vault`; by default, all vaults that apply in `cwd`.

    With several vaults, paths have the form `NAME:PATH`. Every call opens the vaults again, so it
    sees their current files and settings. New pages get the project of the repository that contains
    `cwd`, which defaults to the working directory.
    """

    def __init__(self, vault: str | os.PathLike[str] | None = None, *, cwd: str = "") -> None:
        self._vault_configs = loader.select_vaults(vault, cwd)
        self._cwd = cwd
        self._has_several_vaults = len(self._vault_configs) > 1

    @property
    def name(self) -> str:
        """The default vault's name."""
        return self._vault_configs[0].name

    @property
    def root(self) -> str:
        """The default vault's directory, or "" if the vault is remote."""
        return self._vault_configs[0].path

    @property
    def vault(self) -> Vault:
        """The default vault, opened. Raises `AwikiError` if it is remote."""
        return loader.open_entry(self._vault_configs[0], commit_hook=commit_writes)

    def each(self, references: Iterable[str] = ()) -> list[Wiki]:
        """Return a `Wiki` for each vault, or only for the one that prefixes `references`."""
        import copy

        selected, _ = self._strip_vault_prefix(list(references))
        wikis = []
        for vault_config in [selected] if selected else self._vault_configs:
            wikis.append(wiki := copy.copy(self))
            wiki._vault_configs = [vault_config]
        return wikis

    def file(self, path: str) -> str:
        """Return the absolute path of `path`, taken from a result, or "" in a remote vault."""
        selected, (relative_path,) = self._strip_vault_prefix([path])
        root = (selected or self._vault_configs[0]).path
        return root and os.path.join(os.path.realpath(root), relative_path.replace("/", os.sep))

    def _strip_vault_prefix(self, paths: list[str]) -> tuple[VaultConfig | None, list[str]]:
        from awiki.api import router

        selected, stripped = router.strip_vault_prefixes(self._vault_configs, {"paths": paths})
        return selected, stripped["paths"]

    def _run_operation(self, name: str, /, *args: object, **kwargs: object) -> Any:
        arguments = operations.bind_arguments(name, args, kwargs)
        vault_configs = self._vault_configs
        cwd = projects.resolve_working_directory(self._cwd)
        if prepare := operations.OPERATIONS[name].prepare:
            operations.import_symbol(prepare)(arguments, cwd, vault_configs)
        if (transfer := operations.OPERATIONS[name].transfer) and (
            result := operations.import_symbol(transfer)(vault_configs, cwd, **arguments)
        ):
            return result
        if operations.OPERATIONS[name].is_automatic:
            vault_configs = [
                config
                for config in vault_configs
                if config.auto_context and (config.send_prompts or not config.url)
            ]
            if not vault_configs:
                return []
        qualify = self._has_several_vaults
        if qualify or any(f"{self.name}:" in str(value) for value in arguments.values()):
            from awiki.api import router

            result = router.route_operation(vault_configs, name, arguments, qualify=qualify)
        else:
            result = operations.call_operation(vault_configs[0], name, arguments)
        return operations.finish_result(name, result, cwd)

    def recall(
        self,
        query: str,
        token_budget: int = 2000,
        *,
        order: str = "relevance",
        mode: str | None = None,
        scope: str = "all",
    ) -> str:
        """Return the best passages for `query` as one cited block within `token_budget`, or "".

        `order` is "relevance"; "recency", for the same passages with the newest first; or
        "diversity", which prefers passages that differ from those already selected.
        """
        from awiki.search.recall import render_recall_block

        return render_recall_block(
            self.passages(query, mode=mode, scope=scope), token_budget, order
        )

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *operations.OPERATIONS]

    if TYPE_CHECKING:
        accept = staticmethod(_as_method(accept_proposal))
        add_ref = staticmethod(_as_method(references.add_ref))
        add_tag = staticmethod(_as_method(tag_operations.add_tag))
        add_type = staticmethod(_as_method(schema_edit.add_type))
        candidates = staticmethod(_as_method(lookup.list_matching_paths))
        capture = staticmethod(_as_method(chronicle.capture_exchange))
        close_handoff = staticmethod(_as_method(session_log.close_handoffs))
        context = staticmethod(_as_method(prompt_context.find_pointers))
        curate = staticmethod(_as_method(worklist.build_worklist))
        decay = staticmethod(_as_method(usage_report.prune_reads))
        delete = staticmethod(_as_method(delete_page))
        doctor = staticmethod(_as_method(runner.run_doctor))
        drop_jobs = staticmethod(_as_method(worker_state.drop_jobs))
        extract = staticmethod(_as_method(extraction.extract_statements))
        find = staticmethod(_as_method(lookup.find_path))
        fix_tags = staticmethod(_as_method(tag_operations.fix_tags))
        follow = staticmethod(_as_method(accounts.follow_account))
        following = staticmethod(_as_method(accounts.list_followed_accounts))
        graph = staticmethod(_as_method(build_graph))
        handoff = staticmethod(_as_method(session_log.write_handoff))
        history = staticmethod(_as_method(list_history))
        import_memory = staticmethod(_as_method(import_runner.import_memory))
        ingest = staticmethod(_as_method(sources_ingest.ingest_sources))
        ingest_conversation = staticmethod(_as_method(conversations_sync.ingest_conversation))
        init_git = staticmethod(_as_method(command.init_git))
        janitor = staticmethod(_as_method(run_janitor))
        last_handoff = staticmethod(_as_method(start_context.find_last_handoff))
        link = staticmethod(_as_method(linker.link_pages))
        lint = staticmethod(_as_method(lint_vault))
        list_pages = staticmethod(_as_method(inventory.list_pages))
        log = staticmethod(_as_method(read_activity_log))
        mark_distilled = staticmethod(_as_method(worklist.mark_distilled))
        openings = staticmethod(_as_method(start_context.build_start_context))
        passages = staticmethod(_as_method(find_passages))
        pin = staticmethod(_as_method(page_flags.pin_page))
        prompt = staticmethod(_as_method(page_schema.load_prompt))
        proposals = staticmethod(_as_method(list_proposals))
        pull = staticmethod(_as_method(pull_stores))
        push = staticmethod(_as_method(push_stores))
        raw = staticmethod(_as_method(sources_reingest.find_raw_file))
        read_source = staticmethod(_as_method(worklist.read_source))
        receive_page = staticmethod(_as_method(receive_page))
        refs = staticmethod(_as_method(references.list_references))
        reingest = staticmethod(_as_method(sources_reingest.reingest_source))
        reject = staticmethod(_as_method(reject_proposal))
        remote_status = staticmethod(_as_method(remotes.get_remote_status))
        remove_ref = staticmethod(_as_method(references.remove_ref))
        rename = staticmethod(_as_method(rename_page))
        retry_jobs = staticmethod(_as_method(worker_state.retry_jobs))
        run_worker = staticmethod(_as_method(worker.run_worker))
        save = staticmethod(_as_method(save_page))
        schema = staticmethod(_as_method(page_schema.load_schema))
        search = staticmethod(_as_method(retrieval.search_pages))
        show = staticmethod(_as_method(show_page))
        status = staticmethod(_as_method(inventory.get_vault_status))
        suggest_tags = staticmethod(_as_method(tag_operations.suggest_tags))
        sync = staticmethod(_as_method(conversations_sync.sync_conversations))
        topics = staticmethod(_as_method(placement.list_topics))
        traces = staticmethod(_as_method(trace_log.list_traces))
        uncovered_commits = staticmethod(_as_method(git_history.list_uncovered_commits))
        undo = staticmethod(_as_method(undo_operation))
        unfollow = staticmethod(_as_method(accounts.unfollow_account))
        unpin = staticmethod(_as_method(page_flags.unpin_page))
        unwatch = staticmethod(_as_method(code_watch.unwatch_directory))
        update_followed = staticmethod(_as_method(subscription_updates.update_followed))
        usage = staticmethod(_as_method(usage_report.build_usage_report))
        watch = staticmethod(_as_method(code_watch.watch_directory))
        watched = staticmethod(_as_method(code_watch.list_watched_directories))
        worker_log = staticmethod(_as_method(worker_state.read_worker_log))
        worker_status = staticmethod(_as_method(worker_state.get_worker_status))
        write_index = staticmethod(_as_method(index_page.write_index))
        write_prompt = staticmethod(_as_method(schema_edit.write_prompt))
        write_schema = staticmethod(_as_method(schema_edit.write_schema))
    else:

        def __getattr__(self, name):
            from functools import partial, wraps

            if name not in operations.OPERATIONS:
                raise AttributeError(f"Wiki has no operation {name!r}")
            return wraps(operations.load_function(name))(partial(self._run_operation, name))
