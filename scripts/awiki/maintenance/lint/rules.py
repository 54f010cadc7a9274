"""The list of lint rules, by code. Findings of equal severity are reported in this order."""

from collections.abc import Callable, Iterable

from awiki.core.record import Record
from awiki.maintenance.lint import (
    coverage_rule,
    duplicate_rules,
    link_rules,
    page_rules,
    safety_rules,
    schema_rules,
    source_rules,
)
from awiki.maintenance.lint.context import LintContext
from awiki.maintenance.lint.finding import Finding, NoteFixer


class Rule(Record):
    """`check` yields the findings of one code.

    `description` heads them in the report, and replaces the message of a finding in a private
    note. `create_fixer` builds the function that `--fix` applies to each note with a fixable
    finding. A rule that `uses_network` runs only with `--refetch`. A rule that `is_slow` may run
    in a forked process, in parallel with the others.
    """

    check: Callable[[LintContext], Iterable[Finding]]
    description: str
    create_fixer: Callable[[LintContext], NoteFixer] | None = None
    uses_network: bool = False
    is_slow: bool = False


RULES = {
    "SECRET": Rule(safety_rules.check_secrets, "a credential"),
    "CONFLICT": Rule(safety_rules.check_conflicts, "a conflict copy or merge markers"),
    "LINK": Rule(
        link_rules.check_links,
        "a link to a file that does not exist",
        create_fixer=link_rules.create_link_fixer,
    ),
    "META": Rule(page_rules.check_properties, "broken or missing properties or settings"),
    "ANCHOR": Rule(link_rules.check_anchors, "a link to a heading or block that does not exist"),
    "SYMLINK": Rule(link_rules.check_symlinks, "a symbolic link whose notes are skipped"),
    "TAG": Rule(
        page_rules.check_tags,
        "a tag that does not match the vocabulary",
        create_fixer=page_rules.create_tag_fixer,
    ),
    "RAW": Rule(source_rules.check_unused_sources, "a source without a page"),
    "SOURCE": Rule(
        source_rules.check_modified_sources, "a source that no longer matches its sidecar"
    ),
    "STALE": Rule(source_rules.check_stale_pages, "a page that is out of date"),
    "UPSTREAM": Rule(
        source_rules.check_upstream_changes, "a web source that has changed", uses_network=True
    ),
    "DUPLICATE": Rule(duplicate_rules.check_duplicates, "near-identical pages", is_slow=True),
    "SECTIONS": Rule(schema_rules.check_required_sections, "a page that lacks its type's sections"),
    "SIZE": Rule(page_rules.check_page_sizes, "a page that is too long"),
    "ORPHAN": Rule(link_rules.check_orphans, "a page that nothing links to"),
    "SUGGEST": Rule(link_rules.suggest_links, "pages often read together, with no link"),
    "DRIFT": Rule(source_rules.check_drift, "a page edited since it was rendered"),
    "UNCOVERED": Rule(coverage_rule.check_uncovered_code, "watched code that no page cites"),
    # The runner fixes these by regenerating index.md, after all other fixes.
    "INDEX": Rule(page_rules.check_index_page, "a page missing from the index"),
}
