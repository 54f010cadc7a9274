"""Output for the commands that report on each vault separately."""

from awiki.cli.output import print_json, print_result, print_warning
from awiki.core.errors import AwikiError, UsageError, describe_error
from awiki.core.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from awiki.api.wiki import Wiki

# The result as a record or dictionary, its lines of text, and the exit status.
type VaultReport = tuple[Any, Iterable[str], int]


def report_each_vault(
    wikis: list[Wiki], as_json: bool, build_report: Callable[[Wiki], VaultReport]
) -> int:
    """Print `build_report(wiki)` for each of `wikis`, and return the highest exit status.

    With several vaults, the JSON has each result under `vaults`, and their lists concatenated at
    the top level. A vault that fails is skipped, and makes the exit status 1.
    """
    if len(wikis) == 1:
        result, lines, exit_status = build_report(wikis[0])
        return print_result(as_json, result, lines) or exit_status
    max_exit_status = 0
    merged: dict[str, Any] = {"vaults": {}}
    for wiki in wikis:
        try:
            result, lines, exit_status = build_report(wiki)
        except UsageError:
            raise
        except (AwikiError, OSError) as error:
            print_warning(f"skipped the vault {wiki.name}: {describe_error(error)}")
            max_exit_status = 1
            continue
        max_exit_status = max(max_exit_status, exit_status)
        fields = result.as_dict() if isinstance(result, Record) else result
        merged["vaults"][wiki.name] = fields
        for key, value in fields.items():
            if isinstance(value, list):
                merged[key] = [*merged.get(key, ()), *value]
        if not as_json:
            print_result(False, None, [f"== {wiki.name} ==", *lines])
    if as_json:
        print_json(merged)
    return max_exit_status
