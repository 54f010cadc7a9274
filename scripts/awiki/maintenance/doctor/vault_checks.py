"""Checks of one vault: structure, settings, index, conversations, git, model and jobs."""

import os
import shlex
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from awiki.conversations import drift
from awiki.core import git_program
from awiki.curation import worker_state
from awiki.curation.llm import backends
from awiki.index import catalog, database, entries, symlinks, visibility
from awiki.maintenance.doctor import machine_checks, programs
from awiki.maintenance.doctor.result import ERROR, OK, WARNING, CheckResult, split_remedy
from awiki.markdown import names
from awiki.pages.tag_vocabulary import TagVocabulary
from awiki.sources.subscriptions import registry
from awiki.vault import job_queue, layout, settings_validation, sync_services, transaction
from awiki.vault.vault import Vault

_OBSIDIAN_SYNC_ADVICE = (
    ". Obsidian Sync skips .yaml files by default: in Obsidian's Sync settings turn on "
    "`Sync all other types`, on every device"
)
_MAX_LISTED_PATHS = 3


def _format_paths(paths: list[str]) -> str:
    """Return the first `_MAX_LISTED_PATHS` of `paths`, and the count of the rest."""
    omitted_count = len(paths) - _MAX_LISTED_PATHS
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(paths[:_MAX_LISTED_PATHS]) + suffix


def check_structure(vault: Vault) -> Iterator[CheckResult]:
    """Check `vault` for wiki.yaml, write access, topic directories and no pending write."""
    service = sync_services.detect_sync_service(vault)
    advice = _OBSIDIAN_SYNC_ADVICE if service == "Obsidian Sync" else ""
    if vault.is_initialized:
        kind = "adopted vault" if vault.is_adopted else "vault"
        synced_by = service and f", synced by {service}"
        yield CheckResult(OK, f"{kind} at {vault.root}{synced_by}{advice}")
    else:
        remedy = f"copy it from a machine that has it, or else run `awiki init` on it{advice}"
        yield CheckResult(WARNING, f"{vault.root} has no wiki.yaml, so no setting applies", remedy)
    if not os.access(vault.root, os.W_OK):
        remedy = "give yourself write permission"
        yield CheckResult(ERROR, f"{vault.root} cannot be written", remedy)
    if os.path.exists(vault.pending_file):
        remedy = "unless it is still running, roll it back"
        yield CheckResult(
            WARNING, "a write did not finish", remedy, partial(transaction.roll_back_pending, vault)
        )
    for topic in vault.get_setting("topics"):
        path = vault.resolve_path(vault.get_managed_path(topic))
        if os.path.lexists(path) and not os.path.isdir(path):
            message = f"the topic {topic} is a file, not a directory"
            yield CheckResult(ERROR, message, "rename the file")
        elif not os.path.isdir(path) and not vault.is_adopted:
            create_directory = partial(os.makedirs, path, exist_ok=True)
            message = f"the topic {topic} has no directory"
            remedy = "create it, or remove it from `topics` in wiki.yaml"
            yield CheckResult(WARNING, message, remedy, create_directory)


def check_settings(vault: Vault) -> Iterator[CheckResult]:
    if vault.is_initialized:
        yield from list(_find_setting_problems(vault)) or [CheckResult(OK, vault.settings_file)]


def _find_setting_problems(vault: Vault) -> Iterator[CheckResult]:
    problems = settings_validation.validate_vault_settings(vault)
    yield from machine_checks.convert_setting_problems("wiki.yaml", problems)
    if not all(problem.is_unknown for problem in problems):
        return
    for conflict in TagVocabulary(vault).find_conflicts():
        yield CheckResult(WARNING, *split_remedy(conflict.message))
    topics, default_topic = vault.get_setting("topics"), vault.get_setting("default_topic")
    # In a vault without topics, the default topic is the only one.
    if topics and vault.wiki_yaml.get("default_topic") and default_topic not in topics:
        message = f"default_topic is {default_topic}, which is not among `topics`"
        yield CheckResult(WARNING, message, "run `awiki config set default_topic TOPIC`")
    if vault.get_setting("private_folders"):
        paths = database.query_index(vault, catalog.list_files)
        for directory in vault.policy.private_directories:
            if not any(names.is_within(path, directory) for path in paths):
                message = f"private_folders names {directory}, which contains no file"
                yield CheckResult(WARNING, message, "if it was moved or renamed, correct wiki.yaml")


def check_index(vault: Vault) -> Iterator[CheckResult]:
    """Update the index of `vault`, verify its integrity, and report notes that it misses."""
    is_intact, notes = database.query_index(
        vault, lambda db: (catalog.is_intact(db), catalog.list_problems(db))
    )
    if not is_intact:
        remedy = "run `awiki index --rebuild`"
        yield CheckResult(
            ERROR, "the search index is damaged", remedy, partial(database.clear_index, vault)
        )
        return
    yield CheckResult(OK, f"{len(notes)} notes")
    if evicted := [path for path, problem in notes if problem == entries.EVICTED]:
        message = f"iCloud has not downloaded {_format_paths(evicted)}, so search misses them"
        yield CheckResult(WARNING, message, "in Finder, choose Keep Downloaded for the vault")
    unindexed_paths = database.query_index(vault, catalog.list_unindexed_files)
    skipped_paths = symlinks.list_skipped_symlinks(vault.root, unindexed_paths)
    if readable_paths := sorted(visibility.filter_readable(vault, skipped_paths)):
        message = f"{_format_paths(readable_paths)}: {symlinks.MESSAGE}"
        yield CheckResult(WARNING, message, symlinks.REMEDY)


def check_conversations(vault: Vault) -> Iterator[CheckResult]:
    for problem in drift.find_store_problems(vault):
        message, remedy = split_remedy(problem.message)
        yield CheckResult(WARNING, f"{message} ({problem.place})", remedy)


def check_git(vault: Vault) -> Iterator[CheckResult]:
    """Report unmerged files and tracked private notes, if `vault` is inside a git repository."""
    root = Path(vault.root)
    if not any((directory / ".git").exists() for directory in (root, *root.parents)):
        return
    if not shutil.which("git"):
        message = "the vault is in a repository, but git is missing"
        yield CheckResult(WARNING, message, "install git")
        return
    completed = git_program.run_unattended(
        vault.root, "ls-files", "-z", "--stage", timeout=programs.TIMEOUT_SECONDS
    )
    if completed.returncode:
        message = f"git fails: {programs.get_last_line(completed.stderr)}"
        yield CheckResult(WARNING, message, "run `git status` in the vault to see why")
        return
    # Each record is "MODE OBJECT STAGE\tPATH". A stage other than 0 marks an unmerged file.
    records = [record.split("\t", 1) for record in os.fsdecode(completed.stdout).split("\0")[:-1]]
    tracked = {path for _, path in records}
    yield CheckResult(OK, f"{len(tracked)} files tracked")
    if unmerged := sorted({path for metadata, path in records if not metadata.endswith(" 0")}):
        remedy = "resolve the conflicts and commit; `git status` shows them"
        yield CheckResult(ERROR, f"a merge left conflicts in {_format_paths(unmerged)}", remedy)
    kinds = visibility.classify_paths(vault, tracked)
    if private := sorted(path for path, kind in kinds.items() if kind == layout.PRIVATE):
        remedy = "unless the repository is yours alone, `git rm --cached` and ignore them"
        listing = len(private) if vault.policy.is_remote else _format_paths(private)
        yield CheckResult(WARNING, f"git tracks private notes: {listing}", remedy)


def check_model(vault: Vault) -> Iterator[CheckResult]:
    """Validate the configuration of the model backend, without calling the model."""
    if job_queue.has_model_backend(vault):
        backends.create_backend()
        max_calls = vault.get_setting("model.daily_calls")
        yield CheckResult(
            OK, f"{vault.get_setting('model.backend')}, at most {max_calls} calls a day"
        )
    elif model_settings := _convert_summarizer_block(vault):
        # No automatic fix: the vault may be untrusted, and these settings send text to a model.
        commands = (
            f"awiki config set model.{key} {shlex.quote(value)}"
            for key, value in model_settings.items()
        )
        yield CheckResult(
            WARNING,
            "wiki.yaml has a `summarizer:` block, but a vault cannot choose the model",
            f"to send conversations to that model, move it over: {' && '.join(commands)}",
        )
    else:
        yield CheckResult(OK, "none; no text is sent to a model in the background")


def _convert_summarizer_block(vault: Vault) -> dict[str, str]:
    """Return the `model.*` settings equivalent to agent-wiki-kb's `summarizer:`, backend last."""
    block = vault.wiki_yaml.get("summarizer")
    if not isinstance(block, dict) or block.get("type") not in ("claude-p", "local-openai"):
        return {}
    endpoint = block.get("local_openai") if block["type"] == "local-openai" else None
    endpoint = endpoint if isinstance(endpoint, dict) else {}
    values = {
        "base_url": endpoint.get("base_url"),
        "name": endpoint.get("model"),
        "backend": block["type"],
    }
    return {key: value for key, value in values.items() if value and isinstance(value, str)}


def check_jobs(vault: Vault) -> Iterator[CheckResult]:
    """Report watched directories that are missing, and jobs that are failing or stuck."""
    for subscription in registry.list_subscriptions(vault, registry.DIRECTORY_KIND):
        if not os.path.isdir(subscription.location):
            message = f"the watched directory {subscription.location} no longer exists"
            remedy = f"restore it, or run `awiki source remove {subscription.id}`"
            yield CheckResult(WARNING, message, remedy)
    if not job_queue.has_model_backend(vault):
        return
    status = worker_state.get_worker_status(vault)
    if status.failures:
        last_error = status.failures[-1].error
        message = f"{status.failed} failing, {status.dead} of them no longer retried: {last_error}"
        remedy = "fix the cause, then run `awiki worker retry` and `awiki worker run`"
        yield CheckResult(ERROR if status.dead else WARNING, message, remedy)
    if status.stuck:
        remedy = "run `awiki worker run`; model.daily_calls may be too low"
        yield CheckResult(WARNING, f"{status.stuck} stuck in the queue for days", remedy)
    if not status.failures and not status.stuck:
        yield CheckResult(OK, f"{status.pending} pending; last run: {status.last_run or 'never'}")
