"""The inputs of a lint report other than the vault's files, which decide when it can be reused."""

from awiki.core import dates
from awiki.core.version import __version__
from awiki.index.result_cache import ResultSlot
from awiki.maintenance.lint import link_rules
from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.rules import RULES
from awiki.markdown import frontmatter
from awiki.search import staleness
from awiki.vault.vault import Vault

_DATE_LENGTH = len("2000-01-01")


def open_report_slot(
    vault: Vault, scope: list[str], codes: list[str], *, is_fixing: bool
) -> ResultSlot | None:
    """Return the cache slot for this run, or None if a rule reads the web or watched code."""
    reads_code = "UNCOVERED" in codes and vault.get_setting("followed")
    if reads_code or any(RULES[code].uses_network for code in codes):
        return None
    policy = vault.policy
    key = (
        *(__version__, scope, codes, policy.caller, policy.is_admin, vault.wiki_yaml),
        *map(vault.get_obsidian_settings, ("app", "daily-notes")),
        policy.state.get_values(),
        link_rules.list_frequent_pairs(vault),
        dates.format_today(),
    )
    return ResultSlot(vault, f"lint report {policy.is_remote} {bool(scope)} {is_fixing}", key)


def has_expiry_time(context: LintContext) -> bool:
    """Return whether a page expires at a time of day, so that the report could change today."""
    return any(
        len(frontmatter.coerce_text(page.properties[staleness.EXPIRY_PROPERTY])) > _DATE_LENGTH
        for page in context.pages.values()
        if staleness.EXPIRY_PROPERTY in page.properties
    )
