"""Several vaults as one: `VAULT:PATH` references, vault selection and the merging of results."""

import re

from awiki.api import operations
from awiki.core.errors import AwikiError, NotFoundError, UsageError, issue_notice
from awiki.core.record import Record
from awiki.markdown import names
from awiki.vault import loader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from awiki.vault.registry import VaultConfig

# A vault-relative path in a log line. Absolute paths, URLs and tags are in backticks there too.
_LOGGED_PATH = r"(?<!\S)`([^`/:\s][^`:]*\.\w+)`"


def strip_vault_prefixes(
    vault_configs: list[VaultConfig], arguments: dict[str, Any]
) -> tuple[VaultConfig | None, dict[str, Any]]:
    """Return the vault that prefixes values in `arguments`, if any, and the unprefixed arguments.

    Raises `AwikiError` if the values name more than one vault.
    """
    configs_by_name = {config.name: config for config in vault_configs if config.name}
    referenced_vaults = {}

    def strip_prefix(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(strip_prefix, value))
        name, colon, path = value.partition(":") if isinstance(value, str) else ("", "", "")
        # A value with a space after the colon, such as "work: a plan", is a title.
        if colon and name in configs_by_name and not path.startswith(" "):
            referenced_vaults[name] = configs_by_name[name]
            return path
        return value

    stripped = {key: strip_prefix(value) for key, value in arguments.items()}
    if len(referenced_vaults) > 1:
        raise AwikiError(
            "this operation works within one vault, "
            f"but its arguments name {' and '.join(referenced_vaults)}"
        )
    return next(iter(referenced_vaults.values()), None), stripped


def qualify_result(result: Any, vault_name: str) -> Any:
    """Return `result` with `vault_name` before each path that its records declare."""
    if isinstance(result, list):
        return [qualify_result(item, vault_name) for item in result]
    if not isinstance(result, Record):
        return result
    fields: dict[str, Any] = {}
    for field, value in result.as_dict().items():
        if field in result.log_fields:
            fields[field] = re.sub(_LOGGED_PATH, lambda match: f"`{vault_name}:{match[1]}`", value)
        elif field not in result.path_fields:
            fields[field] = qualify_result(value, vault_name)
        elif isinstance(value, list):
            fields[field] = [f"{vault_name}:{path}" for path in value]
        else:
            fields[field] = value and f"{vault_name}:{value}"
    return type(result)(**fields)


def route_operation(
    vault_configs: list[VaultConfig], name: str, arguments: dict[str, Any], *, qualify: bool
) -> Any:
    """Run the operation `name` on the applicable `vault_configs`; the first is the default.

    If `qualify` is true, each path in the result is prefixed with its vault's name.
    """
    operation = operations.OPERATIONS[name]
    prefixable = (*operation.path_arguments, *operation.scope_arguments)
    referenced_vault, stripped = strip_vault_prefixes(
        vault_configs, {key: arguments[key] for key in prefixable if key in arguments}
    )
    arguments = arguments | stripped

    def call_vault(vault_config: VaultConfig) -> Any:
        result = operations.call_operation(vault_config, name, arguments)
        if not qualify:
            return result
        if operation.returns_path:
            return f"{vault_config.name}:{result}"
        return qualify_result(result, vault_config.name)

    if referenced_vault or len(vault_configs) == 1:
        return call_vault(referenced_vault or vault_configs[0])
    if operation.merge:
        items = [item for _, result in _query_vaults(vault_configs, call_vault) for item in result]
        return operations.import_symbol(operation.merge)(items, arguments)
    return call_vault(_select_vault(vault_configs, operation, arguments))


def _query_vaults(
    vault_configs: list[VaultConfig], query: Callable[[VaultConfig], Any]
) -> list[tuple[VaultConfig, Any]]:
    """Return each vault with its result of `query`, and issue a notice for each vault that fails.

    If every vault fails, the first error is raised.
    """
    results, failures = [], []
    for vault_config in vault_configs:
        try:
            results.append((vault_config, query(vault_config)))
        except UsageError, TimeoutError:
            raise
        except (AwikiError, OSError) as error:
            failures.append((vault_config, error))
    if not results:
        raise failures[0][1]
    for vault_config, failure in failures:
        issue_notice(f"skipped the vault {vault_config.name}: {failure}")
    return results


def _call_vaults(
    vault_configs: list[VaultConfig], name: str, arguments: dict[str, Any]
) -> list[tuple[VaultConfig, Any]]:
    return _query_vaults(
        vault_configs, lambda config: operations.call_operation(config, name, arguments)
    )


def _select_vault(
    vault_configs: list[VaultConfig], operation: operations.Operation, arguments: dict[str, Any]
) -> VaultConfig:
    if operation.select_vault:
        selected: VaultConfig = operations.import_symbol(operation.select_vault)(
            vault_configs, arguments
        )
        return selected
    page = operation.path_arguments and arguments.get(operation.path_arguments[0])
    if page and isinstance(page, str):
        return _select_vault_by_page(vault_configs, page)
    if "topic" in operation.scope_arguments and (topic := arguments.get("topic")):
        return _select_vault_by_topic(vault_configs, topic)
    return vault_configs[0]


def list_page_matches(vault_configs: list[VaultConfig], page: str) -> list[tuple[VaultConfig, str]]:
    """Return the vault and the path of each file that `page` names."""
    results = _call_vaults(vault_configs, "candidates", {"name": page})
    return [(config, path) for config, paths in results for path in paths]


def _select_vault_by_page(vault_configs: list[VaultConfig], page: str) -> VaultConfig:
    from awiki.index import lookup

    matches = list_page_matches(vault_configs, page)
    if len(matches) > 1:
        raise lookup.AmbiguousNameError(page, [f"{config.name}:{path}" for config, path in matches])
    # Without a match, the default vault raises the error that gives the reason.
    return matches[0][0] if matches else vault_configs[0]


def _select_vault_by_topic(vault_configs: list[VaultConfig], topic: str) -> VaultConfig:
    """Return the default vault if it has `topic`, else the one other vault that declares it."""
    key, default_config = names.normalize_name(topic.strip().rstrip("/")), vault_configs[0]
    # An error of the default vault is raised, so that its pages never go to a team's instead.
    if key in map(names.normalize_name, operations.call_operation(default_config, "topics", {})):
        return default_config
    if default_config.path and _has_topic_directory(default_config, topic):
        return default_config
    results = _query_vaults(
        vault_configs,
        lambda config: (
            [] if config is default_config else operations.call_operation(config, "topics", {})
        ),
    )
    matches = [config for config, topics in results if key in map(names.normalize_name, topics)]
    if len(matches) > 1:
        choices = " or ".join(f"{config.name}:{topic}" for config in matches)
        raise AwikiError(
            f"several vaults have the topic {topic}", hint=f"give {choices}, or --vault"
        )
    return (matches or vault_configs)[0]


def _has_topic_directory(vault_config: VaultConfig, topic: str) -> bool:
    """Return whether the local vault accepts `topic` although it does not declare it."""
    from awiki.pages import placement

    try:
        placement.resolve_topic(loader.open_entry(vault_config), topic)
    except AwikiError:
        return False
    return True


def select_vault_for_undo(
    vault_configs: list[VaultConfig], arguments: dict[str, Any]
) -> VaultConfig:
    """Return the vault whose journal has `arguments["id"]`, or else the latest undoable entry."""
    requested_id = arguments.get("id")
    matches = [
        (entry.time, config, entry.id)
        for config, journal in _call_vaults(vault_configs, "history", {"last": 1000})
        for entry in journal
        if (entry.id == requested_id if requested_id else not (entry.background or entry.undone))
        if requested_id or entry.action != "undo"
    ]
    if not matches:
        raise NotFoundError(
            "no vault's journal has such an operation", hint="see `awiki undo --list`"
        )
    latest_time = max(time for time, _, _ in matches)
    latest_ids = {config.name: id for time, config, id in reversed(matches) if time == latest_time}
    if len(latest_ids) > 1:
        choices = " or ".join(f"{id} ({name})" for name, id in latest_ids.items())
        raise AwikiError("several vaults changed in the same second", hint=f"give the id {choices}")
    return next(config for config in vault_configs if config.name in latest_ids)


def concatenate_results(items: list[Any], arguments: dict[str, Any]) -> list[Any]:
    """Return `items` unchanged, in the order of their vaults."""
    return items


def merge_by_score(hits: list[Any], arguments: dict[str, Any]) -> list[Any]:
    """Return the `arguments["limit"]` highest-scoring `hits`."""
    return sorted(hits, key=lambda hit: -hit.score)[: arguments.get("limit", 10)]


def merge_pointers(hits: list[Any], arguments: dict[str, Any]) -> list[Any]:
    """Return the `hits` that the prompt hook offers, selected as for a single vault."""
    from awiki.search import prompt_context

    return prompt_context.select_top_results(hits)


def merge_oldest_first(entries: list[Any], arguments: dict[str, Any]) -> list[Any]:
    """Return the latest `arguments["last"]` of `entries`, oldest first."""
    return sorted(entries, key=lambda entry: str(entry.time))[-arguments.get("last", 20) :]


def merge_newest_first(entries: list[Any], arguments: dict[str, Any]) -> list[Any]:
    """Return the latest `arguments["last"]` of `entries`, newest first."""
    return merge_oldest_first(entries, arguments)[::-1]
