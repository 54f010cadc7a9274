"""The UNCOVERED lint rule: watched code that no page cites."""

from collections.abc import Iterator

from awiki.curation import code_coverage
from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.finding import INFO, Finding
from awiki.vault import settings

_MESSAGE = "no page has this directory or its files in `sources`; see `awiki source scan`"


def check_uncovered_code(context: LintContext) -> Iterator[Finding]:
    """Yield a finding per uncovered directory. It concerns no note, so its path is wiki.yaml."""
    if not context.vault.get_setting("followed") or not context.is_in_scope(settings.WIKI_FILE):
        return
    for code in code_coverage.load_all_coverage(context.vault):
        for citation in code.list_missing_citations():
            yield Finding("UNCOVERED", INFO, settings.WIKI_FILE, 1, citation, _MESSAGE)
